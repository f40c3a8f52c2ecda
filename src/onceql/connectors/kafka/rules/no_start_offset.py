"""A Kafka source starts at its group's offsets by default, and fails for ever if there are none."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.model.findings import Finding

IS_BY_FILE = True

_FIX = (
    "set 'scan.startup.mode' to 'earliest-offset' or 'latest-offset'. "
    "To prefer the group's offsets, set 'properties.auto.offset.reset' to 'earliest' or 'latest'."
)


def check(subject: Subject) -> Iterator[Finding]:
    for job, use in subject.streamed:
        options = use.table.options
        by_group = (
            use.table.connector == "kafka" and options.get("scan.startup.mode", "group-offsets") == "group-offsets"
        )
        if by_group and options.get("properties.auto.offset.reset", "none").lower() == "none":
            message = (
                f"{use.table.name.object} has no startup mode for a consumer group that has committed no offset, "
                "so a job that reads it would restart for ever."
            )
            yield Finding("no-start-offset", message, _FIX, subject.place_in(job, use), "warning")
