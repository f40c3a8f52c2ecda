"""A stream from an Iceberg table gets only appended rows, and starts only where its strategy says."""

from collections.abc import Iterator

from onceql.catalogs.iceberg.sessions import STREAMING
from onceql.check.rules.subject import Subject
from onceql.connectors.iceberg.streams import OF_ALL_TABLES, STRATEGY, fault_in, is_streamed, refused_operations
from onceql.model.findings import Finding
from onceql.model.jobs import Job
from onceql.model.objects import Table

IS_BY_FILE = True

_RULE = "skipped-changes"
_STARTS = {
    "start-snapshot-id": "INCREMENTAL_FROM_SNAPSHOT_ID",
    "start-snapshot-timestamp": "INCREMENTAL_FROM_SNAPSHOT_TIMESTAMP",
}


def check(subject: Subject) -> Iterator[Finding]:
    for key, setting in subject.settings:
        if key in (OF_ALL_TABLES + STREAMING, OF_ALL_TABLES + STRATEGY):
            message = f"With {key}, a plan can't tell which rows a job reads from an Iceberg table."
            fix = f"give '{key.removeprefix(OF_ALL_TABLES)}' to the table, in an OPTIONS hint."
            yield Finding(_RULE, message, fix, setting.place)
    for job, use in subject.streamed:
        if is_streamed(use.table):
            place = next(iter(subject.inserts_of(job).values()))
            yield from (Finding(_RULE, *fault, place) for fault in _faults_of(use.table, job))


def _faults_of(table: Table, job: Job) -> Iterator[tuple[str, str]]:
    if table.primary_key and "overwrite" in refused_operations(job.settings):
        message = f"{table.name} has a primary key, and a stream from Iceberg gets no commit that updates or deletes."
        yield message, "read the changes from where they come, or read the table once, with no 'streaming'."
    for key in (key for key in _STARTS if key in table.options and STRATEGY not in table.options):
        yield f"A stream from {table.name} ignores '{key}' by itself.", f"add '{STRATEGY}' = '{_STARTS[key]}'."
    if fault := fault_in(job.settings):
        yield fault
