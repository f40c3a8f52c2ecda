"""Where each daemon listens, and the lock that gives it to one client at a time."""

import fcntl
import hashlib
import os
import re
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onceql.cache_folder import cache_folder

_READ_BY_PYTHON = re.compile(r"PYTHON[A-Z0-9]+|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|HOME|(DY)?LD_(LIBRARY_PATH|PRELOAD)")
_READ_BY_JAVA = ("JAVA_", "_JAVA_", "JDK_", "HADOOP_", "FLINK_", "KRB5", "ONCEQL_JAVA_", "ONCEQL_FLINK_")


class Address:
    def __init__(self, path: Path) -> None:
        self.socket, self.lock = path.with_suffix(".sock"), path.with_suffix(".lock")

    @contextmanager
    def taken(self, seconds: float = 0) -> Iterator[None]:
        """Raises `BlockingIOError` if another client has it for longer."""
        with self.lock.open("a") as lock:
            deadline = time.monotonic() + seconds
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() >= deadline:
                        raise
                    time.sleep(0.01)
            yield

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.socket))
        except OSError:
            connection.close()
            raise
        return connection


def is_read_by_python(variable: str) -> bool:
    """As it starts."""
    return bool(_READ_BY_PYTHON.fullmatch(variable))


def address_for(root: Path, environment: str, flink_version: str | None, folder: Path) -> Address:
    """Callers share a daemon only if they agree on all that a process can't change. `folder` is where they work."""
    variables = sorted(
        pair for pair in os.environ.items() if is_read_by_python(pair[0]) or pair[0].startswith(_READ_BY_JAVA)
    )
    machine = [socket.gethostname(), os.getgid(), os.getgroups()]
    with suppress(OSError):  # containers may share a cache, and differ in their files and their loopback
        machine += [os.stat(f"/proc/self/ns/{kind}").st_ino for kind in ("mnt", "net")]  # noqa: PTH116
    process = _digest(sys.prefix, __file__, environment, flink_version, folder, variables, machine)
    return Address(_folder() / f"{_digest(root)}-{process}")


def all_addresses(root: Path | None = None) -> list[Address]:
    """Those of this project's daemons, or of all the user's. Some may have ended."""
    return [Address(lock) for lock in _folder().glob(f"{_digest(root) if root else ''}*.lock")]


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(errors="surrogatepass"), digest_size=8).hexdigest()


def _folder() -> Path:
    """Whoever can reach a socket in it can run code as us."""
    folder = cache_folder() / "daemons"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (found := folder.stat()).st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(folder)
    return folder
