"""Small jobs that look at a cluster's file systems. Their code is in `java/cluster/`."""

from collections.abc import Sequence
from pathlib import Path

from onceql.flink.cluster import Cluster
from onceql.flink.compiler import own_jar
from onceql.flink.errors import flink_errors
from onceql.flink.jvm import java, load
from onceql.jars.cache import JarCache
from onceql.model.findings import error

_SECONDS = 120


def cluster_jar(jars: JarCache) -> Path:
    load([jar := own_jar("cluster", jars)])
    return jar


def find_checkpoint(cluster: Cluster, jars: JarCache, folders: Sequence[str]) -> str | None:
    """The latest checkpoint or savepoint in these folders, which are those of one job."""
    found = [each.split(" ", 1) for each in _run("FindCheckpoints", "looking for checkpoints", cluster, jars, folders)]
    return max(found, key=lambda pair: int(pair[0]))[1] if found else None


def try_folders(cluster: Cluster, jars: JarCache, folders: Sequence[str]) -> None:
    _run("TryFolder", "trying the savepoint folder", cluster, jars, folders)


def _run(errand: str, doing: str, cluster: Cluster, jars: JarCache, folders: Sequence[str]) -> list[str]:
    settings = {**cluster.submission_settings([cluster_jar(jars)]), "restart-strategy.type": "none"}
    with flink_errors():
        configuration = java("org.apache.flink.configuration.Configuration").fromMap(settings)
        job = java(f"onceql.Errand${errand}")().submit(configuration, f"onceql ({doing})", list(folders))
        try:
            outcome = job.getJobExecutionResult().get(_SECONDS, java("java.util.concurrent.TimeUnit").SECONDS)
        except java("java.util.concurrent.TimeoutException"):
            job.cancel()
            message = f"A small job of ours, for {doing}, did not end on {cluster.address} in {_SECONDS} s."
            raise error("service", message, "see that the cluster has a free slot.") from None
        return [str(each) for each in outcome.getAccumulatorResult(java("onceql.Errand").ANSWERS) or ()]
