"""Keeps a state store from starting a job that another one started, as a second clone with a store of its own would.

Beside the savepoints is a file for each job, signed by the store that last started it.
"""

from collections import defaultdict
from collections.abc import Collection

from onceql.environment.environment import Environment
from onceql.flink.errors import FlinkError
from onceql.flink.probes import Probes
from onceql.flink.settings import CHECKPOINT_FOLDER
from onceql.model.findings import Finding, OnceqlError, error
from onceql.model.jobs import Job
from onceql.model.plan import JobChange, Plan, is_allowed
from onceql.plan.state.expressions import digest
from onceql.seams.runner import Runner


def claim_jobs(environment: Environment, plan: Plan, allowed: Collection[str]) -> None:
    """It takes a job on the cluster, so only `apply` does it. That job also tries the savepoint folder."""
    starting: dict[Runner, list[JobChange]] = defaultdict(list)
    for change in (change for change in plan.jobs if change.starts and not environment.target.redirects):
        starting[environment.placement.cluster(change.name)].append(change)
    for cluster, changes in starting.items():
        if (probes := Probes(environment.jars, cluster)).can_run:
            jobs = {_claim_file(environment, change.job): change.job for change in changes if change.job}
            checkpoints = {environment.target.job_settings(job.settings)[CHECKPOINT_FOLDER] for job in jobs.values()}
            folders = sorted({environment.savepoint_folder, *checkpoints})
            takers = {
                change.name for change in changes if change.adopts or is_allowed("mixed-history", change.name, allowed)
            }
            taken_over = {file for file, job in jobs.items() if job.name in takers}
            try:
                with environment.progress.step("Trying the savepoint folder"):
                    cluster.try_out()
                    theirs = probes.claim(
                        folders, environment.tenancy().signature, jobs.keys() - taken_over, taken_over
                    )
            except FlinkError as failure:
                message = f"The cluster at {cluster.address} can't write to {' and '.join(folders)}: {failure}"
                raise error(
                    "preflight", message, "set `savepoints` to a folder that all its machines can write."
                ) from failure
            if theirs:
                raise OnceqlError(*(_started_elsewhere(jobs[file]) for file in theirs))


def _claim_file(environment: Environment, job: Job) -> str:
    """Projects and environments may share the folder, and the names of their jobs."""
    sinks = sorted(str(use.table.name) for use in job.sinks)
    name = digest(environment.settings.name, environment.name, job.name, sinks)
    return f"{environment.savepoint_folder}/onceql-jobs/{name}"


def _started_elsewhere(job: Job) -> Finding:
    message = (
        f"The change to {job.name} has the hazard mixed-history: it was last started from another state store, which "
        f"alone knows where it stopped. {job.sink_names} may get again the rows that it wrote then."
    )
    fix = f"share that store by `state` in onceql.toml. To go ahead without it, pass --allow mixed-history:{job.name}."
    return Finding("hazard", message, fix)
