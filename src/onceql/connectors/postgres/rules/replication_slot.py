"""Options with which a `postgres-cdc` table would lose changes, or its job could not start."""

import re
from collections.abc import Iterator
from itertools import permutations

from onceql.catalogs.jdbc.postgres import address_of
from onceql.check.rules.subject import Subject
from onceql.connectors.postgres.options import publication_of, publishing_mode, slot_of
from onceql.model.findings import Finding
from onceql.model.jobs import Job, TableUse
from onceql.model.objects import Table


def check(subject: Subject) -> Iterator[Finding]:
    readers = subject.in_each_job(_readers)
    faults = [(job, use, fault) for job, use in readers for fault in _by_itself(use.table)]
    for (job, use), (_, other) in permutations(readers, 2):
        if address_of(use.table.options) == address_of(other.table.options):
            faults += [(job, use, fault) for fault in _beside(use.table, other.table)]
    yield from dict.fromkeys(
        Finding("replication-slot", message, fix, subject.place_in(job, use)) for job, use, (message, fix) in faults
    )


def _readers(file: Subject) -> list[tuple[Job, TableUse]]:
    return [(job, use) for job, use in file.streamed if use.table.connector == "postgres-cdc"]


def _by_itself(table: Table) -> Iterator[tuple[str, str]]:
    slot = slot_of(table.options)
    if not re.fullmatch("[a-z0-9_]{1,59}", slot):  # of 63, which leaves room for a task's number
        yield f"`{slot}` can't be the slot of {table.name.object}.", "use up to 59 small letters, digits and `_`."


def _beside(table: Table, other: Table) -> Iterator[tuple[str, str]]:
    ours, theirs = table.options, other.options
    if re.fullmatch(rf"{re.escape(slot_of(ours))}_\d+", slot_of(theirs)):
        message = f"A task of {table.name.object} would use the slot {slot_of(theirs)} for its snapshot, and drop it."
        yield message, f"give {other.name.object} a slot whose name doesn't just add a number to {slot_of(ours)}."
    publication = publication_of(ours)
    if (
        publishing_mode(ours) == "filtered"
        and publication
        and (publication, ours["database-name"]) == (publication_of(theirs), theirs["database-name"])
        and any(ours[key] != theirs[key] for key in ("schema-name", "table-name"))
    ):
        message = (
            f"{table.name.object} would take the table of {other.name.object} out of the publication {publication}."
        )
        yield message, "give it a 'debezium.publication.name' of its own."
