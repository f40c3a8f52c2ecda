"""The rows of a query."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import jpype

from onceql.flink.errors import flink_errors
from onceql.flink.jvm import Java, java
from onceql.flink.session import Session
from onceql.flink.values import reader
from onceql.model.rows import Result, Row


def run(session: Session, operations: list[Java]) -> Result:
    """Run one parsed statement, or several INSERTs as one job. Nothing has surely happened until its rows are read."""
    with session.acting():
        together = java("java.util.ArrayList")(operations) if len(operations) > 1 else operations[0]
        result = session.env.executeInternal(together)
        columns = result.getResolvedSchema().getColumns()
        zone = session.env.getConfig().getLocalTimeZone()
    readers = {str(column.getName()): reader(column.getDataType().getLogicalType(), zone) for column in columns}
    return Result(tuple(readers), _rows(result, list(readers.values())))


def _rows(result: Java, readers: list[Callable[[Java], Any]]) -> Iterator[Row]:
    done = False
    try:
        with flink_errors():
            for row in result.collect():
                yield Row(
                    str(row.getKind().shortString()), tuple(read(row.getField(i)) for i, read in enumerate(readers))
                )
        done = True
    finally:
        if not done and (job := result.getJobClient().orElse(None)):
            java("java.lang.Thread").interrupted()  # Ctrl-C leaves the flag up, and it would end the wait below
            with suppress(jpype.JException):  # it may have failed by itself
                job.cancel().get()
