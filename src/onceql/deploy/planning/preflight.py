"""What the jobs that are about to start need of their servers and their clusters. It changes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from urllib.parse import urlsplit

from onceql.catalogs.connection import Connection
from onceql.deploy.jobs.transactions import denied_transactions
from onceql.environment.environment import Environment
from onceql.flink.errors import FlinkError
from onceql.flink.python.cluster import lacking_on
from onceql.flink.s3 import is_on_s3
from onceql.model.endpoints import server_of
from onceql.model.findings import Finding, OnceqlError
from onceql.model.jobs import Job, TableUse
from onceql.model.plan import JobChange, Plan
from onceql.seams.registry import live_formats, live_table
from onceql.seams.runner import Runner


def starting(plan: Plan) -> list[tuple[JobChange, Job]]:
    return [(change, change.job) for change in plan.jobs if change.job and change.starts]


def preflight(environment: Environment, plan: Plan, connection: Connection) -> Iterator[Finding]:
    findings = [] if environment.target.redirects else list(_about_servers(environment, plan, connection))
    if environment.own.preflight:
        findings += about_formats(connection, (job for _, job in starting(plan)))
    jobs = [job for change, job in starting(plan) if not change.has_finished]
    yield from findings or denied_transactions(environment, jobs)


def _about_servers(environment: Environment, plan: Plan, connection: Connection) -> Iterator[Finding]:
    """Those of a team. The sandbox creates all that is looked for."""
    by_cluster: dict[Runner, list[Job]] = defaultdict(list)
    for _, job in starting(plan):
        by_cluster[environment.placement.cluster(job.name)].append(job)
    for cluster, jobs in by_cluster.items():
        cluster.require_our_version()
        deployments = environment.store.deployments().values()
        if findings := list(cluster.preflight(plan, jobs, deployments, environment.placement)):
            yield from findings
            continue  # the rest takes jobs there
        yield from _about_s3(environment, jobs)
        if environment.own.preflight and any(job.python for job in jobs):
            yield from lacking_on(cluster, environment.probes(jobs[0].name), jobs)
    if environment.own.preflight:
        yield from about_tables(connection, (job for _, job in starting(plan)))


def _about_s3(environment: Environment, jobs: list[Job]) -> Iterator[Finding]:
    """Have the jobs' cluster look at one path in each bucket. It reports the first that it can't reach."""
    paths = (use.table.options["path"] for job in jobs for use in job.uses if use.table.traits.in_files)
    for path in {urlsplit(path)[:2]: path for path in paths if is_on_s3(path)}.values():
        try:
            if (probes := environment.probes(jobs[0].name)).can_run:
                probes.exists(path)
        except FlinkError as failure:
            fix = "check the endpoint and the keys in the cluster's own configuration."
            unexplained = Finding("preflight", f"The cluster can't reach {path}: {failure}", fix)
            yield failure.finding if failure.finding.fix else unexplained
            return


def about_tables(connection: Connection, jobs: Iterable[Job]) -> Iterator[Finding]:
    return _about_each_use(jobs, lambda use: live_table(use.table, connection, may_look=True).preflight(use.writes))


def about_formats(connection: Connection, jobs: Iterable[Job]) -> Iterator[Finding]:
    """Also in the sandbox, where earlier jobs have left their schemas."""

    def about(use: TableUse) -> Iterator[Finding]:
        for live in live_formats(use.table, connection):
            yield from live.preflight(use.writes)

    return _about_each_use(jobs, about)


def _about_each_use(jobs: Iterable[Job], about: Callable[[TableUse], Iterator[Finding]]) -> Iterator[Finding]:
    uses = {(repr(use.table), use.writes): use for job in jobs for use in job.uses if use.table.generic}
    unusable = set()  # servers, so that each costs one time-out
    for use in uses.values():
        if (server := server_of(use.table.options)) not in unusable:
            try:
                yield from about(use)
            except OnceqlError as failure:
                unusable.add(server)
                fix = "If only the cluster can reach it, set `preflight = false` for the environment."
                yield from (replace(finding, fix=f"{finding.fix} {fix}") for finding in failure.findings)


def clashing_jars(cluster: Runner, jars: Iterable[str]) -> Iterator[Finding]:
    """Yield the cluster's own jars that would be mixed with these. Only a standing cluster has any."""
    if standing := cluster.standing:
        yield from standing.jar_clashes(jars)
