"""A query as a job: its topic, its sink, and what that sink holds in the end."""

import uuid
import zlib
from functools import cached_property
from pathlib import Path

from bench.nexmark.events import Events
from bench.nexmark.queries import COLUMNS, QUERIES, VIEWS
from bench.servers import Servers
from bench.throughput import TO_ITS_END
from onceql.flink.compiler import own_jar

SEED = 1
INTO_FILES, WITH_A_LOOKUP, WITH_A_FUNCTION = "q10", "q13", "q14"
_FILES = """
    PARTITIONED BY (dt, hm) WITH ('connector' = 'filesystem', 'path' = 'file:{}', 'format' = 'csv',
    'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 min',
    'sink.partition-commit.policy.kind' = 'success-file', 'partition.time-extractor.timestamp-pattern' = '$dt $hm:00',
    'sink.rolling-policy.rollover-interval' = '1 min', 'sink.rolling-policy.check-interval' = '1 min')
"""
SIDE_INPUT = [
    "CREATE DATABASE IF NOT EXISTS lake.nexmark",
    "CREATE TABLE IF NOT EXISTS lake.nexmark.side_input (id BIGINT PRIMARY KEY NOT ENFORCED, label STRING) WITH ('bucket' = '1', 'lookup.cache' = 'FULL')",
]


def fill_topic(servers: Servers, topic: str, events: int) -> None:
    with (file := servers.home / f"{topic}.json").open("w") as lines:
        lines.writelines(Events(SEED).lines(events))
    quickly = ", 'properties.batch.size' = '500000', 'properties.linger.ms' = '50'"
    servers.batch(
        f"CREATE TABLE lines (line STRING) WITH ('connector' = 'filesystem', 'path' = 'file:{file}', 'format' = 'raw')",
        f"CREATE TABLE topic (line STRING) {servers.topic(topic, quickly, message_format='raw')}",
        "INSERT INTO topic SELECT line FROM lines",
    )
    file.unlink()


def fill_side_input(servers: Servers) -> None:
    servers.batch(
        *SIDE_INPUT,
        "CREATE TABLE ids (id BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '10000', 'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '9999')",
        "INSERT INTO lake.nexmark.side_input SELECT id, CAST(id AS STRING) FROM ids",
    )


class Job:
    """For one run."""

    def __init__(self, servers: Servers, name: str, topic: str) -> None:
        self._servers, self._name, self._topic, self._query = servers, name, topic, QUERIES[name]
        self._output = servers.home / f"output-{uuid.uuid4().hex[:8]}"

    @cached_property
    def statements(self) -> list[str]:
        statements = [f"CREATE TABLE events ({COLUMNS}) {self._servers.topic(self._topic, TO_ITS_END)}", *VIEWS]
        if self._name == WITH_A_LOOKUP:
            statements += SIDE_INPUT
        if self._name == WITH_A_FUNCTION:
            jar = own_jar("nexmark-function", self._servers.jars, folder=Path(__file__).with_name("function"))
            statements.append(f"CREATE TEMPORARY FUNCTION occurrences AS 'nexmark.Occurrences' USING JAR '{jar}'")
        columns = self._servers.columns_of(statements, self._query.sql)
        return [*statements, f"CREATE TABLE sink ({columns}) {self._sink}", f"INSERT INTO sink {self._query.sql}"]

    @property
    def _sink(self) -> str:
        if self._name == INTO_FILES:
            return _FILES.format(self._output)
        key = f", 'key' = '{self._query.key}'" if self._query.key else ""
        return f"WITH ('connector' = 'digest', 'file' = '{self._output}'{key})"

    def result(self) -> tuple[int, int]:
        """The number of rows, and their checksum."""
        if self._name != INTO_FILES:
            rows, checksum = map(int, self._output.read_text().split())
            return rows, checksum
        rows = checksum = 0
        for file in self._output.glob("*/*/part-*"):
            partition, lines = bytes(file.parent.relative_to(self._output)), file.read_bytes().splitlines()
            rows += len(lines)
            checksum += sum(zlib.crc32(partition + line) for line in lines)
        return rows, checksum
