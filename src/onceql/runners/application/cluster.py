"""The cluster of one application, whose JobManager may be away, or come back at another address."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import JobStatus, Json
from onceql.model.profiles import Obstacle
from onceql.runners.application.platform import Application, Platform
from onceql.runners.rest.cluster import RestCluster
from onceql.service import RefusedError, UnreachableError

_SECONDS_BETWEEN_LOOKS = 0.5


class ApplicationCluster(RestCluster):
    """While its JobManager is away it knows nothing, and the platform says what becomes of the job."""

    def __init__(self, platform: Platform, application: Application) -> None:
        self._platform, self.application, self.address = platform, application, application.id
        self._url = ""

    def jobs(self) -> list[JobStatus]:
        listed, own = super().jobs(), self.application.job_id
        return [status] if own and not listed and (status := self.job(own)) else listed

    def job(self, job_id: str) -> JobStatus | None:
        status = super().job(job_id)
        if not self.application.job_id:
            return status
        status = status and replace(status, name=self.application.title)  # Flink renames one that was refused
        if status and (status.tasks_running or not status.active):
            return status
        if not (application := self._platform.find(job_id)):
            return None
        self.application = application
        if application.has_ended and not status:
            failure = application.failure
            return JobStatus(job_id, application.title, "FAILED", cause=failure) if failure else None
        obstacle = self._platform.obstacle(application)
        if status:
            return replace(status, obstacle=obstacle)
        obstacle = obstacle or unexplained_obstacle(self._platform, application)
        return JobStatus(job_id, application.title, "INITIALIZING", obstacle=obstacle)

    def cancel(self, job_id: str) -> None:
        if not self.application.name:
            super().cancel(job_id)
        elif (status := super().job(job_id)) and status.active:
            with suppress(OnceqlError):  # it ends with its cluster all the same
                self._request("PATCH", f"/jobs/{job_id}", repeatable=True, params={"mode": "cancel"})
                self._await_end(job_id)
        self._close()

    def savepoint(self, job_id: str, folder: str, stop: bool) -> str:
        self._await_job_manager(job_id)
        path = super().savepoint(job_id, folder, stop)
        if stop:
            self._close()
        return path

    def _close(self) -> None:
        """At once, or a new JobManager could run the job again beside its successor."""
        (self._platform.remove if self.application.name else self._platform.retire)(self.application)

    def _await_end(self, job_id: str) -> None:
        while (status := super().job(job_id)) and status.active:
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _await_recovery(self, job_id: str) -> None:
        self._await_job_manager(job_id)
        super()._await_recovery(job_id)

    def _await_job_manager(self, job_id: str) -> None:
        since = time.monotonic()
        while (status := self.job(job_id)) and status.state == "INITIALIZING" and (obstacle := status.obstacle):
            if time.monotonic() - since > obstacle.patience:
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
            if method == "GET" or (self.application.name and isinstance(failure, UnreachableError)):
                return None
            raise


def unexplained_obstacle(platform: Platform, application: Application) -> Obstacle:
    fix = f"read the log of the JobManager of {application.id}."
    return Obstacle("its JobManager has not started, or doesn't answer", fix, platform.patience)
