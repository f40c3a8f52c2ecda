"""A metastore and its client that disagree about Kerberos. Hive's client reports only a lost connection."""

import socket
import struct
from contextlib import suppress
from urllib.parse import urlsplit

from onceql.flink import kerberos
from onceql.flink.errors import FlinkError
from onceql.flink.jvm import Java
from onceql.flink.kerberos_faults import KINIT, RULE, lacks_login
from onceql.model.findings import Finding

_SETTING = "hive.metastore.sasl.enabled"
_START, _BAD = 1, 3  # kinds of message in Thrift's SASL
_SECONDS = 2


def require_login(settings: Java, uris: list[str]) -> None:
    if _uses_sasl(settings) and not kerberos.is_logged_in():
        raise FlinkError(lacks_login(f"The metastore at {', '.join(uris)}"))


def mismatch_with(uri: str, settings: Java, said: str) -> Finding | None:
    """For one that has hung up. `said` is what the client made of that."""
    if "GSS initiate failed" in said:  # the client drops the reason
        if not kerberos.has_ticket():
            return Finding(RULE, f"The Kerberos ticket has expired, and the metastore at {uri} asks for one.", KINIT)
        fix = "set hive.metastore.kerberos.principal to the server's principal, and reach it by the host name in that."
        return Finding(RULE, f"Kerberos did not let this process in to the metastore at {uri}.", fix)
    if _uses_sasl(settings) or not _speaks_sasl(uri):
        return None
    fix = f"set {_SETTING} and hive.metastore.kerberos.principal in the catalog's hive-site.xml"
    fix += "." if kerberos.is_logged_in() else ", and `kerberos` in onceql.toml."
    return Finding(RULE, f"The metastore at {uri} asks for Kerberos, and the catalog's settings don't say so.", fix)


def _uses_sasl(settings: Java) -> bool:
    return any(settings.getBoolean(key, False) for key in (_SETTING, _SETTING.removeprefix("hive.")))


def _speaks_sasl(uri: str) -> bool:
    """Such a server says so if it lacks the mechanism that a client names, and we name none."""
    with suppress(OSError, ValueError):
        address = urlsplit(uri)
        with socket.create_connection((address.hostname, address.port or 0), _SECONDS) as server:
            server.sendall(struct.pack(">bi", _START, 0))
            return server.recv(1) == bytes([_BAD])
    return False
