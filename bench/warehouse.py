"""Projects of many tables."""

import json
import os
import time
import uuid
from dataclasses import replace
from pathlib import Path

import psutil

from bench.figures import Run, timed
from bench.servers import ONCEQL, Servers
from onceql.daemon.addresses import all_addresses
from onceql.daemon.client import dismiss_all

_TYPES = ("BIGINT", "STRING", "DECIMAL(12, 2)", "INT", "TIMESTAMP(3)")
_WIDE = ", ".join(f"c{n} {_TYPES[n % 5]}" for n in range(15))


class Project:
    """Each table and each job has a file of its own. Job 0 reads the first table."""

    def __init__(self, servers: Servers, ddl: list[str], jobs: list[str], warnings: int = 0) -> None:
        self.ddl, self.jobs, self._warnings = ddl, jobs, warnings
        self._tables = [n for n, sql in enumerate(ddl) if sql.startswith("CREATE TABLE")]
        files = {f"table_{n}.sql": sql for n, sql in enumerate(ddl)}
        self.root = servers.project(files | {f"job_{n}.sql": sql for n, sql in enumerate(jobs)})

    def onceql(self, *arguments: str, **variables: str) -> Run:
        command = [*ONCEQL, "-C", self.root, "--env", "bench", "--json", *arguments]
        return timed(command, env=os.environ | {"ONCEQL_RESIDENT": "1"} | variables, cwd=self.root)

    def check(self, **variables: str) -> Run:
        """The memory of the daemon counts too."""
        run = self.onceql("check", **variables)
        report = json.loads(run.output)
        assert (report["tables"], report["jobs"]) == (len(self._tables), len(self.jobs))
        assert len(report["findings"]) == self._warnings
        return run if variables else replace(run, peak_mb=run.peak_mb + daemon_mb(self.root, "VmHWM"))

    def cold_check(self) -> Run:
        assert not daemons_of(self.root)
        return self.check()

    def edit_a_job(self) -> None:
        (self.root / "job_0.sql").write_text(self.jobs[0].replace("> 0", f"> {time.time_ns() % 10**9}"))

    def edit_a_table(self) -> None:
        edited = self.ddl[self._tables[0]].replace("c14 ", f"c{time.time_ns()} ")
        (self.root / f"table_{self._tables[0]}.sql").write_text(edited)


class Warehouse(Project):
    """Half its tables are wide Kafka topics, and half are keyed ones. Each job sums a wide one into a keyed one."""

    def __init__(self, servers: Servers, tables: int, jobs: int) -> None:
        database, brokers = f"db_{uuid.uuid4().hex[:8]}", f"'properties.bootstrap.servers' = '{servers.kafka.address}'"
        self.names = [f"hive.{database}.t{n}" for n in range(tables)]
        self.catalog = f"CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '{servers.metastore.conf_dir}')"
        ddl = [self.catalog, f"CREATE DATABASE hive.{database}"] + [
            f"CREATE TABLE {name} (k BIGINT PRIMARY KEY NOT ENFORCED, total DECIMAL(38, 2), n BIGINT) WITH "
            f"('connector' = 'upsert-kafka', 'topic' = 't{n}', {brokers}, 'key.format' = 'json', 'value.format' = 'json')"
            if n % 2
            else f"CREATE TABLE {name} ({_WIDE}) WITH ('connector' = 'kafka', 'topic' = 't{n}', {brokers}, "
            "'scan.startup.mode' = 'earliest-offset', 'format' = 'json')"
            for n, name in enumerate(self.names)
        ]
        inserts = [
            f"INSERT INTO {self.names[2 * n + 1]} SELECT c0, SUM(c2), COUNT(*) FROM {self.names[2 * n]} "
            f"WHERE c3 > {n} GROUP BY c0"
            for n in range(jobs)
        ]
        super().__init__(servers, ddl, inserts)


class Generated(Project):
    """Its tables are `datagen`'s, in no metastore. Each job joins two, and counts distinct values into a `blackhole`."""

    def __init__(self, servers: Servers, tables: int, jobs: int) -> None:
        ddl = [
            f"CREATE TABLE t{n} (k BIGINT, total DECIMAL(38, 2), n BIGINT) WITH ('connector' = 'blackhole')"
            if n % 5 == 4
            else f"CREATE TABLE t{n} ({_WIDE}) WITH ('connector' = 'datagen')"
            for n in range(tables)
        ]
        inserts = [
            f"INSERT INTO t{5 * n + 4} SELECT a.c0, SUM(a.c2), COUNT(DISTINCT b.c1) "
            f"FROM t{5 * n} a JOIN t{5 * n + 1} b ON a.c0 = b.c0 WHERE a.c3 > {n} GROUP BY a.c0"
            for n in range(jobs)
        ]
        super().__init__(servers, ddl, inserts, warnings=2 * jobs)  # the join's state and the aggregate's never expire


def daemons_of(root: Path) -> list[psutil.Process]:
    locks = {str(address.lock) for address in all_addresses(root.resolve())}
    return [process for process in psutil.process_iter(["cmdline"]) if locks & set(process.info["cmdline"] or ())]


def daemon_mb(root: Path, measure: str = "VmRSS") -> int:
    [daemon] = daemons_of(root)
    return int(Path(f"/proc/{daemon.pid}/status").read_text().partition(f"{measure}:")[2].split()[0]) >> 10


def end_daemons(root: Path) -> None:
    """And wait, so that none takes time from what is measured next."""
    daemons = daemons_of(root)
    dismiss_all(root.resolve())
    psutil.wait_procs(daemons, timeout=60)
