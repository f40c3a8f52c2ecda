"""A `postgres-cdc` table that the incremental source would not read. The connector's other source loses changes."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.connectors.postgres.options import INCREMENTAL, NOT_INCREMENTAL, reads_a_snapshot
from onceql.model.findings import Finding
from onceql.model.objects import Table
from onceql.seams.connector import STARTUP_MODE

IS_FATAL = True
IS_BY_FILE = True

_SNAPSHOT_MODE = "debezium.snapshot.mode"


def check(subject: Subject) -> Iterator[Finding]:
    findings = (
        Finding("incremental-snapshot", *fault, subject.place_in(job, use))
        for job, use in subject.streamed
        if use.table.connector == "postgres-cdc" and (fault := _fault_of(use.table))
    )
    yield from dict.fromkeys(findings)


def _fault_of(table: Table) -> tuple[str, str] | None:
    if table.options.get(INCREMENTAL, "").lower() == "false":
        return NOT_INCREMENTAL
    if table.options.get(_SNAPSHOT_MODE, "initial").lower() != "initial":
        message = f"onceql reads {table.name.object} with incremental snapshots, which don't go by '{_SNAPSHOT_MODE}'."
        return message, f"remove it, and set '{STARTUP_MODE}' to 'latest-offset' for no snapshot, or to 'snapshot'."
    if reads_a_snapshot(table.options) and not table.primary_key:
        message = f"{table.name.object} has no PRIMARY KEY, by which its snapshot is joined to its changes."
        return message, f"declare the one that it has in PostgreSQL, or set '{STARTUP_MODE}' = 'latest-offset'."
    return None
