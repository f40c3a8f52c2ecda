"""A rebuilt job replays its sources into shadow tables while the old job runs on. Then they are swapped in."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from tenacity import Retrying, retry_if_result, wait_fixed

from onceql.catalogs.connection import Connection
from onceql.catalogs.hive_storage import LOCATION
from onceql.deploy.environment import Environment
from onceql.deploy.launch import Launch
from onceql.deploy.stopping import stop
from onceql.deploy.watching import await_checkpoints
from onceql.flink import topics
from onceql.model.carry import Carry
from onceql.model.findings import error
from onceql.model.jobs import Deployment, Job, Start
from onceql.model.objects import Database, Options, Table
from onceql.model.plan import JobChange, Plan
from onceql.model.snapshot import TrashedTable
from onceql.plan.state.verdict import judge

SHADOW = " (rebuilding)"
_KAFKA = ("kafka", "upsert-kafka")
_RESTARTS_ALLOWED = 5


@dataclass(frozen=True)
class Shadow:
    deployment: Deployment
    tables: tuple[TrashedTable, ...]  # they wait in the trash, from where the plan takes them as it would any other


def starting_at(options: Options, start: Start | None) -> dict[str, str]:
    """A replay leaves a Kafka table that names its own position as it is."""
    if options.get("connector") != "kafka" or start is None:
        return dict(options)
    if isinstance(start, datetime):
        return {
            **options,
            "scan.startup.mode": "timestamp",
            "scan.startup.timestamp-millis": str(int(start.timestamp() * 1000)),
        }
    starts_midway = options.get("scan.startup.mode", "group-offsets") in ("group-offsets", "latest-offset")
    return {**options, "scan.startup.mode": "earliest-offset"} if starts_midway else dict(options)


def with_lost_history(change: JobChange, connection: Connection) -> JobChange:
    """A replay may give less than the old job had."""
    if not (change.job and change.may_rebuild):
        return change
    reasons = [
        f"Kafka no longer holds the first rows of {table.name}"
        for table in _kafka_sources(change.job)
        if any(topics.offsets(connection.usable(table).options, end=False).values())
    ]
    reasons += [f"{table.name} is not read from its start, by its own options" for table in _read_midway(change.job)]
    return replace(change, reasons=(*change.reasons, *reasons), hazards=("data-loss",)) if reasons else change


def _read_midway(job: Job) -> Iterator[Table]:
    """Sources other than Kafka, which we don't rewind."""
    for table in (use.table for use in job.uses if not use.writes and use.table.connector not in _KAFKA):
        modes = {table.options.get(key) for key in ("scan.mode", "scan.startup.mode")}
        if "consumer-id" in table.options or modes & {"latest", "latest-offset"}:
            yield table


def cancel_leftover_shadows(environment: Environment) -> None:
    for deployment in environment.store.deployments().values():
        if deployment.job.endswith(SHADOW) and deployment.stage != "removed":
            cluster = environment.cluster_of(deployment)
            if (status := cluster.job(deployment.flink_id)) and status.active:
                cluster.cancel(deployment.flink_id)
            environment.store.save_deployment(replace(deployment, stage="removed"))


def replay_into_shadows(environment: Environment, plan: Plan, connection: Connection, owner: str) -> dict[str, Shadow]:
    """By job. One that can't have a shadow replays into its new tables after the swap instead."""
    definitions = plan.goal.definitions
    new_tables = {
        c.definition.name: c.definition
        for c in plan.changes
        if c.action == "create" and isinstance(c.definition, Table)
    }
    changing = {c.definition.name for c in plan.changes if isinstance(c.definition, Table) and not c.definition.generic}
    changing |= {c.definition.name for c in plan.changes if isinstance(c.definition, Database)}
    shadows, made = {}, dict[str, TrashedTable]()
    for change in (each for each in plan.jobs if each.may_rebuild and each.state and each.state.phase == "running"):
        job = plan.goal.job(change.name)
        sinks = [new_tables.get(use.table.name) for use in job.uses if use.writes and not use.table.generic]
        needs = {use.table.name for use in job.uses if not use.writes} | {step.scope for step in job.script}
        all_new = len(sinks) == sum(use.writes for use in job.uses) and all(
            table and _can_be_swapped(table) for table in sinks
        )
        if not all_new or needs & changing or any(_read_midway(job)):
            continue
        for database in (each for each in definitions.databases if not definitions.is_stored(each)):
            connection.create(database)
        for table in (each for each in sinks if each and each.id not in made):
            made[table.id] = TrashedTable(
                table, definitions.catalog_of(table.name), Database(table.name.parent), datetime.now(UTC), shadow=True
            )
            environment.store.add_to_trash(made[table.id])
            connection.create(replace(table, name=connection.create_trash(made[table.id])), owner)
        tables = tuple(made[table.id] for table in sinks if table)
        shadows[change.name] = Shadow(_replay(environment, connection, plan, job, tables), tables)
    return shadows


