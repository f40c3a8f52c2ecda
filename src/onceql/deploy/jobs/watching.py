"""Sees started jobs to a checkpoint that proves them. Only the cluster's own limits end the wait for a slow one."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from onceql.deploy import interrupts
from onceql.deploy.jobs.transactions import close_transactions
from onceql.environment.environment import Environment
from onceql.model.findings import error
from onceql.model.jobs import Deployment, JobStatus, Stage
from onceql.model.profiles import Patience
from onceql.model.progress import Progress
from onceql.seams.runner import Runner

# A restored sink may fail once on purpose, after it commits what the checkpoint held.
_RESTARTS_ALLOWED = 3
_REFUSED_CHECKPOINTS_ALLOWED = 20
_CLUSTERS_LIMIT = re.compile(r"NoResourceAvailableException|Slot request bulk is not fulfillable|Checkpoint expired")
# A checkpoint can come before the first row does. It counts once the job has run this long, by what its sources show.
# A client may take a minute to give up on a broker.
_SECONDS_OF_PROOF = {"reading": 2, "silent": 5, "connecting": 75}
_SECONDS_BEFORE_METRICS = 1.5  # they cost the cluster much, and are first needed after the shortest of those times
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_BETWEEN_LOOKS_WHILE_STEADY = 0.75


@dataclass(frozen=True)
class Setback:
    cause: str
    still_tries: bool  # else it was cancelled, or has ended


def await_checkpoints(environment: Environment, deployments: Sequence[Deployment]) -> dict[Deployment, Setback]:
    """Returns the jobs that didn't get going. An interrupt leaves the others as they are, for the next apply to see."""
    watches = [_Watch(deployment, environment.placement.cluster_of(deployment)) for deployment in deployments]
    setbacks = {}
    while watches:
        with interrupts.heeded():
            over = _await_news(environment.progress, watches)
        for watch in over:
            watches.remove(watch)
            if setback := _conclude(environment, watch):
                setbacks[watch.deployment] = setback
    return setbacks


def abandon(environment: Environment, deployment: Deployment) -> None:
    environment.store.save_deployment(replace(deployment, stage="abandoned"))
    cluster = environment.placement.cluster_of(deployment)
    if (status := cluster.job(deployment.flink_id)) and status.active:
        cluster.cancel(deployment.flink_id)
    close_transactions(environment, deployment)


