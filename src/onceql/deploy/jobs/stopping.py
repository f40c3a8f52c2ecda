"""Stops a job, so that it can go on from where it was."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from onceql.deploy.inspection import deployments_of, state_of, status_of
from onceql.deploy.jobs.transactions import close_transactions
from onceql.environment.environment import Environment
from onceql.model.findings import OnceqlError, did_you_mean, error
from onceql.model.jobs import Deployment, Stage
from onceql.model.plan import JobState
from onceql.seams.runner import Runner
from onceql.service import UnreachableError


def stop(environment: Environment, deployment: Deployment, stage: Stage, needs_savepoint: bool = False) -> str | None:
    """Returns its savepoint or, for a job too sick to take one, its latest checkpoint. None if it never had either."""
    cluster, job_id = environment.placement.cluster_of(deployment), deployment.flink_id
    # Noted first, or a crash would leave it "finished". It counts as removed only once it has stopped.
    environment.store.save_deployment(replace(deployment, stage="upgrading" if stage == "removed" else stage))
    state: str | None
    with environment.progress.step(f"Stopping {deployment.job}"):
        try:
            state = cluster.savepoint(job_id, environment.target.savepoint_folder_of(job_id), stop=True)
            deployment = _saved_now(deployment, state)
        except UnreachableError:
            raise  # it may have stopped or not, and the next plan will see which
        except OnceqlError as failure:
            if needs_savepoint and (status := cluster.job(job_id)) and status.active:
                environment.store.save_deployment(deployment)
                message = (
                    f"This edit of {deployment.job} needs a savepoint, and the job is too sick to take one. {failure}"
                )
                raise error(
                    "job",
                    message,
                    "first mend it with an edit that leaves its plan alone, or pass --rebuild.",
                ) from failure
            _cancel_unless_ended(cluster, job_id)
            if (status := cluster.job(job_id)) and status.active:
                raise
            state = environment.target.latest_checkpoint(deployment) or deployment.restored_from
    environment.store.save_deployment(replace(deployment, stage=stage, stopped_at=state))
    close_transactions(environment, replace(deployment, stopped_at=state))
    return state


def _cancel_unless_ended(cluster: Runner, job_id: str) -> None:
    try:
        cluster.cancel(job_id)
    except UnreachableError:
        raise
    except OnceqlError:
        pass  # it may have ended by itself


def _dismiss(environment: Environment, deployment: Deployment) -> None:
    """Before its position is noted, since a cluster of its own could run it on from there."""
    if deployment.profile and (cluster := environment.target.cluster_of(deployment)):
        cluster.dismiss([deployment.flink_id])


def note_position(environment: Environment, state: JobState, removed: bool) -> None:
    """Of a job that isn't running, and is about to be replaced or removed. Its cluster may forget where it stood."""
    was = state.deployment
    if state.phase != "finished":
        _dismiss(environment, was)
    if state.phase != "finished" and not state.out_of_sight:
        close_transactions(environment, replace(was, stopped_at=state.checkpoint))
    if removed:
        environment.store.save_deployment(
            replace(was, stage="removed", stopped_at=state.checkpoint, ran_to_end=state.phase == "finished")
        )
    elif state.checkpoint not in (None, was.stopped_at, was.restored_from, *was.savepoints):
        environment.store.save_deployment(replace(was, stopped_at=state.checkpoint))


def dismiss_ended_jobs(environment: Environment) -> None:
    """Free the clusters of those whose end is on record. It may fail, since the next apply tries again."""
    with suppress(OnceqlError):
        for cluster in (cluster for cluster in environment.target.clusters() if not cluster.standing):
            cluster.dismiss({past.flink_id for past in environment.store.ledger().deployments if past.is_over})


def stop_on_purpose(environment: Environment, name: str) -> str | None:
    """Also one that someone else has stopped, or that the cluster has forgotten: it then stays so."""
    deployment = deployments_of(environment.store).get(name)
    state = state_of(environment, deployment) if deployment else None
    if not (state and state.phase in ("cancelled", "interrupted")):
        return stop(environment, running_job(environment, name), "stopped")
    _dismiss(environment, state.deployment)
    environment.store.save_deployment(replace(state.deployment, stage="stopped", stopped_at=state.checkpoint))
    if not state.out_of_sight:
        close_transactions(environment, replace(state.deployment, stopped_at=state.checkpoint))
    return state.checkpoint


def running_job(environment: Environment, name: str) -> Deployment:
    deployments = deployments_of(environment.store)
    if name not in deployments:
        raise error(
            "unknown-job",
            f"No job `{name}` has been applied.",
            did_you_mean(name, deployments) or "see `onceql status`.",
        )
    if not (status := status_of(environment.target, environment.variables, deployments[name])).active:
        raise error("job", f"The job {name} is {status.state.lower()}.", "see `onceql status`.")
    return deployments[name]


def take_savepoint(environment: Environment, deployment: Deployment) -> str:
    path = environment.placement.cluster_of(deployment).savepoint(
        deployment.flink_id, environment.savepoint_folder, stop=False
    )
    environment.store.save_deployment(replace(_saved_now(deployment, path), savepoints=(*deployment.savepoints, path)))
    return path


def _saved_now(deployment: Deployment, savepoint: str) -> Deployment:
    return replace(deployment, saved_at={**deployment.saved_at, savepoint: datetime.now(UTC)})
