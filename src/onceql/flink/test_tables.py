"""Tables whose rows are lists in this process, and the settings that run a job on them right here."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onceql.flink.compiler import own_jar
from onceql.flink.ddl import create_sql
from onceql.flink.errors import REQUIRE_ON_CONFLICT, flink_errors
from onceql.flink.formats import Format
from onceql.flink.jvm import Java, java, load
from onceql.flink.row_data import RowConverter
from onceql.flink.session import Session, object_identifier
from onceql.flink.settings import STATE_BACKEND
from onceql.flink.tuning.rocksdb import CACHED_ROCKSDB
from onceql.flink.versions import flink_version
from onceql.jars.cache import JarCache
from onceql.model.names import Name
from onceql.model.objects import Column, Options, Table
from onceql.model.rows import Row
from onceql.seams.registry import connector_of

_BEARS_ON_ROWS = re.compile(
    r"table\.(?!catalog-|exec\.(resource|source\.idle)).*|.*(runtime-mode|job-parameters|object-reuse)|onceql\.mends"
)
_WITH_STATE_CACHE = {STATE_BACKEND: CACHED_ROCKSDB, "state.backend.rocksdb.memory.fixed-per-slot": "256 mb"}
_HOSTS = ("rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host")


def in_process(settings: Options, checkpoints: Path | None) -> Options:
    """One row at a time, each followed by its watermark, so that a test comes out the same each time.

    A streaming job needs a folder for checkpoints, by which its scans take turns.
    """
    in_turns = {
        "execution.checkpointing.interval": "10 ms",
        "execution.checkpointing.dir": checkpoints.as_uri() if checkpoints else "",
        "restart-strategy.type": "none",
        "python.fn-execution.bundle.size": "1",  # a Python function would hold the watermarks of a bundle back
        # The branches of a shared scan would race each other.
        "table.optimizer.reuse-sub-plan-enabled": "false",
    }
    return {
        "table.local-time-zone": "UTC",
        **{key: value for key, value in settings.items() if _BEARS_ON_ROWS.fullmatch(key)},
        **(_WITH_STATE_CACHE if checkpoints and settings.get(STATE_BACKEND) == CACHED_ROCKSDB else {}),
        **dict.fromkeys(_HOSTS, "127.0.0.1"),
        "execution.target": "local",
        REQUIRE_ON_CONFLICT: "false",  # `check` has asked that of the real tables
        # Looking for Hadoop before that is loaded would break a class of Flink's for the rest of this process.
        "security.delegation.tokens.enabled": "false",
        "execution.attached": "true",
        "pipeline.auto-watermark-interval": "1 ms",
        **(in_turns if checkpoints else {}),
    }


def load_test_tables(jars: JarCache) -> None:
    load([own_jar("testing", jars)])
    if flink_version().takes_state_cache:
        load([own_jar("state", jars)])


def overwritten_partition(insert: Java) -> Options | None:
    """The PARTITION clause of an INSERT OVERWRITE, which may be empty."""
    return dict(insert.getStaticPartitions()) if insert.isOverwrite() else None


@dataclass(frozen=True)
class Connectors:
    """A table's real source and sink, whose changelog modes its test table takes over, so that both plan alike."""

    source: Java = None
    sink: Java = None

    @property
    def sends(self) -> set[str]:
        """The kinds of change that a scan gives."""
        if self.source is None:
            return {"+I"}
        return {str(kind.shortString()) for kind in self.source.getChangelogMode().getContainedKinds()}


@dataclass(frozen=True)
class Event:
    """A row that a scan sends."""

    row: Row
    moment: int = 0
    partition: int = 0


class TestTable:
    def __init__(self, session: Session, table: Table, names: Sequence[Name], real: Connectors, written: bool) -> None:
        """It hides the table under each of `names`."""
        self.id, self._behind = uuid.uuid4().hex, java("onceql.TestTable")()
        java("onceql.TestTable").ALL.put(self.id, self._behind)
        if real.source is not None:
            self._behind.sends = real.source.getChangelogMode()
        if table.primary_key:  # with none, the rows of one that takes no old ones back could not be told apart
            self._behind.sink = real.sink
        columns = tuple(_without_metadata(column, written) for column in table.columns)
        formats = {key: value for key, value in table.options.items() if key in ("format", "value.format")}
        options = {"connector": "onceql-test", "id": self.id, **formats}  # a mend may go by the format
        self.table = replace(table, columns=columns, options=options, distribution="")
        for name in names:
            session.execute(create_sql(replace(self.table, name=name), temporary=True))
        with session.acting():
            schema = session.catalog_manager.getTableOrError(object_identifier(names[0])).getResolvedSchema()
            self._type = schema.toPhysicalRowDataType()
            self._converter = RowConverter(self._type, session.class_loader)

    def format(self, name: str, options: Options, columns: Sequence[str]) -> Format:
        """For messages that hold these of its columns."""
        names = [column.name for column in self.table.physical_columns]
        return Format(name, options, self._type, [names.index(column) for column in columns])

    def fill(self, events: Sequence[Event], contents: Sequence[Row]) -> None:
        """With what a scan sends, and what a lookup sees."""
        event_class, listed = java("onceql.TestTable").Event, java("java.util.ArrayList")
        with flink_errors():
            rows = zip(events, self._internal([event.row for event in events]), strict=True)
            self._behind.changes = listed([event_class(event.moment, event.partition, row) for event, row in rows])
            self._behind.contents = listed(self._internal(contents))
            self._behind.takeWritten()  # by a run that failed

    def take_written(self) -> list[Row]:
        with flink_errors():
            return [self._converter.external(row) for row in self._behind.takeWritten()]

    def merged(self, rows: Sequence[Row], options: Options) -> list[Row] | None:
        """Return what a real table with these options holds after the rows. None if that is just each key's last."""
        table = replace(self.table, options=options)
        with flink_errors():
            merged = connector_of(table).merged(table, lambda: self._internal(rows), self._type.getLogicalType())
            return None if merged is None else [self._converter.external(row) for row in merged]

    def follow(self, timeline: Java) -> None:
        self._behind.timeline = timeline

    def close(self) -> None:
        java("onceql.TestTable").ALL.remove(self.id)

    def _internal(self, rows: Sequence[Row]) -> list[Java]:
        return [self._converter.internal(row) for row in rows]


def start_timeline(session: Session, test_tables: Sequence[TestTable], span: tuple[int, int] | None) -> None:
    """For the session's next job. With a span of moments, its processing time is the timeline's and not the clock's."""
    timeline = java("onceql.Timeline")(*(span or (0, 0)))
    for test_table in test_tables:
        test_table.follow(timeline)

    def keep_time(graph: Java) -> None:
        clock = java("onceql.TestClock")
        flink_version().api.set_state_backend(graph, java("onceql.TimedBackend")(test_tables[0].id))
        for node in graph.getStreamNodes():
            if not (factory := node.getOperatorFactory()).isStreamSource():
                flink_version().fields.operator_factory.set(node, clock.Factory(factory, test_tables[0].id))

    session.adapt = keep_time if span else lambda _: None


def _without_metadata(column: Column, written: bool) -> Column:
    """A test gives or expects it like any other. A virtual one is never written."""
    if column.virtual and written:
        return Column(column.name, column.type, expression=f"CAST(NULL AS {column.type.removesuffix(' NOT NULL')})")
    return replace(column, metadata=None, virtual=False)
