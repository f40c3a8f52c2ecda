"""`job adopt`: takes over a job that Flink's own client started, with its state."""

from itertools import zip_longest
from pathlib import PurePosixPath

from onceql.deploy.environment import Environment
from onceql.deploy.launch import FOREIGN, Launch
from onceql.flink.cluster import Cluster
from onceql.flink.errors import FlinkError
from onceql.flink.job_graphs import Outline, outline
from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import Deployment, JobStatus
from onceql.model.plan import Foreign

_AS_STARTED = "adopt it with the very SQL, columns and parallelism that it was started with, and edit it afterwards."


def find_foreign_job(environment: Environment, name: str, asked: Foreign) -> Foreign:
    """By its id or its last savepoint, also one that has ended, for as long as the cluster remembers it."""
    if asked.savepoint and not environment.target.cluster(name):
        return asked
    cluster, flink_id = environment.cluster(name), asked.flink_id
    ours = {each.flink_id for each in environment.store.deployments().values()}
    others = [job for job in cluster.jobs() if job.id not in ours]
    if asked.savepoint:
        return _with_its_writer(cluster, asked.savepoint, others)
    running = [job for job in others if job.active or job.id == flink_id]
    found = [job for job in running if (job.id == flink_id if flink_id else job.name == name)]
    if len(found) != 1:
        listed = "; ".join(f"{job.id} ({job.name})" for job in running) or "none"
        message = f"{len(found) or 'No'} running jobs of others have that {'id' if flink_id else 'name'}."
        raise error("unknown-job", message, f"pass --id with one of these: {listed}.")
    return Foreign(found[0].id)


def _with_its_writer(cluster: Cluster, savepoint: str, jobs: list[JobStatus]) -> Foreign:
    """Flink names a savepoint's folder after its job's id, and a checkpoint's is in one that is."""
    for job in (each for each in jobs if f"/savepoint-{each.id[:6]}-" in savepoint or f"/{each.id}/" in savepoint):
        if job.active:
            raise _still_running(job)
        is_last = (cluster.latest_checkpoint(job.id) or "").rpartition("/")[2] == PurePosixPath(savepoint).name
        return Foreign(job.id, savepoint, ran_on=not (is_last and job.state == "FINISHED"))
    return Foreign(savepoint=savepoint)


def _still_running(job: JobStatus) -> OnceqlError:
    message = f"The job {job.name} still runs, and two would write to its tables."
    return error("adopt", message, f"pass --id {job.id} in place of --savepoint.")


def adopt(environment: Environment, launch: Launch, foreign: Foreign, snapshot_id: str) -> Deployment:
    ours = outline(launch.adopt_stock_ids())
    if foreign.flink_id:
        _require_same_plan(launch, ours, outline(launch.cluster.plan_of(foreign.flink_id)))
    if not foreign.savepoint:
        assert foreign.flink_id
        return _take_over(environment, launch, foreign.flink_id, snapshot_id)
    for job in launch.cluster.jobs():  # a savepoint that was moved no longer says whose it is
        if job.active and outline(launch.cluster.plan_of(job.id)) == ours:
            raise _still_running(job)
    try:
        state = launch.state({FOREIGN: foreign.savepoint})
    except FlinkError as failure:
        message = f"{foreign.savepoint} is no savepoint of {launch.job.name} as its file has it: {failure}"
        raise error("adopt", message, _AS_STARTED) from failure
    return launch.submit(snapshot_id, state, mixed_history=foreign.doubts)


def _require_same_plan(launch: Launch, ours: Outline, theirs: Outline) -> None:
    """Stock ids would put state on any operator that stands in the same place. So the two plans must read the same."""
    if ours != theirs:
        steps = ([step for task in sorted(plan.values()) for step in task] for plan in (theirs, ours))
        running, declared = next((pair for pair in zip_longest(*steps) if pair[0] != pair[1]), (None, None))
        how = (
            f"it runs {running}, and the file gives {declared}"
            if running or declared
            else "its operators are chained otherwise"
        )
        raise error("adopt", f"The running job is not provably {launch.job.name}: {how}.", _AS_STARTED)


def _take_over(environment: Environment, launch: Launch, flink_id: str, snapshot_id: str) -> Deployment:
    # If we get no further, this record keeps the next apply from starting the job with no state.
    environment.store.save_deployment(Deployment(launch.flink_id, launch.job.name, snapshot_id, (), stage="upgrading"))
    cluster, state = launch.cluster, None
    if (status := cluster.job(flink_id)) and status.active:
        with environment.progress.step(f"Stopping {flink_id}"):
            state = cluster.savepoint(flink_id, environment.savepoint_folder, stop=True)
    if not (state := state or cluster.latest_checkpoint(flink_id)):
        raise error(
            "adopt",
            f"The job {flink_id} has ended, and left no savepoint.",
            f"pass --rebuild {launch.job.name} to apply.",
        )
    environment.progress.done(f"Job {flink_id} is stopped at {state}")
    return launch.submit(snapshot_id, launch.state({FOREIGN: state}))
