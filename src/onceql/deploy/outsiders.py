"""Who else uses a table that a rebuild replaces. Their positions in it would mean nothing in the new one."""

from collections.abc import Iterator
from dataclasses import replace

from onceql.catalogs.connection import Connection
from onceql.deploy.environment import Environment
from onceql.flink.job_graphs import mentions
from onceql.model.objects import Table, key_for
from onceql.model.plan import Change, Plan


def with_outside_readers(environment: Environment, plan: Plan, connection: Connection) -> Plan:
    def judged(change: Change) -> Change:
        table = change.live
        replaced = change.action == "drop" and key_for(change.definition) in plan.goal.definitions.by_key
        if not (replaced and isinstance(table, Table) and not table.generic):
            return change
        users = [*_jobs_of_others(environment, table), *_consumers_of_others(plan, connection, table)]
        details = (f"! {user} uses it, and must start again without its state" for user in users)
        hazards = (*change.hazards, "breaks-readers") if users else change.hazards
        return replace(change, details=(*change.details, *details), hazards=hazards)

    return replace(plan, changes=tuple(map(judged, plan.changes)))


def _jobs_of_others(environment: Environment, table: Table) -> Iterator[str]:
    for cluster in environment.target.clusters():
        ours = {each.flink_id for each in environment.store.deployments().values()}
        for job in (each for each in cluster.jobs() if each.active and each.id not in ours):
            if mentions(cluster.plan_of(job.id), table.name):
                yield f"the job {job.name} ({job.id})"


def _consumers_of_others(plan: Plan, connection: Connection, table: Table) -> Iterator[str]:
    """These show wherever they run."""
    jobs = (*plan.goal.jobs, *(state.planned for state in plan.world.jobs.values()))
    ours = {use.table.options.get("consumer-id") for job in jobs for use in job.uses}
    yield from (f"the consumer {each}" for each in connection[table.name].consumers(table.name) if each not in ours)
