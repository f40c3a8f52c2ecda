"""The one thread that waits for the daemons."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from onceql.model.findings import error

T = TypeVar("T")


class Worker:
    """Unlike a ThreadPoolExecutor's, its thread doesn't keep the process alive until a cold check has ended."""

    def __init__(self) -> None:
        self._calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        Thread(target=self._work, daemon=True).start()

    async def result_of(self, call: Callable[[], T]) -> T:
        self._calls.put((call, result := Future[T]()))
        return await asyncio.wrap_future(result)

    def _work(self) -> None:
        while True:
            call, result = self._calls.get()
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(call())
                except Exception as failure:
                    result.set_exception(failure)
                except KeyboardInterrupt:  # the daemon's, which someone has told to end
                    result.set_exception(error("interrupted", "The check was interrupted.", "type on."))
