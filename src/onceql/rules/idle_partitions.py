"""A watermark is that of the slowest partition, so one with no rows stops event time."""

import json
from collections.abc import Iterator

from onceql.flink.settings import seconds
from onceql.model.findings import Finding
from onceql.plan.state.streams import Stateful
from onceql.rules.subject import Dataflow, Subject

_WAITING = ("window", "interval join", "temporal", "over aggregate", "MATCH_RECOGNIZE")


def check(subject: Subject) -> Iterator[Finding]:
    for flow in subject.dataflows:
        if seconds(flow.job.settings.get("table.exec.source.idle-timeout", "0")):
            continue
        stalls = (
            (operator, table)
            for operator in flow.operators.values()
            if _waits_for_watermarks(flow, operator)
            for table in flow.sources_of(operator)
            if table.connector.endswith("kafka")
            and table.watermark
            and "scan.watermark.idle-timeout" not in table.options
        )
        for operator, table in list(stalls)[:1]:
            message = f"While any partition of {table.name.object} gets no rows, {operator.title} puts out nothing."
            fix = "SET 'table.exec.source.idle-timeout' = '1 min', or give the table a 'scan.watermark.idle-timeout'."
            yield Finding("idle-partitions", message, fix, flow.place, "warning")


def _waits_for_watermarks(flow: Dataflow, operator: Stateful) -> bool:
    if operator.kind == "sink":
        return flow.table_of(operator).options.get("sink.partition-commit.trigger") == "partition-time"
    feeding = {edge["source"] for edge in flow.job.plan["edges"] if edge["target"] in operator.nodes}
    types = [node["outputType"] for node in flow.job.plan["nodes"] if node["id"] in feeding]
    described = json.dumps([operator.json, types])
    by_clock = "ROWTIME" not in described or '"isRowtime": false' in described or '"isEventTime": false' in described
    return any(word in operator.kind for word in _WAITING) and not by_clock
