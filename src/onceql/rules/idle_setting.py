"""As in Flink's client, a SET acts only on the statements after it."""

from collections.abc import Iterator

from onceql.model.findings import Finding
from onceql.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    for job in subject.project.jobs:
        last_insert = job.writes[-1].place
        for key, setting in job.settings:
            if setting.place > last_insert and not key.startswith("sql-client."):
                message = f"`{key}` is set after the last INSERT, so the job runs without it."
                yield Finding("idle-setting", message, "move the SET above the INSERT.", setting.place, "warning")
