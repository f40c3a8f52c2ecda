"""The rows that an INSERT OVERWRITE leaves alone, as each connector has it."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any

from onceql.model.findings import error
from onceql.model.objects import Options, Table
from onceql.model.rows import Row
from onceql.model.types import parse_type
from onceql.testing.values import plain


def left_by_overwrite(
    table: Table, static: Options, before: Sequence[Row], written: Sequence[Row], zone: tzinfo
) -> list[Row]:
    """`static` is the statement's PARTITION clause."""
    names, keys = [column.name for column in table.physical_columns], table.partition_keys
    if table.connector in ("", "paimon"):
        by_clause = not keys or table.options.get("dynamic-partition-overwrite", "true").lower() == "false"
    else:  # Hive and files empty a partition that gets no rows only if it is named in full
        by_clause = len(static) == len(keys)

    def partition(row: Row, columns: Sequence[str]) -> str:
        return repr([row.values[names.index(column)] for column in columns])

    if by_clause:
        named = repr(_typed(table, static, zone))
        return [row for row in before if partition(row, list(static)) != named]
    filled = {partition(row, keys) for row in written}
    return [row for row in before if partition(row, keys) not in filled]


def _typed(table: Table, static: Mapping[str, str], zone: tzinfo) -> list[Any]:
    types = {column.name: parse_type(column.type) for column in table.columns}
    try:
        return [plain(value, types[name], zone) for name, value in static.items()]
    except ValueError as why:
        raise error("test", f"A value in the PARTITION of {table.name.object} can't be read.", f"{why}.") from None
