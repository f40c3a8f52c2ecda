"""A table's buckets can keep only so many tasks busy."""

from collections.abc import Iterator

from onceql.catalogs.paimon.release import is_paimon_1_2
from onceql.check.rules.idle_partitions import waits_for_watermarks
from onceql.check.rules.subject import Dataflow, Subject
from onceql.flink.settings import seconds
from onceql.model.findings import Finding
from onceql.model.objects import Table

IS_BY_FILE = True

_RULE = "source-parallelism"
_SHUFFLE = "read.shuffle-bucket-with-partition"


def check(subject: Subject) -> Iterator[Finding]:
    for flow in subject.dataflows:
        yield from _too_few_buckets(flow)


def _too_few_buckets(flow: Dataflow) -> Iterator[Finding]:
    """Paimon gives each bucket to one task, and a task with none never sends a watermark."""
    waiting = (operator for operator in flow.operators.values() if waits_for_watermarks(flow, operator))
    stalls = {table.name: (table, operator) for operator in waiting for table in flow.sources_of(operator)}
    for table, operator in stalls.values():
        own, buckets = table.options.get("scan.parallelism", ""), _buckets_read(table)
        tasks = int(own) if own.isdecimal() else 0  # with none, `apply` gives it no more tasks than buckets
        idle = table.options.get("scan.watermark.idle-timeout", flow.job.settings.get("table.exec.source.idle-timeout"))
        if table.watermark and 0 < buckets < tasks and not seconds(idle or "0"):
            message = (
                f"{table.name.object} has 'bucket' = '{buckets}' and 'scan.parallelism' = '{tasks}'. "
                f"A task with no bucket holds the watermark back for ever, so {operator.title} puts out nothing."
            )
            fix = f"lower it to 'scan.parallelism' = '{buckets}', or remove that option."
            yield Finding(_RULE, message, fix, flow.place, "warning")


def _buckets_read(table: Table) -> int:
    """How many tasks of a streaming Paimon source can get rows; 0 if any can."""
    options = {key: value.lower() for key, value in table.options.items()}
    spreads_partitions = table.partition_keys and options.get(_SHUFFLE, options.get(f"streaming-{_SHUFFLE}")) != "false"
    is_unordered = not table.primary_key and options.get("bucket-append-ordered") == "false" and not is_paimon_1_2()
    is_other_source = options.keys() & {"consumer-id", "log.system", "scan.bounded.watermark"}
    if table.connector not in ("", "paimon") or spreads_partitions or is_unordered or is_other_source:
        return 0
    return int(options["bucket"]) if options.get("bucket", "").isdecimal() else 0
