"""Waits for a job that is to end, and cancels it if it gets no slot or the wait is given up."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from typing import TypeVar

import jpype

from onceql.flink.jvm import Java, java
from onceql.flink.settings import seconds
from onceql.model.findings import OnceqlError, error
from onceql.model.progress import Progress
from onceql.seams.runner import Runner

T = TypeVar("T")

SCHEDULER = "jobmanager.scheduler"
NO_RESOURCES = "NoResourceAvailableException"
_POLL_SECONDS = 1
_FLINKS_SLOT_SECONDS = 300  # its default, under every scheduler
_HOPELESS_SECONDS = 30
_CANCEL_SECONDS = 30


class TurnedAwayError(OnceqlError):
    """The cluster itself failed the job for want of a slot. Its default scheduler does so to a stream at once."""


def scheduler_of(cluster: Runner) -> str:
    """In lower case, and empty if Flink is left to choose one for each job."""
    return (cluster.setting(SCHEDULER) or "").lower()


class Waiter:
    """Makes Flink's blocking calls in another thread, since a thread that is inside Java sees no signal.

    If the block that it guards raises, its `job` is cancelled.
    """

    def __init__(self, cluster: Runner | None, progress: Progress | None, title: str, job: Java = None) -> None:
        """`title` starts a sentence about the job. With no cluster, the job runs in this process."""
        self._cluster, self._progress, self._title, self.job = cluster, progress or Progress(), title, job
        loader = java("java.lang.Thread").currentThread().getContextClassLoader()
        self._thread = ThreadPoolExecutor(
            1, initializer=lambda: java("java.lang.Thread").currentThread().setContextClassLoader(loader)
        )

    def __enter__(self) -> "Waiter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            java("java.lang.Thread").interrupted()  # Ctrl-C leaves the flag up, and it would end the next wait
            self._cancel()
        self._thread.shutdown(wait=False)

    def submit(self, start: Callable[[], Java]) -> None:
        """`start` returns the job's client. It is seen out even after Ctrl-C, or the job could arrive unnoticed."""
        submission = self._thread.submit(start)
        try:
            self.job = submission.result()
        except BaseException:
            self.job = None if submission.exception() else submission.result()
            raise

    def result_of(self, call: Callable[[], T]) -> T:
        """However long the job works. Only its wait for a slot has a limit."""
        outcome = self._thread.submit(call)
        with ExitStack() as shown:
            since, last_seen = time.monotonic(), None
            while not wait([outcome], _POLL_SECONDS).done:
                if (seen := self._tasks_done_if_starved()) is None or seen != last_seen:
                    shown.close()
                    since, last_seen, announced = time.monotonic(), seen, False
                elif self._has_waited_enough(time.monotonic() - since):
                    raise self._no_slot()
                elif not announced:
                    announced = bool(shown.enter_context(self._progress.step("Waiting for a free slot")))
        failure: Java = outcome.exception()
        if self._cluster and isinstance(failure, jpype.JException) and NO_RESOURCES in failure.stacktrace():
            raise TurnedAwayError(*self._no_slot().findings) from failure
        return outcome.result()

    def _tasks_done_if_starved(self) -> int | None:
        """How many of its tasks have finished, if it can't go on for want of a slot."""
        if not (self._cluster and self.job):
            return None
        with suppress(OnceqlError):  # Flink's client will say so if the cluster is gone for good
            return self._cluster.tasks_done_if_starved(str(self.job.getJobID()))
        return None

    def _has_waited_enough(self, waited: float) -> bool:
        """By the cluster's limit, which Flink itself overlooks for a batch job and starts anew at each restart."""
        assert self._cluster
        if (obstacle := self._cluster.obstacle_to_slots()) and waited > obstacle.patience:
            return True
        keys = ["slot.request.timeout"]
        if scheduler_of(self._cluster) == "adaptive":
            keys.insert(0, "jobmanager.adaptive-scheduler.resource-wait-timeout")
        if (limit := self._cluster.setting(*keys)) and not limit.startswith("-"):
            return waited > seconds(limit)
        return waited > _FLINKS_SLOT_SECONDS or (waited > _HOPELESS_SECONDS and self._is_full_for_good(self._cluster))

    def _is_full_for_good(self, cluster: Runner) -> bool:
        return cluster.standing is not None and cluster.standing.is_full_for_good(str(self.job.getJobID()))

    def _no_slot(self) -> OnceqlError:
        assert self._cluster
        if obstacle := self._cluster.obstacle_to_slots():
            return error("no-slot", f"{self._title} got no TaskManager: {obstacle.cause}.", obstacle.fix)
        message = f"{self._title} found no free slot on the cluster at {self._cluster.address}, and was ended."
        return error("no-slot", message, "add a TaskManager, stop a job, or lower `parallelism.default`.")

    def _cancel(self) -> None:
        for request in (self.job.cancel, self.job.getJobExecutionResult) if self.job else ():
            with suppress(jpype.JException):  # it may have ended by itself, and a cancelled job's result is an error
                request().get(_CANCEL_SECONDS, java("java.util.concurrent.TimeUnit").SECONDS)
