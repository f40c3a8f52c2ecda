"""Makes the daemon, for the length of one call, as like its caller as a process can be."""

import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from queue import SimpleQueue
from typing import Any

from onceql.daemon.wire import Wire

PAUSE = signal.SIGUSR1


class Caller:
    def __init__(self, wire: Wire, described: Mapping[str, Any]) -> None:
        self._wire, self._described = wire, described
        self._input = SimpleQueue[bytes | None]()
        self._runs = threading.Event()  # as it does unless Ctrl-Z has stopped it
        self.must_leave = False  # as after an interrupt, which may have left anything half done

    @contextmanager
    def stood_in_for(self) -> Iterator[None]:
        os.chdir(self._described["folder"])
        os.umask(self._described["umask"])
        with _with_variables(self._described["variables"]), self._with_streams(), self._listened_to():
            yield

    @contextmanager
    def _with_streams(self) -> Iterator[None]:
        given, self._wire.descriptors = self._wire.descriptors, []
        for number, descriptor in enumerate(given, 1):
            os.dup2(descriptor, number)
            os.close(descriptor)
        own = sys.stdin, sys.stdout, sys.stderr
        read = self._read if given else bytes
        reader = io.BufferedReader(_Input(read, bool(given) and self._described["is_tty"]))
        sys.stdin = io.TextIOWrapper(reader, own[0].encoding, own[0].errors)
        sys.stdout, sys.stderr = (_output(number, own[number].encoding) for number in (1, 2))
        try:
            yield
        finally:
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.close()
            sys.stdin, sys.stdout, sys.stderr = own
            silence(1, 2)  # else whoever reads the caller's output would wait for the daemon to end

    def _read(self) -> bytes:
        self._wire.send("read")
        if (content := self._input.get()) is None:
            raise KeyboardInterrupt
        return content

    @contextmanager
    def _listened_to(self) -> Iterator[None]:
        over, end = os.pipe()
        handlers = {PAUSE: self._pause, signal.SIGTERM: self._leave_afterwards}
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        (listener := threading.Thread(target=self._listen, args=[over], daemon=True)).start()
        try:
            yield
        finally:
            os.close(end)
            listener.join()
            for number, handler in before.items():
                signal.signal(number, handler)
            os.close(over)

    def _listen(self, over: int) -> None:
        while over not in wait([over, self._wire.connection]):
            try:
                word, value = self._wire.receive()
            except Exception:
                os._exit(1)  # as if the command itself were killed, which frees every lock that it holds
            if word == "input":
                self._input.put(value)
            elif value == signal.SIGCONT:
                self._runs.set()
            elif value == signal.SIGTSTP:
                self._runs.clear()
                _signal_main_thread(PAUSE)
            else:
                self.must_leave = True
                _signal_main_thread(signal.SIGINT)  # a command takes them all alike
                self._input.put(None)  # `input` loses a signal that comes as it shows its prompt

    def _leave_afterwards(self, *_: object) -> None:
        """Whoever ends the daemon doesn't mean its caller's command."""
        self.must_leave = True

    def _pause(self, *_: object) -> None:
        """A daemon that was really stopped could not notice that its caller was killed."""
        errors = os.dup(2)
        silence(2)  # a thread draws the spinner
        try:
            self._runs.wait()
        finally:
            os.dup2(errors, 2)
            os.close(errors)


class _Input(io.RawIOBase):
    def __init__(self, read: Callable[[], bytes], is_tty: bool) -> None:
        self._read, self._is_tty, self._unread = read, is_tty, b""

    def readable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._is_tty

    def readinto(self, buffer: Any) -> int:
        content = self._unread or self._read()
        size = min(len(buffer), len(content))
        buffer[:size], self._unread = content[:size], content[size:]
        return size


def silence(*descriptors: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nowhere, descriptor)
    os.close(nowhere)


def _output(descriptor: int, encoding: str) -> io.TextIOWrapper:
    by_line = descriptor == 2 or os.isatty(descriptor)
    return io.TextIOWrapper(io.BufferedWriter(io.FileIO(descriptor, "w", False)), encoding, "replace", None, by_line)


def _signal_main_thread(number: int) -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, number)


@contextmanager
def _with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    own = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(own)
