"""The cluster of one application, whose JobManager may be away, or come back at another address."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from onceql.flink.waiting import NO_RESOURCES
from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import JobStatus, Json
from onceql.model.profiles import Obstacle, Patience
from onceql.runners.application.platform import Application, Platform
from onceql.runners.rest.cluster import RestCluster, poll
from onceql.service import RefusedError, UnreachableError

_SECONDS_BETWEEN_LOOKS = 0.5


class ApplicationCluster(RestCluster):
    """While its JobManager is away it knows nothing, and the platform says what becomes of the job."""

    def __init__(self, platform: Platform, application: Application) -> None:
        self._platform, self.application, self.address = platform, application, application.id
        self._url = ""

    def jobs(self) -> list[JobStatus]:
        application = self.application
        if listed := super().jobs():
            return listed
        if application.is_ours:
            return list(filter(None, [self.job(application.job_id)]))
        is_away = not (application.has_ended or self.answers())  # and may well come back with its job
        return [JobStatus(application.job_id or application.id, application.title, "INITIALIZING")] if is_away else []

    def job(self, job_id: str) -> JobStatus | None:
        status = super().job(job_id)
        if not self.application.is_ours:
            return status
        status = status and replace(status, name=self.application.title)  # Flink renames one that was refused
        if status and not _waits_for_slots(status):
            return status
        if not (application := self._platform.find(job_id)):
            return None
        self.application = application
        if status:
            return replace(status, obstacle=self._platform.obstacle(application))
        if application.has_ended:
            failure = application.failure
            return JobStatus(job_id, application.title, "FAILED", cause=failure) if failure else None
        if self.get("/jobs/overview").get("jobs") == [] and self._platform.has_settled(application):
            return None  # the job had ended under an earlier JobManager
        obstacle = self._platform.obstacle(application) or unexplained_obstacle(self._platform, application)
        return JobStatus(job_id, application.title, "INITIALIZING", obstacle=obstacle)

    def cancel(self, job_id: str) -> None:
        if not self.application.is_ours:
            super().cancel(job_id)
        elif (status := super().job(job_id)) and status.active:
            with suppress(OnceqlError):  # it ends with its cluster all the same
                self._request("PATCH", f"/jobs/{job_id}", repeatable=True, params={"mode": "cancel"})
                self._await_end(job_id)
        self.close()

    def savepoint(self, job_id: str, folder: str, stop: bool) -> str:
        self._await_job(job_id, lambda status: status.state != "INITIALIZING")
        path = super().savepoint(job_id, folder, stop)
        if stop:
            self.close()
        return path

    def close(self) -> None:
        """As soon as its job has ended, or a new JobManager could run that again beside its successor."""
        if self.application.is_ours:
            self._platform.remove(self.application)
        else:
            self._platform.retire(self.application)

    def _await_end(self, job_id: str) -> None:
        """Not for long, since `close` follows."""
        own_status = super().job
        poll(lambda: not ((status := own_status(job_id)) and status.active))

    def _await_recovery(self, job_id: str) -> None:
        self._await_job(job_id, lambda status: status.tasks_running or status.restarts > 1)

    def _await_job(self, job_id: str, is_ready: Callable[[JobStatus], bool]) -> None:
        patience = Patience()
        while (status := self.job(job_id)) and status.active and not is_ready(status):
            if patience.is_spent_on(obstacle := status.obstacle) and obstacle:
                raise error("job", f"The job {status.name} took no savepoint: {obstacle.cause}.", obstacle.fix)
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _request(self, method: str, path: str, **arguments: Any) -> Json | None:
        if not self.application.url:
            return None
        if self._url != self.application.url:
            self._service, self._url = self._platform.rest_api(self.application), self.application.url
        try:
            return super()._request(method, path, **arguments)
        except RefusedError:
            raise
        except OnceqlError as failure:  # a JobManager that has just started also answers with errors
            if method == "GET" or (self.application.is_ours and isinstance(failure, UnreachableError)):
                return None
            raise


def _waits_for_slots(status: JobStatus) -> bool:
    lacks_them = status.state == "CREATED" or bool(status.tasks.get("SCHEDULED"))
    return lacks_them or (status.state == "RESTARTING" and NO_RESOURCES in (status.cause or ""))


def unexplained_obstacle(platform: Platform, application: Application) -> Obstacle:
    fix = f"read the log of the JobManager of {application.id}."
    return Obstacle("its JobManager has not started, or doesn't answer", fix, platform.patience)
