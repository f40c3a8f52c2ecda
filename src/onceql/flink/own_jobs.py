"""Runs a job of ours, from `java/`, in the same way on any team's cluster."""

from collections.abc import Sequence
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from onceql.flink.jvm import Java, java
from onceql.flink.session import configuration_of
from onceql.flink.settings import RESTART_STRATEGY, RUNTIME_MODE, STATE_BACKEND
from onceql.flink.waiting import TurnedAwayError, Waiter, scheduler_of
from onceql.model.progress import Progress
from onceql.seams.runner import Runner

# For these, a job that names none gets the cluster's. The rest of its configuration never reaches a job.
_SETTINGS = {
    RESTART_STRATEGY: "none",
    STATE_BACKEND: "hashmap",
    "state.backend.changelog.enabled": "false",
    "execution.checkpointing.storage": "jobmanager",
}


# A job that has just ended, such as the one whose state is to be rewritten, gives its slots back a moment later.
@retry(retry=retry_if_exception_type(TurnedAwayError), stop=stop_after_delay(15), wait=wait_fixed(1), reraise=True)
def run_own_job(
    job: Java, name: str, cluster: Runner, jars: Sequence[Path], progress: Progress | None, parallelism: str = "1"
) -> Java:
    """Has `job` define its steps, and returns Flink's result. No job is left on the cluster if this raises.

    It is a stream that ends, which needs no managed memory, unless the cluster's scheduler takes only batch jobs.
    """
    settings = {
        **_SETTINGS,
        RUNTIME_MODE: "batch" if scheduler_of(cluster) == "adaptivebatch" else "streaming",
        "parallelism.default": parallelism,
        **cluster.submission_settings(jars, is_ours=True),
    }
    streams = java("org.apache.flink.streaming.api.environment.StreamExecutionEnvironment")(configuration_of(settings))
    job.define(streams)
    with Waiter(cluster, progress, f"The job `{name}`") as waiter:
        waiter.submit(lambda: streams.executeAsync(name))
        return waiter.result_of(lambda: waiter.job.getJobExecutionResult().get())
