"""The resident itself. Its standard input is the listening socket."""

import _thread
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from multiprocessing.connection import Connection, wait
from threading import Event, Lock, Thread

import psutil

from onceql.cli.invocation import Invocation
from onceql.cli.resident.messages import Advanced, Answer, Began, Ended, Request
from onceql.flink.session import is_worth_keeping
from onceql.model.progress import Progress

_IDLE_SECONDS = 600
_MOST_BYTES = 1500 << 20  # the stand-in's metastore keeps a little of each check


class _Caller(Progress):
    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock, self._steps = connection, Lock(), count()

    def send(self, message: object) -> None:
        with self._lock:
            self._connection.send(message)

    @contextmanager
    def step(self, doing: str, total: int | None = None, unit: str = "bytes") -> Iterator[Callable[[int], None]]:
        self.send(Began(step := next(self._steps), doing, total, unit))
        yield lambda count: self.send(Advanced(step, count))
        self.send(Ended(step))


def serve(listener: socket.socket) -> None:
    own_jvm = None
    while True:
        with Connection(listener.accept()[0].detach()) as connection:
            wanted = connection.recv_bytes()
            if own_jvm and (wanted != own_jvm or not is_worth_keeping()):
                return
            own_jvm, request = wanted, connection.recv()
            _answer(request, connection)
        if not is_worth_keeping() or psutil.Process().memory_info().rss > _MOST_BYTES:
            return
        leaving = time.monotonic() + _IDLE_SECONDS
        while not wait([listener], timeout=1):
            if time.monotonic() > leaving or not request.root.is_dir():
                return


def _answer(request: Request, connection: Connection) -> None:
    answered, caller = Event(), _Caller(connection)

    def stop_if_abandoned() -> None:
        connection.poll(None)  # the caller says no more, so this is its hanging up
        if not answered.is_set():
            _thread.interrupt_main(signal.SIGTERM)

    (watcher := Thread(target=stop_if_abandoned, daemon=True)).start()
    os.environ.clear()
    os.environ.update(request.variables)
    invocation = Invocation(request.root, request.environment)
    try:
        answer = Answer(invocation.workspace(caller).check(request.paths))
    except Exception as failure:
        answer = Answer(None, tuple(invocation.explain(failure)))
    answered.set()
    caller.send(answer)
    watcher.join()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with socket.socket(fileno=sys.stdin.fileno()) as inherited:  # closed before the JVM is, which takes a while
        serve(inherited)
