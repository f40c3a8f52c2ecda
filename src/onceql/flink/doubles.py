"""Tables whose rows are lists in this process, and the settings that run a job on them right here."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onceql.flink.compiler import own_jar
from onceql.flink.ddl import create_sql
from onceql.flink.errors import flink_errors
from onceql.flink.jvm import Java, java, load
from onceql.flink.session import Session, object_identifier
from onceql.flink.values import reader, to_flink
from onceql.jars.cache import JarCache
from onceql.model.names import Name
from onceql.model.objects import Column, Options, Table
from onceql.model.rows import Row

_BEARS_ON_ROWS = re.compile(
    r"table\.(?!catalog-|exec\.(mini-batch|resource|source\.idle)).*|.*(runtime-mode|job-parameters)"
)
_HOSTS = ("rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host")
_KINDS = {"+I": "INSERT", "-U": "UPDATE_BEFORE", "+U": "UPDATE_AFTER", "-D": "DELETE"}


def in_process(settings: Options, checkpoints: Path | None) -> Options:
    """One row at a time, each followed by its watermark, so that a test comes out the same each time.

    A streaming job needs a folder for checkpoints, by which its scans take turns.
    """
    in_turns = {
        "execution.checkpointing.interval": "10 ms",
        "execution.checkpointing.dir": checkpoints.as_uri() if checkpoints else "",
        "restart-strategy.type": "none",
        # The branches of a shared scan would race each other.
        "table.optimizer.reuse-sub-plan-enabled": "false",
    }
    return {
        "table.local-time-zone": "UTC",
        **{key: value for key, value in settings.items() if _BEARS_ON_ROWS.fullmatch(key)},
        **dict.fromkeys(_HOSTS, "127.0.0.1"),
        "execution.target": "local",
        "execution.attached": "true",
        "pipeline.auto-watermark-interval": "1 ms",
        **(in_turns if checkpoints else {}),
    }


def load_doubles(jars: JarCache) -> None:
    load([own_jar("doubles", jars)])


def overwritten_partition(insert: Java) -> Options | None:
    """The PARTITION clause of an INSERT OVERWRITE, which may be empty."""
    return dict(insert.getStaticPartitions()) if insert.isOverwrite() else None


class Double:
    def __init__(self, session: Session, table: Table, names: Sequence[Name], updates: bool, written: bool) -> None:
        """It hides the table under each of `names`."""
        self._id, self._lists = uuid.uuid4().hex, java("onceql.TableDouble")
        options = {"connector": "onceql-double", "id": self._id, "updates": str(updates)}
        columns = tuple(_without_metadata(column, written) for column in table.columns)
        self.table = replace(table, columns=columns, options=options, distribution="")
        for name in names:
            session.execute(create_sql(replace(self.table, name=name), temporary=True))
        with session.acting():
            schema = session.catalog_manager.getTableOrError(object_identifier(names[0])).getResolvedSchema()
            self._type = schema.toPhysicalRowDataType()
            converters = java("org.apache.flink.table.data.conversion.DataStructureConverters")
            self._converter = converters.getConverter(self._type)
            self._converter.open(session.class_loader)
        self.fill((), ())

    def fill(self, changes: Sequence[Row], contents: Sequence[Row]) -> None:
        with flink_errors():
            self._lists.CHANGES.put(self._id, self._internal(changes))
            self._lists.CONTENTS.put(self._id, self._internal(contents))
            self._lists.WRITTEN.put(self._id, java("java.util.Vector")())

    def written(self) -> list[Row]:
        """Since it was last filled."""
        read = reader(self._type.getLogicalType())
        with flink_errors():
            rows = [self._converter.toExternal(each) for each in self._lists.WRITTEN.get(self._id)]
            return [Row(str(row.getKind().shortString()), tuple(read(row).values())) for row in rows]

    def close(self) -> None:
        for lists in (self._lists.CHANGES, self._lists.CONTENTS, self._lists.WRITTEN):
            lists.remove(self._id)

    def _internal(self, rows: Sequence[Row]) -> Java:
        row_type, converted = self._type.getLogicalType(), java("java.util.ArrayList")()
        copier = java("org.apache.flink.table.runtime.typeutils.RowDataSerializer")(row_type)
        for row in rows:
            external = to_flink(dict(enumerate(row.values)), row_type)
            external.setKind(java("org.apache.flink.types.RowKind").valueOf(_KINDS[row.change]))
            converted.add(copier.copy(self._converter.toInternal(external)))  # the converter reuses its arrays
        return converted


def _without_metadata(column: Column, written: bool) -> Column:
    """A test gives or expects it like any other. A virtual one is never written."""
    if column.virtual and written:
        return Column(column.name, column.type, expression=f"CAST(NULL AS {column.type.removesuffix(' NOT NULL')})")
    return replace(column, metadata=None, virtual=False)
