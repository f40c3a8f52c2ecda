"""Iceberg's sink takes every kind of change, also where it then writes wrong rows."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.check.rules.writes import Write, writes_in
from onceql.connectors.iceberg.connector import upserts
from onceql.model.findings import Finding

IS_BY_FILE = True

_UPSERT = "'write.upsert.enabled' = 'true'"


def check(subject: Subject) -> Iterator[Finding]:
    for write in writes_in(subject):
        if write.table.traits.family == "iceberg" and (fault := _fault_of(write)):
            yield Finding("retractions", *fault, write.place)


def _fault_of(write: Write) -> tuple[str, str] | None:
    """Return what goes wrong, and what to do about it."""
    table, is_materialized = write.table, write.node.spec.get("requireUpsertMaterialize")
    if not table.primary_key:
        if write.changes.any:
            message = f"{table.name} has no primary key, so Iceberg would add each update or delete as one more row."
            return message, f"give it the key of the result, and {_UPSERT}."
    elif not upserts(table):
        if is_materialized or not write.has_key_of_result:
            message = f"{table.name} doesn't upsert, so a key that is written again would have two rows."
            return message, f"give it {_UPSERT}."
    elif write.changes.lone_old_rows and not is_materialized:
        message = f"An update can take a row out of this result, and {table.name} would keep it, since it upserts."
        return message, "put /*+ OPTIONS('upsert-enabled' = 'false') */ after the table's name in this INSERT."
    return None
