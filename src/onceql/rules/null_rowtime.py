"""One row whose event time is NULL fails the job, and fails it again after every restart."""

import re
from collections.abc import Iterator

from onceql.model.findings import Finding
from onceql.model.objects import Table
from onceql.rules.subject import Subject

_PARSES = re.compile(r"\b(TO_TIMESTAMP|TRY_CAST|JSON_VALUE|REGEXP_EXTRACT|SPLIT_INDEX|NULLIF)`?\(", re.IGNORECASE)


def check(subject: Subject) -> Iterator[Finding]:
    for job, use in subject.streamed:
        if use.table.watermark and (why := _why_null(use.table, name := use.table.watermark.column)):
            message = f"The event time `{name}` is NULL {why}. One such row makes a job restart for ever."
            fix = (
                "give it a fallback, as in `COALESCE(…, TIMESTAMP '1970-01-01 00:00:00')`, which makes such a row late."
            )
            yield Finding("null-rowtime", message, fix, subject.place_in(job, use, "WATERMARK"), "warning")


def _why_null(table: Table, name: str) -> str | None:
    """Nearly every rowtime is declared nullable. This is about those that the table itself turns into NULL."""
    column = next(each for each in table.columns if each.name == name)
    expression = column.expression or ""
    if (
        (column.type.endswith("NOT NULL") and expression)
        or column.metadata
        or re.search(r"(?i)COALESCE|IFNULL", expression)
    ):
        return None
    if parser := _PARSES.search(expression):
        return f"whenever {parser[1]} can't read its text"
    lenient = (
        key for key, value in table.options.items() if key.endswith(".ignore-parse-errors") and value.lower() == "true"
    )
    return next((f"in a row that `{key}` lets through" for key in lenient), None)
