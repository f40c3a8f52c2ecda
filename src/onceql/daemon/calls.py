"""For a process that lives long and asks often: the language server, the web view and `check --watch`."""

import signal
import socket
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, ParamSpec, TypeVar, cast

from onceql.daemon.addresses import address_for
from onceql.daemon.client import Call, is_wanted, start_daemon
from onceql.model.findings import error

P = ParamSpec("P")
T = TypeVar("T")


class Daemon:
    """A project's daemon. While that is busy or unwanted, it is a private one, which ends with this process."""

    def __init__(self, root: Path, environment: str, flink_version: str | None = None) -> None:
        self._root, self._environment, self._flink_version = root, environment, flink_version
        self._private: socket.socket | None = None
        self._one_at_a_time = Lock()
        self._call: Call | None = None
        self._is_closed = False

    def call(self, function: Callable[[], T]) -> T:
        """It must change nothing, since it is called again if the daemon dies. What it raises is raised here."""
        with self._one_at_a_time:
            for attempt in (self._shared, self._own, self._own):
                if self._is_closed:
                    raise KeyboardInterrupt
                self._call = Call(function, self._root)
                try:
                    word, outcome = attempt(self._call)
                except OSError:
                    continue
                if word == "raised":
                    raise outcome
                return cast(T, outcome)
        raise error("system", "The process that runs Flink's planner was killed.", "try again.")

    def close(self) -> None:
        """Interrupts a call that is under way, and waits until it has cleaned up."""
        self._is_closed = True
        if self._call:
            self._call.signal(signal.SIGINT)
        with self._one_at_a_time:
            self._end_own()

    def _shared(self, call: Call) -> tuple[str, Any]:
        if not is_wanted():
            raise ConnectionRefusedError
        outcome = call.through(address_for(self._root, self._environment, self._flink_version, self._root))
        self._end_own()
        return outcome

    def _own(self, call: Call) -> tuple[str, Any]:
        if not self._private:
            self._private, theirs = socket.socketpair()
            with theirs:
                start_daemon(theirs, self._root)
        try:
            return call.over(self._private)
        except BaseException:
            self._end_own()
            raise

    def _end_own(self) -> None:
        if self._private:
            self._private.close()
            self._private = None


def call_in_daemon(root: Path, environment: str, function: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
    return _daemon_of(root, environment).call(partial(function, *arguments, **named))


@cache
def _daemon_of(root: Path, environment: str) -> Daemon:
    return Daemon(root, environment)
