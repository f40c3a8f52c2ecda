"""Where a job that has no state starts to read Kafka."""

from contextlib import suppress

from onceql.catalogs.connection import Connection
from onceql.deploy.environment import Environment
from onceql.flink import topics
from onceql.model.endpoints import Redirect
from onceql.model.findings import OnceqlError
from onceql.model.jobs import Job


def skipped_by(environment: Environment, connection: Connection, job: Job, adjust: Redirect) -> dict[str, int]:
    """By table, the records that lie before its consumer group's offsets. Once the job commits, nobody could tell."""
    skipped = {}
    for table in (use.table for use in job.uses if not use.writes and use.table.connector == "kafka"):
        mode, group = (adjust(table.options).get(key) for key in ("scan.startup.mode", "properties.group.id"))
        if mode in (None, "group-offsets") and group and environment.own.preflight:
            with suppress(OnceqlError):
                options = connection.usable(table).options
                first, reached = (
                    topics.offsets(options, end=False),
                    topics.committed(options, options["properties.group.id"]),
                )
                skipped[str(table.name)] = sum(max(reached.get(part, 0) - start, 0) for part, start in first.items())
    return {name: count for name, count in skipped.items() if count}
