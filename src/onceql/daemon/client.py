"""Has a daemon call a function, and starts that daemon if there is none."""

import os
import select
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from signal import SIGINT
from typing import Any

from onceql.daemon.addresses import Address, all_addresses, is_read_by_python
from onceql.daemon.wire import Wire

_SECONDS_OF_PATIENCE = 2  # for a daemon that is busy, which is about what it takes to do without


class UnfitError(ConnectionError):
    """The daemon would not have answered as a new process does. It has changed nothing, and has left."""


class Call:
    """One call of a function, with the variables of this process. It and its outcome must be fit for `pickle`."""

    def __init__(self, function: Callable[[], Any], folder: Path, has_terminal: bool = False) -> None:
        """With `has_terminal`, the function has this process's standard streams."""
        self._function, self._folder, self._has_terminal = function, folder, has_terminal
        self._wire: Wire | None = None
        self.has_begun = False  # so that it may have had effects
        self.input = b""  # what it has read

    def through(self, address: Address) -> tuple[str, Any]:
        """Returns `returned` or `raised`, and what. Raises `OSError` if the daemon can't be had, or is lost."""
        with address.taken(_SECONDS_OF_PATIENCE):
            try:
                with address.connect() as connection:
                    return self.over(connection)
            except OSError:  # there is none, or it has just given way
                if self.has_begun:
                    raise
            address.socket.unlink(missing_ok=True)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(address.socket))
                listener.listen()  # here, so that there is nothing to wait for
                start_daemon(listener, self._folder, str(address.lock))
            with address.connect() as connection:
                return self.over(connection)

    def over(self, connection: socket.socket) -> tuple[str, Any]:
        wire = Wire(connection)
        os.umask(mask := os.umask(0o077))
        caller = {"folder": self._folder, "variables": dict(os.environ), "umask": mask, "is_tty": os.isatty(0)}
        wire.send("call", (caller, self._function), (1, 2) if self._has_terminal else ())
        self._wire = wire
        try:
            return self._outcome(wire)
        except KeyboardInterrupt:  # hanging up would end the daemon with no clean-up
            with suppress(OSError):
                wire.send("signal", SIGINT)
                while connection.recv(1 << 16):
                    pass
            raise
        finally:
            self._wire = None

    def _outcome(self, wire: Wire) -> tuple[str, Any]:
        while True:
            word, value = wire.receive()
            if word == "begun":
                self.has_begun = True
            elif word == "read":
                self._pass_input(wire)
            elif word == "unfit":
                self.has_begun = False
                raise UnfitError
            else:
                outcome, is_leaving = value
                if is_leaving:  # the call is over only when what the daemon knew is gone
                    with suppress(OSError):
                        wire.connection.recv(1)
                return word, outcome

    def signal(self, number: int) -> bool:
        """Pass it on to the daemon. Returns whether there is one at work."""
        if not (wire := self._wire):
            return False
        with suppress(OSError):
            wire.send("signal", number)
        return True

    def _pass_input(self, wire: Wire) -> None:
        """The daemon never gets standard input itself: after Ctrl-Z, it would read what is typed for the shell."""
        if 0 in select.select([0, wire.connection.fileno()], [], [])[0]:
            self.input += (piece := os.read(0, 1 << 16))
            wire.send("input", piece)


def is_wanted() -> bool:
    """Whether a daemon may stay. A pipeline checks once, and some wait for every process that they started."""
    return os.environ.get("ONCEQL_RESIDENT", "0" if os.environ.get("CI") else "1").lower() not in ("0", "false")


def start_daemon(connection: socket.socket, folder: Path, *arguments: str) -> None:
    """It is given no variable that may be a secret, since a process keeps those that it started with."""
    import subprocess  # most commands don't get here
    from threading import Thread

    daemon = subprocess.Popen(
        [sys.executable, "-P", "-m", "onceql.daemon.server", *arguments],
        stdin=connection.fileno(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=folder,
        env={name: value for name, value in os.environ.items() if is_read_by_python(name)},
        start_new_session=True,
    )
    Thread(target=daemon.wait, daemon=True).start()  # else it stays a zombie for as long as we run


def dismiss(address: Address) -> None:
    """It leaves once it has done what it is doing."""
    with suppress(OSError), address.connect() as connection:
        Wire(connection).send("leave")


def dismiss_all(root: Path) -> None:
    with suppress(OSError):
        for address in all_addresses(root):
            dismiss(address)
