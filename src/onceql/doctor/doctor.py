"""`doctor`: why a project's jobs don't run, or don't give their rows. It changes nothing."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from onceql.catalogs.gravitino.properties import USABLE, is_usable
from onceql.check.checking import Checked, checked
from onceql.check.discovery import locked_project
from onceql.check.needs import options_in_use
from onceql.deploy.access.commands import about_access
from onceql.deploy.inspection import deployments_of, read_as_declared, state_of, status_of
from onceql.deploy.planning.planning import connected_for
from onceql.deploy.planning.preflight import about_formats, about_tables, clashing_jars
from onceql.disk import DiskFullError, is_full
from onceql.doctor.holds import about_holds
from onceql.doctor.watermarks import stopped_watermarks
from onceql.environment.access import require_not_hidden
from onceql.environment.environment import Environment
from onceql.flink.settings import CHECKPOINT_INTERVAL, seconds
from onceql.model.findings import Finding, collected, did_you_mean, errors_in
from onceql.model.jobs import Deployment, Job, JobStatus
from onceql.model.objects import Options

_MISSING_CLASS = re.compile(r"(?:ClassNotFoundException|NoClassDefFoundError): ([\w./$]+)")
_LONG_INTERVAL = 300


def diagnose(environment: Environment) -> list[Finding]:
    """Goes on past each fault, as far as it can see without what is at fault."""
    findings: list[Finding] = []
    needed: list[Options] = []
    with collected(findings):
        if latest := environment.store.latest_snapshot():
            needed = options_in_use(latest[1].definitions, latest[1].jobs)
    for name in environment.target.stopped_services(needed):
        findings.append(Finding("service", f"The sandbox's {name} is down.", "run `onceql apply` to bring it back."))
    is_up = not findings
    if is_full(environment.folder.path):
        findings[:0] = DiskFullError(environment.folder.path).findings  # first, as the likely cause of the rest
    with collected(findings):
        environment.target.require_our_version()
    with collected(findings):
        findings += _about_jobs(environment)
    with collected(findings):
        findings += about_holds(environment) if is_up else ()
    before = len(findings)
    with collected(findings):
        findings += _about_metalake(environment)
    with collected(findings), checked(environment, locked_project(environment) if findings[before:] else None) as check:
        named = bool(findings[before:])
        findings += [error for error in errors_in(check.findings) if not (named and error.rule.startswith("unknown-"))]
        findings += about_access(environment, check) if not named else ()
        if is_up and environment.store.latest_snapshot():
            findings += _about_catalogs(environment, check)
    hide = environment.variables.secrets.hide
    return [replace(finding, message=hide(finding.message)) for finding in dict.fromkeys(findings)]


def _about_metalake(environment: Environment) -> Iterator[Finding]:
    if not (metalake := environment.gravitino.metalake):
        return
    listed, project = metalake.catalogs(), environment.project()
    require_not_hidden(environment.gravitino, project.undeclared_catalogs)
    if listed is None:
        message = (
            f"Gravitino at {metalake.address} has no metalake `{metalake.name}`, so none of its catalogs is visible."
        )
        yield Finding("catalog-not-visible", message, "correct its name, or declare the catalogs and apply.")
    for name in sorted(project.undeclared_catalogs if listed is not None else ()):
        if not (found := (listed or {}).get(name)):
            fix = did_you_mean(name, listed or ()) or "create it there, or declare it and apply."
            yield Finding("catalog-not-visible", f"The metalake {metalake.name} has no catalog `{name}`.", fix)
        elif not is_usable(found):
            why = f"is of the provider {found.provider}" if found.in_use else "is disabled"
            fix = f"use a catalog of {USABLE}." if found.in_use else "enable it in Gravitino."
            yield Finding("catalog-not-visible", f"The catalog {name} of the metalake {metalake.name} {why}.", fix)


def _about_catalogs(environment: Environment, check: Checked) -> Iterator[Finding]:
    _, snapshot = environment.store.latest_snapshot() or (None, None)
    assert snapshot
    environment.secrets_of(snapshot)
    with connected_for(environment, check) as connection:
        for relation in filter(snapshot.definitions.is_stored, snapshot.definitions.relations):
            if not read_as_declared(environment, connection, relation):
                message = f"{relation.name} was applied, and its catalog no longer has it."
                yield Finding("table-not-found", message, f"run `onceql restore {relation.name}`.")
        if environment.own.preflight:
            yield from about_tables(connection, snapshot.jobs)
            yield from about_formats(connection, snapshot.jobs)


def _about_jobs(environment: Environment) -> Iterator[Finding]:
    deployments = deployments_of(environment.store)
    for deployment in deployments.values():
        status, job = (
            status_of(environment.target, environment.variables, deployment),
            environment.store.snapshot(deployment.snapshot).job(deployment.job),
        )
        if status.active:
            yield from _about_running(status, job)
        elif not ((state := state_of(environment, deployment)) and state.phase == "finished"):
            yield from _about_ended(status, deployment)
        if cluster := environment.target.cluster_of(deployment):
            yield from clashing_jars(cluster, job.jars)
            if status.tasks_running:
                yield from stopped_watermarks(cluster, deployment, environment.store.snapshot(deployment.snapshot))
        first = next(
            (earlier for earlier in environment.store.history_of(job.name)[::-1] if not earlier.restored_from),
            deployment,
        )
        for table, count in first.skipped.items():
            message = (
                f"{job.name} never read the first {count} records of {table}: its consumer group had read them before."
            )
            fix = (
                f"to read them, run `onceql apply --rebuild {job.name}`, or give the table a new 'properties.group.id'."
            )
            yield Finding("records-skipped", message, fix, severity="warning")
    ours = {earlier.flink_id for earlier in deployments.values()}
    for cluster in environment.target.clusters():
        outside_jobs = (
            cluster_job
            for cluster_job in cluster.jobs()
            if cluster_job.state == "RUNNING" and cluster_job.id not in ours
        )
        for other in outside_jobs:
            plan = cluster.plan_of(other.id)
            commits = plan.get("type") != "BATCH" and re.search(r"Committer|StreamingFileWriter", str(plan))
            if commits and not cluster.takes_checkpoints(other.id):
                message = f"Someone else's job {other.name} ({other.id}) takes no checkpoints, so its rows never show."
                yield Finding(
                    "no-checkpoints", message, f"start it again with `{CHECKPOINT_INTERVAL}` set.", severity="warning"
                )


def _about_running(status: JobStatus, job: Job) -> Iterator[Finding]:
    now, interval = datetime.now(UTC), seconds(job.settings[CHECKPOINT_INTERVAL])
    age = (now - (status.last_checkpoint or status.started or now)).total_seconds()
    recovered = status.tasks_running and status.has_recovered
    if obstacle := status.obstacle:
        yield Finding("not-running", f"{job.name} can't run: {obstacle.cause}.", obstacle.fix)
    elif status.cause and not recovered and "checkpoint" in status.cause.lower():
        message = f"{job.name} completes no checkpoint, and restarts for that, so its rows don't show: {status.cause}"
        yield Finding("no-checkpoints", message, "see that its checkpoint folder can be written.")
    elif status.cause and not recovered:
        yield _by_cause(
            f"{job.name} keeps failing, and has restarted {status.restarts} times", status.cause, "restart-loop"
        )
    elif not status.tasks_running:
        yield Finding(
            "not-running", f"{job.name} is waiting for its tasks to start.", "see that the cluster has free slots."
        )
    elif status.checkpoint_failure or age > 3 * interval + 30:
        why = status.checkpoint_failure or f"the latest is {age:.0f} s old"
        message = f"{job.name} runs, but completes no checkpoint, so most sinks show no new rows: {why}"
        yield Finding(
            "no-checkpoints", message, "see that its checkpoint folder can be written, and that no sink holds it up."
        )
    elif interval > _LONG_INTERVAL and any(use.writes and not use.table.generic for use in job.uses):
        message = f"{job.name} shows its rows only at a checkpoint, which is every {job.settings[CHECKPOINT_INTERVAL]}."
        yield Finding("no-checkpoints", message, f"lower `{CHECKPOINT_INTERVAL}`.", severity="warning")


def _about_ended(status: JobStatus, deployment: Deployment) -> Iterator[Finding]:
    if status.cause and (status.state == "FAILED" or deployment.stage == "abandoned"):
        yield _by_cause(f"{deployment.job} has failed", status.cause, "not-running")
    elif status.state == "ENDED":
        message = f"{deployment.job} has ended, and its cluster has since forgotten how: someone may have stopped it."
        yield Finding("not-running", message, "`onceql apply --allow drift` resumes it from its latest checkpoint.")
    elif status.state not in ("FINISHED", "STOPPED"):
        how = "Someone else stopped" if status.state == "CANCELED" else "The cluster no longer runs"
        yield Finding(
            "not-running", f"{how} {deployment.job}.", "`onceql apply` resumes it from its latest checkpoint."
        )


def _by_cause(what: str, cause: str, rule: str) -> Finding:
    if missing := _MISSING_CLASS.search(cause):
        message = f"{what}, since no jar has the class {missing[1].replace('/', '.')}."
        return Finding("class-not-found", message, "list the jar that does under `jars` in onceql.toml, and apply.")
    return Finding(rule, f"{what}: {cause}", "mend the cause. An edit of the job goes on from its latest checkpoint.")
