"""State that grows with every row or every day, and has no TTL, fills any disk in the end."""

import re
from collections.abc import Iterator

from onceql.model.findings import Finding
from onceql.model.objects import Table
from onceql.plan.state.expressions import field_types
from onceql.plan.state.streams import Stateful
from onceql.rules.subject import Subject

_FIX = "use a window or an interval instead, or SET 'table.exec.state.ttl' to how long a row can still matter."
_COLLECTING = ("DISTINCT", "COLLECT", "LISTAGG", "ARRAY_AGG")
_OF_TIME = re.compile(r"DATE_FORMAT\(|FROM_UNIXTIME\(")


def check(subject: Subject) -> Iterator[Finding]:
    for flow in subject.dataflows:
        for operator in flow.operators.values():
            if (what := _kept_for_ever(operator)) and any(map(_never_ends, flow.sources_of(operator))):
                message = f"{operator.title[0].upper()}{operator.title[1:]} keeps {what} for ever."
                yield Finding("unbounded-state", message, _FIX, flow.place, "warning")


def _kept_for_ever(operator: Stateful) -> str | None:
    """Not one row a key, as in a plain GROUP BY: that is as large as the result, and a TTL would bend it."""
    node = operator.json
    if operator.kind == "join":
        keyless = (not node.get(f"{('left', 'right')[side]}UpsertKeys") for side in operator.sides)
        return "every row" if any(grows and not operator.ttl(i) for i, grows in enumerate(keyless)) else None
    if operator.ttl():
        return None
    if operator.kind == "deduplication" and not node["keepLastRow"]:
        return "every key that it has seen"
    if operator.kind != "aggregate":
        return None
    if not node["aggCalls"] or any(slot.function in _COLLECTING for slot in operator.slots):
        return "every value that it has seen"
    key_types = field_types(node["outputType"])[: len(operator.keys)]
    dated = any(each.startswith(("DATE", "TIMESTAMP")) for each in key_types)
    return "the groups of every past day" if dated or any(_OF_TIME.search(key.text) for key in operator.keys) else None


def _never_ends(source: Table) -> bool:
    options = source.options
    if source.connector == "datagen":
        return "number-of-rows" not in options and "sequence" not in options.values()
    if source.connector in ("filesystem", "hive", "jdbc", "hbase-2.2"):
        return "source.monitor-interval" in options or options.get("streaming-source.enable") == "true"
    return options.get("scan.bounded.mode", "unbounded") == "unbounded"
