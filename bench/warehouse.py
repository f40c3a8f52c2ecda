"""A project of many tables."""

import json
import os
import time
import uuid
from dataclasses import replace
from pathlib import Path

import psutil

from bench.figures import Run, timed
from bench.servers import ONCEQL, Servers
from onceql.daemon.client import dismiss_all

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

    def onceql(self, *arguments: str, **variables: str) -> Run:
        command = [*ONCEQL, "-C", self.root, "--env", "bench", "--json", *arguments]
        return timed(command, env=os.environ | {"ONCEQL_RESIDENT": "1"} | variables)

    def check(self, **variables: str) -> Run:
        """The memory of the resident process counts too."""
        run = self.onceql("check", **variables)
        assert json.loads(run.output) == {"findings": [], "tables": len(self.names), "views": 0, "jobs": len(self.jobs)}
        return run if variables else replace(run, peak_mb=run.peak_mb + _resident_peak_mb())

    def cold_check(self) -> Run:
        dismiss_all(self.root)  # the last warehouse's resident would answer with a warm JVM
        return self.check()

    def edit_a_job(self) -> None:
        (self.root / "job_0.sql").write_text(self.jobs[0].replace("> 0", f"> {time.time_ns() % 10**9}"))


def _resident_peak_mb() -> int:
    residents = (
        process
        for process in psutil.process_iter(["cmdline"])
        if "onceql.cli.resident.server" in (process.info["cmdline"] or ())
    )
    status = Path(f"/proc/{max(residents, key=psutil.Process.create_time).pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) >> 10
