"""Sees started jobs to their first checkpoint."""

import time
from collections.abc import Sequence
from dataclasses import replace

from tenacity import Retrying, retry_if_result, wait_fixed

from onceql.deploy.environment import Environment
from onceql.model.findings import error
from onceql.model.jobs import Deployment, JobStatus

# A restored Paimon sink fails once on purpose, after it commits what the checkpoint held.
_RESTARTS_ALLOWED = 3
_SECONDS_ALLOWED = 300
# A checkpoint can come before the first row does. An upgrade counts once one comes after this long without a failure.
_SECONDS_OF_PROOF = 2


def await_checkpoints(environment: Environment, deployments: Sequence[Deployment]) -> dict[Deployment, str]:
    """Returns why each job that didn't get going failed. Those are cancelled."""
    watches, failures = [_Watch(each) for each in deployments], dict[Deployment, str]()

    def poll() -> bool:
        for watch in tuple(watches):
            if watch.is_over(environment):
                watches.remove(watch)
                if cause := watch.conclude(environment):
                    failures[watch.deployment] = cause
        return bool(watches)

    if watches:
        with environment.progress.step("Waiting for first checkpoints"):
            Retrying(retry=retry_if_result(bool), wait=wait_fixed(0.25))(poll)
    return failures


class _Watch:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self._status = JobStatus(deployment.flink_id, deployment.job, "CREATED")
        self._deadline = time.monotonic() + _SECONDS_ALLOWED
        self._proof = _SECONDS_OF_PROOF if deployment.replaces else 0
        self._steady_since: float | None = None
        self._checkpoints_then = 0
        self._healthy = False

    def is_over(self, environment: Environment) -> bool:
        cluster, now, restarts_before = environment.cluster_of(self.deployment), time.monotonic(), self._status.restarts
        if not (status := cluster.job(self.deployment.flink_id)):
            raise error("service", f"The cluster has lost the job {self.deployment.job}.", "see why, and apply again.")
        self._status = status
        if not status.tasks_running or status.restarts > restarts_before:
            self._steady_since = None
        elif self._steady_since is None:
            self._steady_since = now
        if self._steady_since is None or now - self._steady_since < self._proof:
            self._checkpoints_then = status.checkpoints if self._proof else 0
        elif status.checkpoints > self._checkpoints_then:
            self._healthy = True
        elif not status.checkpoints_in_progress:
            cluster.ask_for_checkpoint(status.id)
        return self._healthy or not status.active or status.restarts > _RESTARTS_ALLOWED or now > self._deadline

    def conclude(self, environment: Environment) -> str | None:
        status, deployment = self._status, self.deployment
        finished = status.state == "FINISHED"
        if self._healthy and deployment.restored_from and not status.restored:
            cause = f"Flink did not restore it from {deployment.restored_from}"
        elif self._healthy or finished:
            environment.store.save_deployment(replace(deployment, stage="finished" if finished else "checkpointed"))
            how = "has finished" if finished else "goes on with its state" if deployment.restored_from else "is running"
            environment.progress.done(f"Job {deployment.job} {how}")
            return None
        else:
            cause = status.cause or f"it completed no checkpoint in {_SECONDS_ALLOWED} s"
        environment.store.save_deployment(replace(deployment, stage="abandoned"))
        if status.active:
            environment.cluster_of(deployment).cancel(deployment.flink_id)
        return environment.variables.secrets.hide(cause)
