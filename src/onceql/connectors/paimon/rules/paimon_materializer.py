"""Paimon refuses Flink's upsert materializer, but only once the job runs."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.check.rules.writes import MATERIALIZE, fix_for_key, writes_in
from onceql.model.findings import Finding

IS_FATAL = True  # no job that breaks it can run, so it has no severity to choose
IS_BY_FILE = True


def check(subject: Subject) -> Iterator[Finding]:
    for write in writes_in(subject):
        if not (write.table.traits.family == "paimon" and write.node.spec.get("requireUpsertMaterialize")):
            continue
        if write.job.settings.get(MATERIALIZE, "").upper() == "FORCE":
            message = f"{MATERIALIZE} is FORCE, which Paimon refuses for {write.table.name}."
            yield Finding("paimon-materializer", message, "remove that setting.", write.place)
        elif write.key in write.rows.keys and "python-group-aggregate" in write.job.graph.kinds:
            message = f"Flink knows no key for a Python aggregate, and would reorder the updates of {write.table.name}."
            fix = f"Paimon refuses that, and the table has the result's key: SET '{MATERIALIZE}' = 'NONE'."
            yield Finding("paimon-materializer", message, fix, write.place)
        else:
            message = f"Updates reach {write.table.name} under another key than its own, and Paimon won't reorder them."
            yield Finding("paimon-materializer", message, fix_for_key(write), write.place)
