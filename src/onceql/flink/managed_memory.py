"""Refuses a job that needs managed memory on a cluster that has none. Flink's own error would not name it."""

import re
from collections.abc import Callable

from onceql.flink.jvm import Java
from onceql.model.findings import error
from onceql.seams.runner import Runner

MANAGED_SIZE = "taskmanager.memory.managed.size"


def asks_for_none(setting: Callable[..., str | None]) -> bool:
    """Whether a cluster's configuration does, which `setting` reads."""
    return bool(re.fullmatch(r"[0.]+\s*[a-zA-Z]*", setting(MANAGED_SIZE, "taskmanager.memory.managed.fraction") or ""))


def require_managed_memory(cluster: Runner, stream_graph: Java) -> None:
    """Batch sorts, hash tables and joins live in it, and so do the buffers of window aggregates."""
    nodes = (node for node in stream_graph.getStreamNodes() if node.getManagedMemoryOperatorScopeUseCaseWeights())
    needy = sorted({re.split(r"\W", node.getOperatorName())[0] for node in nodes})
    if needy and cluster.has_no_managed_memory():
        message = (
            f"The cluster at {cluster.address} has no managed memory, and Flink needs some for {', '.join(needy)}."
        )
        fix = f"set {MANAGED_SIZE} above 0 on its TaskManagers, to 128m for example."
        raise error("managed-memory", message, fix)
