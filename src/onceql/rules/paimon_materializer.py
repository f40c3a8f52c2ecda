"""Paimon refuses Flink's upsert materializer, but only once the job runs."""

from collections.abc import Iterator

from onceql.model.findings import Finding
from onceql.rules.subject import Subject

_FIX = (
    "make the table's primary key the key of the query's result. Or, if updates of one row can't overtake each other, "
    "SET 'table.exec.sink.upsert-materialize' = 'NONE'."
)


def check(subject: Subject) -> Iterator[Finding]:
    for job in subject.resolution.jobs:
        materializing = {node["id"] for node in job.plan["nodes"] if node.get("requireUpsertMaterialize")}
        for use in job.uses:
            if use.writes and use.node in materializing and use.table.connector in ("", "paimon"):
                message = (
                    f"Updates reach {use.table.name} under another key than its own, and Paimon won't reorder them."
                )
                yield Finding("paimon-materializer", message, _FIX, subject.inserts_of(job)[use.node])
