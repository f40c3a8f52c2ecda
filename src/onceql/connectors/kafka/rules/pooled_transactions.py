"""The connector for Flink 2 can use a transaction's name again, and Kafka knows only the last of each name."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.connectors.kafka.delivery import KAFKA
from onceql.model.findings import Finding

IS_FATAL = True
IS_BY_FILE = True

_OPTION = "sink.transaction-naming-strategy"


def check(subject: Subject) -> Iterator[Finding]:
    for job in subject.resolution.jobs:
        for use in job.sinks:
            if use.table.connector in KAFKA and use.table.options.get(_OPTION, "").upper() == "POOLING":
                message = (
                    f"{use.table.name.object} uses the names of its transactions again, "
                    "so after a failure nobody could tell one that was committed from one whose rows are lost."
                )
                yield Finding("option", message, f"leave '{_OPTION}' out.", subject.place_in(job, use))
