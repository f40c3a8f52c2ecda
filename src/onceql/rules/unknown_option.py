"""Paimon, Hive and Kafka's clients take any option, so a misspelt one does nothing."""

from collections.abc import Iterator

from onceql.flink.connector_options import LENIENT, PAIMON_FIELD_OPTIONS, known_options
from onceql.model.findings import Finding, did_you_mean, surely_meant
from onceql.model.names import literal
from onceql.rules.subject import Subject

# A table may carry options of the team's own, so only a near miss is reported.
_NEAR = 0.82


def check(subject: Subject) -> Iterator[Finding]:
    for connector, statement, option in subject.options:
        connector, key = connector.removeprefix("upsert-"), option.key
        if connector not in LENIENT or (connector == "kafka" and not key.startswith("properties.")):
            continue
        known = set(known_options(connector))
        if connector == "paimon" and key.startswith("fields."):
            known |= {
                "fields.default-aggregate-function",
                *(f"{key.rpartition('.')[0]}.{each}" for each in PAIMON_FIELD_OPTIONS),
            }
        # A prefix that all share would make any two look alike.
        prefix = "properties." if connector == "kafka" else ""
        names = {each.removeprefix(prefix) for each in known}
        if key not in known and did_you_mean(key.removeprefix(prefix), names, _NEAR):
            meant = surely_meant(key, known)
            patches = statement.patch(option.key_at, option.key_at + 1, literal(meant)) if meant else ()
            message = f"{connector.split()[0].capitalize()} knows no `{key}`, and ignores it."
            yield Finding(
                "unknown-option", message, did_you_mean(key, known), statement.place(option.key_at), "warning", patches
            )
