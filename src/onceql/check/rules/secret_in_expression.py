"""Flink's exceptions quote the value that a call failed on, and its logs, archive and REST API keep them."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.model.findings import Finding, Place
from onceql.model.secrets import PLACEHOLDER

RULE = "secret-in-expression"


def check(subject: Subject) -> Iterator[Finding]:
    secrets = subject.project.secrets
    for script in subject.project.jobs:
        for remark in subject.resolution.remarks.get(script.file, ()):
            if remark.secret and remark.secret in secrets:
                yield leak(remark.secret, remark.cause, script.writes[remark.write].place)
    for table in subject.definitions.tables:
        for column in table.columns:
            for secret in (name for name in PLACEHOLDER.findall(column.expression or "") if name in secrets):
                message = (
                    f"A declared table's columns get no secrets, so {column.name} would use the text ${{{secret}}}."
                )
                yield Finding(RULE, message, "compute it in a view.", subject.resolution.place_of(table))


def leak(secret: str, cause: str, place: Place) -> Finding:
    message = f"The secret ${{{secret}}} reaches {cause}, which can write it into Flink's logs."
    fix = f"hash it first, as in SHA256(s || '${{{secret}}}'), or use a function that can't fail, such as TRY_CAST."
    return Finding(RULE, message, fix, place)
