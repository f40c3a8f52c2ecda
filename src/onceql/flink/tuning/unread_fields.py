"""The columns of a scan, and the fields of its ROW columns, that a job never looks at."""

import json
import re
from collections.abc import Iterator

from onceql.flink.tuning.common import PASSING
from onceql.model.jobs import Json, TableUse
from onceql.model.plan_graph import PlanGraph, PlanNode
from onceql.model.types import parse_type

# The position of a column, and the name of one field of it. With no name it is the whole column.
_Read = tuple[int, str | None]


def unread_columns(use: TableUse, graph: PlanGraph) -> set[int]:
    """Such a scan's row starts with all the table's physical columns, in their order."""
    read: set[int] = set()
    waiting = [graph[use.node]]
    while waiting:
        node = waiting.pop()
        if node.kind not in ("table-source-scan", "calc", *PASSING):
            return set()
        read.update(map(int, re.findall(r'"inputIndex": (\d+)', json.dumps(node.spec))))
        read.add(node.spec.get("rowtimeFieldIndex", -1))
        if node.kind != "calc":
            waiting += graph.readers_of(node)
    nullable = (
        index for index, column in enumerate(use.table.physical_columns) if not column.type.endswith("NOT NULL")
    )
    return set(nullable) - read


def unread_nested_fields(use: TableUse, graph: PlanGraph) -> set[tuple[int, int]]:
    """Each as the position of its column, and its own in that."""
    scan, types = graph[use.node], [parse_type(column.type) for column in use.table.physical_columns]
    read = {*_named_in(scan.spec), *_read_after(scan, graph, len(types))}
    return {
        (column, position)
        for column, row in enumerate(types)
        if row.root == "ROW" and (column, None) not in read
        for position, (name, field) in enumerate(row.fields)
        if field.nullable and (column, name) not in read
    }


def _read_after(node: PlanNode, graph: PlanGraph, width: int) -> Iterator[_Read]:
    """What is read of the first `width` columns of its rows. A step that may store or send a row reads all of it."""
    for reader in graph.readers_of(node):
        if reader.kind in PASSING:
            yield from _named_in(reader.spec)
            yield from _read_after(reader, graph, width)
        elif reader.kind == "calc":
            yield from _read_by_projection(reader, graph)
        else:
            yield from ((column, None) for column in range(width))


def _read_by_projection(calc: PlanNode, graph: PlanGraph) -> Iterator[_Read]:
    """Of a column that it merely hands on, what later steps read."""
    projection = calc.spec["projection"]
    later = set(_read_after(calc, graph, len(projection)))
    yield from _named_in(calc.spec.get("condition"))
    for position, expression in enumerate(projection):
        if expression["kind"] == "INPUT_REF":
            yield from ((expression["inputIndex"], name) for column, name in later if column == position)
        else:
            yield from _named_in(expression)


def _named_in(part: Json | list[Json] | None) -> Iterator[_Read]:
    if isinstance(part, list):
        for inner in part:
            yield from _named_in(inner)
    elif isinstance(part, dict):
        if part.get("kind") == "FIELD_ACCESS" and part["expr"]["kind"] == "INPUT_REF":
            yield part["expr"]["inputIndex"], part["name"]
        elif "inputIndex" in part:
            yield part["inputIndex"], None
        else:
            yield from _named_in(list(part.values()))
