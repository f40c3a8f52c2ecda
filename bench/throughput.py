"""Kafka JSON to Paimon: each job as onceql tunes it, and as stock Flink runs it."""

import uuid
from collections.abc import Iterator
from statistics import geometric_mean

from bench.events import NARROW, WIDE, filled, require_equal
from bench.figures import Ratio, row
from bench.servers import Servers
from onceql import Workspace

SUMS = (
    "k BIGINT, total DECIMAL(38, 2), n BIGINT",
    "k",
    "SELECT customer, SUM(amount), COUNT(*) FROM orders GROUP BY customer",
)
# The topic, the state backend, the sink's columns and key, and the query.
JOBS = {
    "aggregate, 6 columns, heap": ("narrow", "hashmap", *SUMS),
    "aggregate, 6 columns, RocksDB": ("narrow", "rocksdb", *SUMS),
    "aggregate, 30 columns, heap": ("wide", "hashmap", *SUMS),
    "aggregate, 30 columns, RocksDB": ("wide", "rocksdb", *SUMS),
    "window aggregate": (
        *("narrow", "hashmap", "w TIMESTAMP(3), k BIGINT, total DECIMAL(38, 2)", "w, k"),
        "SELECT window_start, product, SUM(amount) FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) "
        "GROUP BY window_start, window_end, product",
    ),
    "COUNT DISTINCT": (
        *("narrow", "hashmap", "k BIGINT, n BIGINT", "k"),
        "SELECT product, COUNT(DISTINCT MOD(customer, 97)) FROM orders GROUP BY product",
    ),
    "deduplication": (
        *("narrow", "hashmap", "k BIGINT, id BIGINT, status STRING", "k"),
        "SELECT customer, id, status FROM (SELECT customer, id, status, "
        "ROW_NUMBER() OVER (PARTITION BY customer ORDER BY now_ DESC) AS r FROM orders) WHERE r = 1",
    ),
    "top-N": (
        *("narrow", "hashmap", "k BIGINT, r BIGINT, id BIGINT, amount DECIMAL(10, 2)", "k, r"),
        "SELECT product, r, id, amount FROM (SELECT product, id, amount, "
        "ROW_NUMBER() OVER (PARTITION BY product ORDER BY amount DESC, id) AS r FROM orders) WHERE r <= 3",
    ),
    "join": (
        *("joined", "hashmap", "id BIGINT, amount DECIMAL(10, 2), status STRING", "id"),
        "SELECT o.id, o.amount, p.status FROM orders o JOIN products p ON o.product = p.id",
    ),
}
# Enough that the JIT's warm-up doesn't decide. The join keeps each record on the heap.
RECORDS = {"narrow": 5_000_000, "wide": 1_500_000, "joined": 1_000_000}
TO_ITS_END = ", 'scan.bounded.mode' = 'latest-offset'"


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    records = {topic: int(count * scale) for topic, count in RECORDS.items()}
    for topic, count in records.items():
        filled(servers, topic, WIDE if topic == "wide" else NARROW, count, keys=10_000)
    filled(servers, "products", NARROW, 1000, keys=1)
    ratios = []
    for name, (topic, backend, columns, key, query) in JOBS.items():
        timed = ", WATERMARK FOR ts AS ts - INTERVAL '1' SECOND" if "TUMBLE" in query else ""
        if "now_" in query:
            timed += ", now_ AS PROCTIME()"
        sources = [
            f"CREATE TABLE orders ({', '.join(WIDE if topic == 'wide' else NARROW)}{timed}) {servers.topic(topic, TO_ITS_END)}",
            f"CREATE TABLE products ({', '.join(NARROW)}) {servers.topic('products', TO_ITS_END)}",
        ]
        settings = {"state.backend.type": backend, "execution.checkpointing.interval": "30 s"}
        ratios.append(ratio := Ratio(f"throughput: {name}", 0.95, note=f"{records[topic]:,} records"))
        for turn in range(repeat):
            theirs, ours = (job_of(sources, columns, key, query) for _ in range(2))
            sides = [(ratio.baseline, seconds_on_stock_flink, theirs), (ratio.ours, seconds_with_onceql, ours)]
            for timings, run, (_, statements) in sides[:: 1 if turn % 2 else -1]:  # onceql pays for the warm-up
                timings.append(run(servers, statements, settings))
        require_equal(servers, theirs[0], ours[0])
        yield ratio
    yield row("throughput: geometric mean", "", "", geometric_mean(measured.times_faster for measured in ratios), 2)


def job_of(sources: list[str], columns: str, key: str, query: str) -> tuple[str, list[str]]:
    """A sink of its own, and the statements."""
    database = f"lake.db_{uuid.uuid4().hex[:8]}"
    sink = f"CREATE TABLE {database}.t ({columns}, PRIMARY KEY ({key}) NOT ENFORCED) WITH ('bucket' = '1')"
    return f"{database}.t", [*sources, f"CREATE DATABASE {database}", sink, f"INSERT INTO {database}.t {query}"]


def script_of(servers: Servers, statements: list[str], settings: dict[str, str]) -> list[str]:
    return [*(f"SET '{key}' = '{value}'" for key, value in settings.items()), servers.lake, *statements]


def seconds_on_stock_flink(servers: Servers, statements: list[str], settings: dict[str, str]) -> float:
    result = servers.stock(statements, {**settings, "execution.checkpointing.dir": f"file:{servers.home}/stock"})
    result.await_()
    return _seconds_running(servers, str(result.getJobClient().get().getJobID()))


def seconds_with_onceql(servers: Servers, statements: list[str], settings: dict[str, str]) -> float:
    file = f"job_{uuid.uuid4().hex[:8]}.sql"  # the cluster remembers a name, and that another project started it
    workspace = Workspace(servers.project({file: ";\n".join(script_of(servers, statements, settings))}), "bench")
    workspace.apply()
    [(job, _)] = workspace.status().jobs
    return _seconds_running(servers, job.id)


def _seconds_running(servers: Servers, job_id: str) -> float:
    job = servers.eventually(lambda: (found := servers.job(job_id))["end-time"] > 0 and found)
    assert job["state"] == "FINISHED", job["state"]
    return (job["end-time"] - job["timestamps"]["RUNNING"]) / 1000