class _Watch:
    def __init__(self, deployment: Deployment, cluster: Runner) -> None:
        self.deployment, self._cluster = deployment, cluster
        self.status = self._ask()
        self.is_proven = False
        self._started = time.monotonic()
        self._steady: tuple[float, JobStatus] | None = None  # since when all its tasks run, and its status then
        self._longest_failed_run = 0.0
        self._checkpoints_too_early: int | None = None
        self._failures = 0  # since we first looked: it may have run for days by then
        self._patience = Patience()

    @property
    def stage(self) -> tuple[str, int]:
        """What it waits for, and the whole minutes since it started."""
        tasks = self.status.tasks
        if self.status.tasks_running:
            awaited = "a first checkpoint"
        elif self.status.obstacle and not tasks:
            awaited = "its cluster"
        elif tasks.get("DEPLOYING") or tasks.get("INITIALIZING") or self.status.state == "INITIALIZING":
            awaited = "its state" if self.deployment.restored_from else "its tasks"
        else:
            awaited = "a restart" if self.status.state == "RESTARTING" else "slots"
        return awaited, int(time.monotonic() - self._started) // 60

    @property
    def pause(self) -> float:
        """The seconds until the next look. While it only has to run for long enough, there is no hurry."""
        only_has_to_run = self._steady and self._checkpoints_too_early is None
        return _SECONDS_BETWEEN_LOOKS_WHILE_STEADY if only_has_to_run else _SECONDS_BETWEEN_LOOKS

    def describe(self) -> str:
        (awaited, minutes), status = self.stage, self.status
        if not minutes:
            return f"{self.deployment.job} waits for {awaited}"
        ready = status.checkpoint_acks if status.tasks_running else status.tasks.get("RUNNING", 0)
        return (
            f"{self.deployment.job} waits for {awaited} ({minutes} min; {ready} of {sum(status.tasks.values())} tasks)"
        )

    def is_over(self) -> bool:
        self._look()
        status = self.status
        if self._steady and self._has_run_long_enough(self._steady[0]):
            if self._checkpoints_too_early is None:
                self._checkpoints_too_early = status.checkpoints
            self.is_proven = status.checkpoints > self._checkpoints_too_early
            if not (self.is_proven or status.checkpoints_in_progress):
                self._cluster.ask_for_checkpoint(status.id)
        is_hopeless = (
            self._keeps_failing() or self._takes_no_checkpoint() or self._patience.is_spent_on(status.obstacle)
        )
        return self.is_proven or not status.active or is_hopeless

    def _ask(self) -> JobStatus:
        if not (status := self._cluster.job(self.deployment.flink_id)):
            raise error("service", f"The cluster has lost the job {self.deployment.job}.", "see why, and apply again.")
        return status

    def _look(self) -> None:
        status = self._ask()
        if status.last_failure != self.status.last_failure:  # Flink's list of them is short, so its length stops rising
            self._failures += max(status.restarts - self.status.restarts, 1)
        self.status, now = status, time.monotonic()
        if self._steady and not (status.tasks_running and status.last_failure == self._steady[1].last_failure):
            self._longest_failed_run = max(self._longest_failed_run, now - self._steady[0])
            self._steady = self._checkpoints_too_early = None
        elif status.tasks_running and not self._steady:
            self._steady = now, status

    def _has_run_long_enough(self, since: float) -> bool:
        """And longer than a run that failed, since it may be on its way to the same row."""
        if self._checkpoints_too_early is not None:
            return True
        if (seconds := time.monotonic() - since) < _SECONDS_BEFORE_METRICS:
            return False
        sources = self._cluster.source_metrics(self.status.id).state()
        return seconds >= max(_SECONDS_OF_PROOF[sources], min(1.5 * self._longest_failed_run, 60))

    def _keeps_failing(self) -> bool:
        status = self.status
        if not (self._failures and status.cause) or status.has_recovered:
            return False
        return self._failures > _RESTARTS_ALLOWED or bool(_CLUSTERS_LIMIT.search(status.cause))

    def _takes_no_checkpoint(self) -> bool:
        """For a job that tolerates failed checkpoints, and so never restarts for them. A slow one only expires."""
        if not self._steady or "expired" in (self.status.checkpoint_failure or "expired"):
            return False
        return self.status.failed_checkpoints - self._steady[1].failed_checkpoints > _REFUSED_CHECKPOINTS_ALLOWED


def _await_news(progress: Progress, watches: Sequence[_Watch]) -> list[_Watch]:
    """Returns those that are over, or none if there is only something new to show of the one that started first."""
    first, shown = watches[0], watches[0].stage
    others = f", and {len(watches) - 1} more" if watches[1:] else ""
    with progress.step(f"Job {first.describe()}{others}"):
        while not (over := [watch for watch in watches if watch.is_over()]) and first.stage == shown:
            time.sleep(min(watch.pause for watch in watches))
    return over


def _conclude(environment: Environment, watch: _Watch) -> Setback | None:
    status, deployment = watch.status, watch.deployment
    if watch.is_proven and deployment.restored_from and not status.restored:
        abandon(environment, deployment)
        return Setback(f"Flink did not restore it from {deployment.restored_from}", still_tries=False)
    if watch.is_proven or status.state == "FINISHED":
        stage: Stage = "finished" if status.state == "FINISHED" else "checkpointed"
        environment.store.save_deployment(replace(deployment, stage=stage))
        how = "goes on with its state" if deployment.restored_from else "is running"
        environment.progress.done(f"Job {deployment.job} {'has finished' if stage == 'finished' else how}")
        return None
    # One that has state, and none to give way to, is the last that its sinks have. It may yet recover by itself.
    still_tries = status.active and bool(deployment.restored_from) and not deployment.replaces
    if not still_tries:
        abandon(environment, deployment)
    cause = str(status.obstacle or "") or status.cause or status.checkpoint_failure or f"it is {status.state.lower()}"
    return Setback(environment.variables.secrets.hide(cause), still_tries)
