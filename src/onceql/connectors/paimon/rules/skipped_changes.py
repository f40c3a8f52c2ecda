"""Paimon 1.2 starts a stream from some tables with their compacted rows, and never comes back for the others."""

from collections.abc import Iterator

from onceql.catalogs.paimon.release import is_paimon_1_2
from onceql.check.rules.subject import Subject
from onceql.model.findings import Finding
from onceql.model.objects import Table

IS_BY_FILE = True

_NEWER = 'set flink_version = "1.19" or later, which has Paimon 1.3'


def check(subject: Subject) -> Iterator[Finding]:
    for job, use in subject.streamed if is_paimon_1_2() else ():
        if (table := use.table).traits.family == "paimon" and (option := _hiding_option(table)):
            message = f"{table.name} has '{option}', so a stream of Paimon 1.2 may miss rows that are not compacted."
            fix = f"give it 'changelog-producer' = 'lookup', or {_NEWER}." if table.primary_key else f"{_NEWER}."
            yield Finding("skipped-changes", message, fix, next(iter(subject.inserts_of(job).values())))


def _hiding_option(table: Table) -> str | None:
    options = {key: value.lower() for key, value in table.options.items()}
    if options.get("changelog-producer") == "lookup":  # the compaction will put those rows into the changelog
        return None
    return next((key for key in ("deletion-vectors.enabled", "force-lookup") if options.get(key) == "true"), None)