def _can_be_swapped(table: Table) -> bool:
    """A Hive sink keeps the partitions that it has yet to commit in its state, under the shadow's name."""
    return LOCATION not in table.options and not (table.connector == "hive" and table.partition_keys)


def take_over(launch: Launch, shadow: Shadow, plan: Plan) -> None:
    """All but the sinks go on: theirs is the state of tables under other names, and all of it is committed."""
    definitions = plan.goal.definitions
    sinks = {use.node for use in launch.job.uses if use.writes}
    carried = judge(launch.job, definitions, launch.job, definitions).carry.carried
    operators = tuple(each for each in shadow.deployment.operators if each.node not in sinks or each.state)
    leaving = tuple(replace(each, node=-1) for each in shadow.deployment.operators if each not in operators)
    launch.inherit(operators + leaving, Carry(carried, dropped_nodes=(-1,)))


def _replay(
    environment: Environment, connection: Connection, plan: Plan, job: Job, tables: tuple[TrashedTable, ...]
) -> Deployment:
    group = f"onceql-rebuild-{uuid.uuid4().hex[:12]}"
    sinks = {each.table.id: replace(each.table, name=each.kept_as) for each in tables if each.kept_as}
    sources = [connection.usable(table).options for table in _kafka_sources(job)]
    ends = [topics.offsets(options, end=True) for options in sources]
    starts = [topics.offsets(options, end=False) for options in sources]
    launch = Launch(
        environment, connection, plan.goal, job.name, sinks, partial(_as_shadow, group=group), job.name + SHADOW
    )
    deployment = launch.submit("")
    failure = partial(error, "job", fix="mend that, and apply again. The old job is still running.")
    if cause := await_checkpoints(environment, [deployment]).get(deployment):
        raise failure(f"The rebuild of {job.name} did not get going: {cause}")

    def rows_left() -> int:
        reached = (start | topics.committed(options, group) for options, start in zip(sources, starts, strict=True))
        return sum(max(end[part] - now[part], 0) for end, now in zip(ends, reached, strict=True) for part in end)

    total = shown = sum(sum(end.values()) - sum(start.values()) for end, start in zip(ends, starts, strict=True))
    with environment.progress.step(f"Replaying {total} rows into {job.name}'s new tables", total, "rows") as advance:

        def behind() -> bool:
            nonlocal shown
            status = environment.cluster_of(deployment).job(deployment.flink_id)
            if not status or not status.active or status.restarts > _RESTARTS_ALLOWED:
                cancel_leftover_shadows(environment)
                raise failure(f"The rebuild of {job.name} failed: {status.cause if status else 'the cluster lost it'}")
            left = rows_left()
            advance(shown - left)
            shown = left
            return left > 0

        if total:
            Retrying(retry=retry_if_result(bool), wait=wait_fixed(0.5))(behind)
    if environment.store.deployments()[deployment.job].stage == "finished":
        return replace(deployment, stage="finished")
    return replace(deployment, stopped_at=stop(environment, deployment, "removed", needs_savepoint=True))


def _as_shadow(options: Options, group: str) -> dict[str, str]:
    """It must not move the old job's offsets, nor take its place in a binlog. It has no Kafka sink."""
    if options.get("connector") in _KAFKA or "properties.group.id" in options:
        return starting_at(options, "earliest") | {
            "properties.group.id": group,
            "properties.commit.offsets.on.checkpoint": "true",
        }
    return {key: value for key, value in options.items() if key != "server-id"}  # the connector then draws one


def _kafka_sources(job: Job) -> Iterator[Table]:
    return (use.table for use in job.uses if not use.writes and use.table.connector in _KAFKA)
