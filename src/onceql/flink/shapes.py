"""A query as the planner has resolved it, in which a column is a position."""

from onceql.flink.errors import flink_errors
from onceql.flink.jvm import Java


def shape_of(operation: Java) -> str:
    """The logical tree of a parsed query or of what a statement writes. It is empty for a statement with none."""
    with flink_errors():
        query = operation.getChild() if hasattr(operation, "getChild") else operation
        return str(query.getCalciteTree().explain()) if hasattr(query, "getCalciteTree") else ""
