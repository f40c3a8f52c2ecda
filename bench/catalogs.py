"""`check`, `apply` and `plan` on a warehouse of many tables."""

import json
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Ratio, Run, fact, spread, timed
from bench.servers import ONCEQL, Servers
from onceql import Workspace

_TYPES = ("BIGINT", "STRING", "DECIMAL(12, 2)", "INT", "TIMESTAMP(3)")


class Warehouse:
    """Half its tables are wide Kafka topics, and half are keyed ones. Each job sums a wide one into a keyed one."""

    def __init__(self, servers: Servers, tables: int, jobs: int) -> None:
        database, brokers = f"db_{uuid.uuid4().hex[:8]}", f"'properties.bootstrap.servers' = '{servers.kafka.address}'"
        wide = ", ".join(f"c{n} {_TYPES[n % 5]}" for n in range(15))
        self.names = [f"hive.{database}.t{n}" for n in range(tables)]
        self.catalog = f"CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '{servers.metastore.conf_dir}')"
        self.ddl = [self.catalog, f"CREATE DATABASE hive.{database}"] + [
            f"CREATE TABLE {name} (k BIGINT PRIMARY KEY NOT ENFORCED, total DECIMAL(38, 2), n BIGINT) WITH "
            f"('connector' = 'upsert-kafka', 'topic' = 't{n}', {brokers}, 'key.format' = 'json', 'value.format' = 'json')"
            if n % 2
            else f"CREATE TABLE {name} ({wide}) WITH ('connector' = 'kafka', 'topic' = 't{n}', {brokers}, "
            "'scan.startup.mode' = 'earliest-offset', 'format' = 'json')"
            for n, name in enumerate(self.names)
        ]
        self.jobs = [
            f"INSERT INTO {self.names[2 * n + 1]} SELECT c0, SUM(c2), COUNT(*) FROM {self.names[2 * n]} "
            f"WHERE c3 > {n} GROUP BY c0"
            for n in range(jobs)
        ]
        files = {f"table_{n}.sql": sql for n, sql in enumerate(self.ddl)}
        self.root = servers.project(files | {f"job_{n}.sql": sql for n, sql in enumerate(self.jobs)})

    def onceql(self, *arguments: str) -> Run:
        return timed([*ONCEQL, "-C", self.root, "--env", "bench", "--json", *arguments])

    def edit_a_job(self) -> None:
        (self.root / "job_0.sql").write_text(self.jobs[0].replace("> 0", f"> {time.time_ns() % 10**9}"))


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    tables, jobs = int(1000 * scale), int(200 * scale)
    yield from _checks(servers, repeat, tables, jobs)
    yield from _applies(servers, repeat, tables)


def _checks(servers: Servers, repeat: int, tables: int, jobs: int) -> Iterator[object]:
    cold, unchanged = Ratio(f"`check` of {tables:,} tables and {jobs} jobs, cold", 1 / 1.5), []
    edited, watched = (
        Ratio(f"the same after one edit, {how}", 10, cold.baseline) for how in ("anew", "under `--watch`")
    )
    for _ in range(repeat):
        warehouse = Warehouse(servers, tables, jobs)
        bare = _bare_flink(servers, [*warehouse.ddl, *(f"EXPLAIN {each}" for each in warehouse.jobs)])
        assert bare.output.count("== Optimized Execution Plan") == jobs
        first = warehouse.onceql("check")
        assert json.loads(first.output) == {"findings": [], "tables": tables, "views": 0, "jobs": jobs}
        again = warehouse.onceql("check")
        warehouse.edit_a_job()
        after = warehouse.onceql("check")
        assert first.output == again.output == after.output
        cold.baseline.append(bare.seconds), cold.ours.append(first.seconds)
        edited.ours.append(after.seconds), unchanged.append(again.seconds)
        cold.note, edited.note = f"peak {first.peak_mb} MB; bare {bare.peak_mb} MB", f"peak {after.peak_mb} MB"
    watched.ours += _watched(warehouse, repeat)
    (warehouse.root / "job_0.sql").write_text(warehouse.jobs[0].replace("c3", "nope"))
    assert [each.rule for each in Workspace(warehouse.root, "bench").check().findings] == ["unknown-column"]
    yield from (cold, edited, watched)
    yield fact("`check` with nothing changed", spread(unchanged), f"peak {again.peak_mb} MB")
    helps = [timed([*ONCEQL, "--help"]) for _ in range(repeat)]
    yield fact("`--help`", spread([each.seconds for each in helps]), f"peak {helps[0].peak_mb} MB")


def _watched(warehouse: Warehouse, repeat: int) -> Iterator[float]:
    command = [*ONCEQL, "-C", warehouse.root, "--env", "bench", "check", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as watcher:
        try:
            assert "nothing wrong" in watcher.stdout.readline()
            for turn in range(repeat + 1):
                start = time.monotonic()
                warehouse.edit_a_job()
                assert "nothing wrong" in watcher.stdout.readline()
                yield from [time.monotonic() - start] * bool(turn)  # the first edit starts Flink
        finally:
            watcher.terminate()


def _applies(servers: Servers, repeat: int, tables: int) -> Iterator[object]:
    first, plan = Ratio(f"first `apply` of {tables:,} tables", 1.5), Ratio("`plan` with nothing to do on them", 2)
    for _ in range(repeat):
        theirs, ours = Warehouse(servers, tables, 0), Warehouse(servers, tables, 0)
        first.baseline.append(servers.sql_client(theirs.ddl).seconds)
        applied, planned = ours.onceql("apply", "--yes"), ours.onceql("plan")
        assert json.loads(planned.output)["changes"] == []
        shown = _bare_flink(servers, [ours.catalog, *(f"SHOW CREATE TABLE {name}" for name in ours.names)])
        assert shown.output.count("CREATE TABLE") == tables
        first.ours.append(applied.seconds), plan.ours.append(planned.seconds), plan.baseline.append(shown.seconds)
        first.note, plan.note = f"with its cold check; peak {applied.peak_mb} MB", f"peak {planned.peak_mb} MB"
    yield from (first, plan)


def _bare_flink(servers: Servers, statements: list[str]) -> Run:
    (file := servers.home / "statements.json").write_text(json.dumps(statements))
    return timed([sys.executable, Path(__file__).with_name("bare_flink.py"), file, *servers.connectors])
