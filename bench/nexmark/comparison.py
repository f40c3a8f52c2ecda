"""Runs each query on the three sides, and compares their times and their results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

from bench.figures import Ratio, row
from bench.nexmark.jobs import Job, fill_side_input, fill_topic
from bench.nexmark.queries import QUERIES
from bench.servers import Servers
from bench.throughput import seconds_on_stock_flink, seconds_with_onceql
from onceql.flink.compiler import own_jar
from onceql.flink.session import load_connectors

# By topic. A query with little state needs more, or the start of its job would decide its ratio.
EVENTS = {"warm-up": 100_000, "short": 1_500_000, "long": 4_000_000}
LIGHT = {"q0", "q1", "q2", "q3", "q8", "q12", "q13", "q14", "q21", "q22"}
BY_THE_CLOCK = "q12"  # its rows depend on when it runs

# Nexmark's cluster has these, so every side does. The sandbox's 32 slots would leave RocksDB 128 MB in each.
SHARED = {
    "state.backend.type": "rocksdb",
    "execution.checkpointing.incremental": "true",
    "execution.checkpointing.interval": "3 min",
    "execution.checkpointing.checkpoints-after-tasks-finish.enabled": "false",
    "state.backend.rocksdb.memory.fixed-per-slot": "2 gb",
    "table.local-time-zone": "UTC",
}
RECOMMENDED = {
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2 s",
    "table.exec.mini-batch.size": "50000",
    "table.optimizer.distinct-agg.split.enabled": "true",
}
DEFAULTS, NEXMARKS, ONCEQL = SIDES = ("Flink's defaults", "Nexmark's settings", "onceql")
TARGETS = {DEFAULTS: 2, NEXMARKS: 1.3}


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    ratios: dict[str, list[Ratio]] = {side: [] for side in TARGETS}
    with _whole_heap(servers):
        fill_side_input(servers)
        for topic, events in EVENTS.items():
            fill_topic(servers, topic, events if topic == "warm-up" else int(events * scale))
        for turn, name in enumerate(QUERIES):
            timed(servers, Job(servers, name, "warm-up"), SIDES[turn % len(SIDES)])
        for turn, name in enumerate(QUERIES):
            seconds, rows = _compared(servers, name, range(turn, turn + repeat))
            for side in TARGETS:
                work = f"nexmark {name}, {QUERIES[name].title}: against {side}"
                ratios[side].append(ratio := Ratio(work, 0.95, seconds[side], seconds[ONCEQL], rows))
                yield ratio
    for side, target in TARGETS.items():
        mean = geometric_mean(ratio.times_faster for ratio in ratios[side])
        yield row(f"nexmark: geometric mean against {side}", "", "", mean, target)


def _compared(servers: Servers, name: str, turns: range) -> tuple[dict[str, list[float]], str]:
    """Each side's seconds, and a note on the results. The sides take turns at going first."""
    seconds: dict[str, list[float]] = {side: [] for side in SIDES}
    results = []
    for first in (turn % len(SIDES) for turn in turns):
        for side in SIDES[first:] + SIDES[:first]:
            seconds[side].append(timed(servers, job := Job(servers, name, "long" if name in LIGHT else "short"), side))
            results.append((side, job.result()))
    if name == BY_THE_CLOCK:
        return seconds, "not compared"
    [(rows, _), *others] = {result for _, result in results}
    assert not others, f"{name} gives {results}"
    assert rows, f"{name} gives no row"
    return seconds, f"{rows:,} equal rows"


def timed(servers: Servers, job: Job, side: str) -> float:
    if side == ONCEQL:
        return seconds_with_onceql(servers, job.statements, SHARED)
    load_connectors([sink := own_jar("digest", servers.jars, folder=Path(__file__).with_name("digest") / "java")])
    settings = SHARED | {"pipeline.jars": sink.as_uri()} | (RECOMMENDED if side == NEXMARKS else {})
    return seconds_on_stock_flink(servers, job.statements, settings)


@contextmanager
def _whole_heap(servers: Servers) -> Iterator[None]:
    """The sandbox's TaskManager begins with a tiny heap, which would cost the side with the most garbage the most."""
    options = os.environ.get("ONCEQL_TASKMANAGER_OPTIONS", "")
    with patch.dict(os.environ, ONCEQL_TASKMANAGER_OPTIONS=f"-Xms2g {options}"):
        servers.restart_flink()
    yield
    servers.restart_flink()
