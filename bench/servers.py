"""One KafkaServer, one metastore and one Flink cluster, which onceql and the baselines share."""

import json
import operator
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from bench.figures import Run, timed
from onceql.connectors.hive.server import Metastore
from onceql.connectors.kafka.server import KafkaServer
from onceql.flink.distribution import JAVA, add_opens, flink_jars
from onceql.flink.jvm import Java
from onceql.flink.session import Session, load_connectors
from onceql.jars.cache import JarCache
from onceql.runners.session.cluster import SessionCluster
from onceql.sandbox.servers.flink import Flink

ONCEQL = [sys.executable, "-m", "onceql"]


class Servers:
    def __init__(self, home: Path) -> None:
        self.home, self.jars = home, JarCache.of_user()
        self.connectors = self.jars.classpath(["hadoop", "hive", "kafka", "paimon"])
        self.kafka, self.metastore = KafkaServer(home / "kafka", self.jars), Metastore(home / "metastore", self.jars)
        self.flink = Flink(home / "flink", self.jars, self.connectors)
        self.lake = f"CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = 'file:{home}/lake')"

    @cached_property
    def cluster(self) -> SessionCluster:
        return SessionCluster.at(f"http://{self.flink.address}")

    def job(self, job_id: str, part: str = "") -> dict:
        return httpx.get(f"{self.cluster.address}/jobs/{job_id}{part}", trust_env=False, verify=False).json()

    def eventually(self, question: Callable[[], Any]) -> Any:
        waiting = Retrying(retry=retry_if_result(operator.not_), stop=stop_after_delay(1800), wait=wait_fixed(0.5))
        return waiting(question)

    def topic(self, name: str, more: str = "", message_format: str = "json") -> str:
        self.kafka.create_topics([name])
        return (
            f"WITH ('connector' = 'kafka', 'topic' = '{name}', 'properties.bootstrap.servers' = '{self.kafka.address}', "
            f"'scan.startup.mode' = 'earliest-offset', 'format' = '{message_format}'{more})"
        )

    def project(self, files: dict[str, str]) -> Path:
        """With the environment `bench`."""
        root = self.home / uuid.uuid4().hex[:8]
        root.mkdir()
        settings = f'[env.bench]\nflink = "{self.cluster.address}"\nsavepoints = "file:{self.home}/savepoints"\n'
        for name, text in {"onceql.toml": settings, **files}.items():
            (root / name).write_text(text)
        return root

    def stock(self, statements: list[str], settings: dict[str, str]) -> Java:
        """In a plain TableEnvironment. Returns the last one's result."""
        load_connectors(self.connectors)
        session = Session({}, {**self.cluster.submission_settings([]), **settings})
        session.execute("CREATE CATALOG plain WITH ('type' = 'generic_in_memory')")
        session.execute("USE CATALOG plain")
        return [session.execute(statement) for statement in (self.lake, *statements)][-1]

    def columns_of(self, statements: list[str], query: str) -> str:
        """Those of a table that takes its rows."""
        schema = self.stock([*statements, f"CREATE TEMPORARY VIEW query AS {query}", "DESCRIBE query"], {})
        columns = (row.getField for row in schema.collect())
        return ", ".join(f"`{field(0)}` {str(field(1)).removesuffix(' *ROWTIME*')}" for field in columns)

    def restart_flink(self) -> None:
        self.flink.stop()
        self.flink.start()
        vars(self).pop("cluster", None)  # its port may be another

    def batch(self, *statements: str) -> list[str]:
        return list(map(str, self.stock(list(statements), {"execution.runtime-mode": "batch"}).collect()))

    def bare_flink(self, statements: list[str]) -> Run:
        (file := self.home / "statements.json").write_text(json.dumps(statements))
        return timed([sys.executable, Path(__file__).with_name("bare_flink.py"), file, *self.connectors])

    def sql_client(self, statements: list[str]) -> Run:
        """As `sql-client.sh -f` starts it."""
        host, port = self.flink.address.split(":")
        script = "".join(f"{statement};\n" for statement in statements)
        folder = self.project({"script.sql": script, "config.yaml": f"rest.address: {host}\nrest.port: {port}\n"})
        client = next((flink_jars()[0].parents[1] / "opt").glob("flink-sql-client*.jar"))
        jars = os.pathsep.join(
            map(str, (*flink_jars(), client, *self.connectors, *self.jars.classpath(["sql-client"])))
        )
        command = [JAVA, *add_opens(), "-cp", jars, "org.apache.flink.table.client.SqlClient"]
        run = timed([*command, "-f", "script.sql", "-hist", "history"], cwd=folder, env={"FLINK_CONF_DIR": str(folder)})
        assert "[ERROR]" not in run.output, run.output[-2000:]
        return run


@contextmanager
def started(home: Path) -> Iterator[Servers]:
    servers = Servers(home)
    with ExitStack() as stack:
        needed = (servers.kafka, servers.metastore, servers.flink)
        for server in needed:
            stack.callback(server.stop)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda server: server.start(), needed))
        yield servers
