"""Ends the wait for a metastore that has stopped answering, and says which one it is.

A time-out can't: a call that moves a large table may rightly take many minutes, and Hive's client waits ten for each
of several tries. So while a call waits, the metastore is asked something easy on another connection.
"""

import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import urlsplit

import jpype
import psutil

from onceql.catalogs.metastore.client import addresses_in
from onceql.catalogs.metastore.sasl import mismatch_with, require_login
from onceql.flink.errors import EXPLAINERS, FlinkError
from onceql.flink.jvm import Java, java
from onceql.model.findings import Finding

SECONDS_TO_ANSWER = 30
_SECONDS_BETWEEN_LOOKS, _SECONDS_BEFORE_ASKING = 0.5, 3
_LONG_CALL = re.compile(r"\.recv_\w*(alter|drop|partition|table_objects)")  # these grow with a table or a database
_CONNECTION_LOST = ("TTransportException", "Could not connect to meta store")
_FIX = "see that it is up, that it reaches its database and that this is its Thrift port. Then run the command again."

Answer: TypeAlias = Literal["hive 2", "hive 3 or later", "unreachable", "silent"]


class _Call(NamedTuple):
    thread: int
    cpu_time: int  # stands still while the thread waits, and so tells this call from its next
    may_be_long: bool


class MetastoreWatch:
    def __init__(self) -> None:
        self._settings: dict[str, Java] = {}  # a client's, by the URI of each metastore
        self._answers: dict[str, Answer] = {}
        self._silent_until: dict[str, float] = {}
        self._closed, self._thread = threading.Event(), threading.Thread(target=self._watch, daemon=True)

    def add(self, settings: Java) -> Answer | None:
        """Watch the metastores of a HiveConf, and return what the first says that answers. None for an embedded one."""
        if not (uris := addresses_in(settings)):
            return None
        require_login(settings, uris)
        self._settings = self._settings | dict.fromkeys(uris, settings)
        if self._explain not in EXPLAINERS:
            EXPLAINERS.append(self._explain)
            self._thread.start()
        for uri in uris:
            if (answer := self._answers.get(uri) or self._ask(uri)).startswith("hive"):
                self._answers[uri] = answer
                return answer
        if silent := [uri for uri in uris if uri in self._silent_until]:
            raise FlinkError(_no_answer(silent))
        return "unreachable"

    def close(self) -> None:
        if self._explain in EXPLAINERS:
            EXPLAINERS.remove(self._explain)
            self._closed.set()
            while self._thread.is_alive():  # the JVM can't shut down under a thread that waits in it
                self._thread.join(_SECONDS_BETWEEN_LOOKS)
                if self._thread.is_alive():
                    for uri in self._settings:
                        _hang_up(uri)

    def _watch(self) -> None:
        since: dict[_Call, float] = {}
        asked_at = time.monotonic()
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            now = time.monotonic()
            if not (since := {call: since.get(call, now) for call in _waiting_calls()}):
                continue
            # The metastore may answer others, and a firewall have forgotten this connection. The client opens another.
            is_lost = any(now - start > 3 * SECONDS_TO_ANSWER for call, start in since.items() if not call.may_be_long)
            is_due = now - max(asked_at, min(since.values())) > _SECONDS_BEFORE_ASKING
            for uri in self._settings:
                if is_due and not (is_lost or uri in self._silent or self._closed.is_set()):
                    self._ask(uri)
                    asked_at = time.monotonic()
                if is_lost or uri in self._silent:
                    _hang_up(uri)
        java("java.lang.Thread").detach()

    @property
    def _silent(self) -> list[str]:
        """For a while each is taken to stay so, since the client tries again, and so do we to clean up."""
        return [uri for uri, until in list(self._silent_until.items()) if time.monotonic() < until]

    def _ask(self, uri: str) -> Answer:
        settings = java("org.apache.hadoop.conf.Configuration")(self._settings[uri])
        once = {"thrift.uris": uri, "connect.retries": "1", "client.connect.retry.delay": "0s"}
        for key, value in {**once, "client.socket.timeout": f"{SECONDS_TO_ANSWER}s", "execute.setugi": "false"}.items():
            settings.set(f"metastore.{key}", value)
        started, refusal = time.monotonic(), java("org.apache.thrift.TApplicationException")
        try:
            with closing(java("org.apache.hadoop.hive.metastore.HiveMetaStoreClient")(settings)) as client:
                client.getCatalogs()
        except jpype.JException as failure:
            if isinstance(failure, refusal) and failure.getType() == refusal.UNKNOWN_METHOD:
                return "hive 2"
            if time.monotonic() - started >= SECONDS_TO_ANSWER:
                self._silent_until[uri] = time.monotonic() + max(SECONDS_TO_ANSWER, 15)
                return "silent"
            if _lost_connection([failure]):
                return "unreachable"
        return "hive 3 or later"

    def _explain(self, causes: list[Java]) -> Finding | None:
        # Paimon turns some failures of its client into a NullPointerException with no cause.
        from_paimon = any("paimon.hive" in frame.getClassName() for frame in causes[-1].getStackTrace()[:1])
        if not (
            _lost_connection(causes) or (from_paimon and isinstance(causes[-1], java("java.lang.NullPointerException")))
        ):
            return None
        uris = self._silent or [uri for uri in self._settings if self._ask(uri) == "unreachable"]
        if self._silent:
            return _no_answer(self._silent)
        said = "\n".join(str(cause.toString()) for cause in causes)
        if mismatch := next(filter(None, (mismatch_with(uri, self._settings[uri], said) for uri in uris)), None):
            return mismatch
        what = "can't be reached" if uris else "broke off a call, or took too long over it"
        why = str(causes[-1].getMessage() or "").rpartition("Most recent failure: ")[2].partition("\n")[0]
        message = f"The metastore at {', '.join(uris or self._settings)} {what}{why and f': {why}'}."
        return Finding("service", message.replace("org.apache.thrift.transport.TTransportException: ", ""), _FIX)


def _no_answer(uris: list[str]) -> Finding:
    return Finding("service", f"The metastore at {', '.join(uris)} gave no answer in {SECONDS_TO_ANSWER} s.", _FIX)


def _lost_connection(causes: list[Java]) -> bool:
    return any(sign in str(cause.toString()) for cause in causes for sign in _CONNECTION_LOST)


def _waiting_calls() -> Iterator[_Call]:
    threads = java("java.lang.management.ManagementFactory").getThreadMXBean()
    for entry in java("java.lang.Thread").getAllStackTraces().entrySet():
        thread, stack = entry.getKey().getId(), java("java.util.Arrays").toString(entry.getValue())
        if "org.apache.thrift.transport." in stack:
            yield _Call(thread, threads.getThreadCpuTime(thread), bool(_LONG_CALL.search(stack)))


def _hang_up(uri: str) -> None:
    """On each connection of this process. Flink and Paimon make clients of their own, which are out of our reach."""
    with suppress(OSError, ValueError, psutil.Error):
        address = urlsplit(uri)
        hosts = {str(found[4][0]) for found in socket.getaddrinfo(address.hostname, address.port)}
        for link in psutil.Process().net_connections("tcp"):
            if link.raddr and link.raddr.port == address.port and link.raddr.ip.removeprefix("::ffff:") in hosts:
                with suppress(OSError), socket.fromfd(link.fd, link.family, link.type) as connection:
                    if connection.getsockname()[1] == link.laddr.port:  # else its number has passed to another
                        connection.shutdown(socket.SHUT_RDWR)
