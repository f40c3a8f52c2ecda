"""Executes a plan. It can be cut short anywhere: the next plan starts from the journal, and does the rest.

What jobs need comes first, then the upgrades, and last what takes something away. So an old job can always be put back.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from onceql.catalogs.connection import Connection
from onceql.deploy.adoption import adopt
from onceql.deploy.applied import refresh_descriptions
from onceql.deploy.catalog_steps import CatalogSteps
from onceql.deploy.environment import Environment
from onceql.deploy.history import record_snapshot
from onceql.deploy.launch import Launch
from onceql.deploy.metalake import register_catalogs
from onceql.deploy.preflight import require_writable_folders
from onceql.deploy.rebuild import Shadow, cancel_leftover_shadows, replay_into_shadows, starting_at, take_over
from onceql.deploy.stopping import stop
from onceql.deploy.upgrade import Upgrades
from onceql.deploy.watching import await_checkpoints
from onceql.model.findings import Finding, OnceqlError, collected
from onceql.model.jobs import Deployment, Stage, Start
from onceql.model.objects import Table
from onceql.model.plan import JobChange, Plan
from onceql.model.snapshot import Goal


def unconsented(plan: Plan, allowed: Collection[str]) -> list[Finding]:
    findings = [
        Finding(
            "hazard", f"The change to {name} has the hazard {hazard}.", f"to go ahead, pass --allow {hazard}:{name}."
        )
        for hazard, name in plan.hazards_beyond(allowed)
    ]
    return findings + [
        Finding(
            "rebuild",
            f"{job.name} can't go on from its state: {'; '.join(job.reasons)}.",
            f"to replay its sources, pass --rebuild {job.name}.",
        )
        for job in plan.jobs
        if job.verdict == "rebuild" and not job.may_rebuild
    ]


class Apply:
    def __init__(self, environment: Environment, plan: Plan, connection: Connection, action: str) -> None:
        self._environment, self._plan, self._connection, self._action = environment, plan, connection, action
        self._failures: list[Finding] = []  # one job's trouble keeps no other down

    def run(self) -> None:
        environment, connection, goal = self._environment, self._connection, self._plan.goal
        require_writable_folders(environment, self._plan)
        owner = environment.tenancy().owner
        register_catalogs(environment, self._plan, connection, owner)
        environment.route(connection)
        cancel_leftover_shadows(environment)
        for state in (each for each in self._plan.world.jobs.values() if each.phase == "finished"):
            environment.store.save_deployment(replace(state.deployment, stage="finished"))  # the cluster will forget
        environment.target.provision([*goal.definitions.tables, *(use.table for job in goal.jobs for use in job.uses)])
        shadows = replay_into_shadows(environment, self._plan, connection, owner)
        plan = _taking_tables_from(shadows, self._plan)
        plan = self._plan = replace(
            plan, jobs=tuple(_out_of_the_way(environment, plan, change) for change in plan.jobs)
        )

        upgrading = [change for change in plan.jobs if change.verdict in ("exact", "forward") or _is_unproven(change)]
        steps = CatalogSteps(environment, plan, connection, owner)
        steps.expand(keeping_columns=bool(upgrading))
        if not upgrading:
            steps.contract()
        snapshot_id = self._recorded(steps)
        upgrades = Upgrades(environment, connection, steps.tables())
        self._upgrade(upgrading, upgrades, snapshot_id)
        if upgrading and not self._failures:
            steps.contract()
            environment.store.replace_journal(())
        if not self._failures:
            refresh_descriptions(environment, connection, goal.definitions, plan.borrowed, secrets_too=True)

        started: list[Deployment] = []
        for change in (each for each in plan.jobs if each not in upgrading):
            with collected(self._failures):
                started += filter(None, [self._started(change, upgrades, snapshot_id, shadows.get(change.name))])
        for deployment, cause in await_checkpoints(environment, started).items():
            message = f"The job {deployment.job} did not get going, and was stopped: {cause}"
            self._failures.append(Finding("job", message, "mend that, and apply again."))
        if self._failures:
            raise OnceqlError(*self._failures)

    def _recorded(self, steps: CatalogSteps) -> str:
        """The id of a snapshot of the goal. Jobs are launched from it, so it must hold their very text."""
        store, plan = self._environment.store, self._plan
        snapshot_id, latest = store.latest_snapshot() or ("", Goal())
        texts = [{job.name: (job.script, job.settings, job.jars) for job in each.jobs} for each in (latest, plan.goal)]
        if plan.changes or store.journal() or texts[0] != texts[1]:
            snapshot_id = record_snapshot(
                self._environment, plan.goal, plan.borrowed, self._action, steps.still_to_do()
            )
        for trashed in (change.restores for change in plan.changes if change.restores):
            store.remove_from_trash(trashed)
        return snapshot_id

    def _upgrade(self, changes: list[JobChange], upgrades: Upgrades, snapshot_id: str) -> None:
        """All are planned before any is stopped, and then go one at a time."""
        launches = {each.name: upgrades.successor(each, snapshot_id) for each in changes if each.verdict != "unchanged"}
        for change in changes:
            with collected(self._failures):
                if change.name in launches:
                    upgrades.upgrade(change, launches[change.name], snapshot_id)
                elif submitted := self._started(change, upgrades, snapshot_id):
                    upgrades.see_through(submitted)

    def _started(
        self, change: JobChange, upgrades: Upgrades, snapshot_id: str, shadow: Shadow | None = None
    ) -> Deployment | None:
        """What there is to watch, once the job is started if it should be."""
        if change.verdict == "new" or change.may_rebuild:
            return self._started_afresh(change, snapshot_id, shadow)
        if change.state is None or change.verdict != "unchanged":
            return None
        was, checkpoint = change.state.deployment, change.state.checkpoint
        if change.resumes and checkpoint:
            launch = upgrades.successor(change, snapshot_id)
            replaces = was.replaces if _is_unproven(change) else None
            if replaces and checkpoint != was.restored_from:
                replaces = None  # it has completed a checkpoint of its own since
            return launch.submit(snapshot_id, launch.rewritten(checkpoint), replaces, was.mixed_history)
        return was if change.state.phase == "running" and was.stage == "submitted" else None

    def _started_afresh(self, change: JobChange, snapshot_id: str, shadow: Shadow | None) -> Deployment | None:
        starts_at: Start | None = "earliest" if change.may_rebuild else change.starts_at
        earlier = self._environment.store.deployments().get(change.name)
        if not starts_at and earlier and earlier.stage in ("submitted", "abandoned"):
            starts_at = earlier.starts_at  # it never got going, so this is another try at the same
        adjust = partial(starting_at, start=starts_at)
        launch = Launch(self._environment, self._connection, self._plan.goal, change.name, adjust=adjust)
        if change.adopts:
            return adopt(self._environment, launch, change.adopts, snapshot_id)
        if shadow and shadow.deployment.stage == "finished":
            done = replace(shadow.deployment, flink_id=launch.flink_id, job=change.name, snapshot=snapshot_id)
            self._environment.store.save_deployment(done)
            return None
        if shadow and shadow.deployment.stopped_at:
            take_over(launch, shadow, self._plan)
            return launch.submit(snapshot_id, launch.rewritten(shadow.deployment.stopped_at))
        return launch.submit(snapshot_id, starts_at=starts_at)


def _is_unproven(change: JobChange) -> bool:
    """An upgrade that an earlier apply submitted, and didn't see to its end."""
    state = change.state
    if state is None or change.verdict != "unchanged" or state.phase not in ("running", "interrupted"):
        return False
    return state.deployment.replaces is not None and state.deployment.stage in ("submitted", "abandoned")


def _taking_tables_from(shadows: dict[str, Shadow], plan: Plan) -> Plan:
    filled = {each.table.name: each for shadow in shadows.values() for each in shadow.tables}
    changes = (
        replace(c, restores=filled.get(c.definition.name, c.restores)) if c.action == "create" else c
        for c in plan.changes
    )
    return replace(plan, changes=tuple(changes))


def _out_of_the_way(environment: Environment, plan: Plan, change: JobChange) -> JobChange:
    """Stops a job that ends here, or whose table is about to move from under it."""
    state = change.state
    if state is None or change.verdict in ("unchanged", "new"):
        return change
    if change.verdict == "removed" or change.may_rebuild:
        # A rebuilt job stays on record, so that an apply which is cut short from here on is never taken for a first.
        stage: Stage = "removed" if change.verdict == "removed" else "upgrading"
        if state.phase == "running":
            stop(environment, state.deployment, stage)
        elif stage == "removed":
            environment.store.save_deployment(replace(state.deployment, stage=stage))
        return change
    wanted = plan.goal.definitions.by_key
    moving = {
        each.live.name
        for each in plan.changes
        if isinstance(each.live, Table) and not each.live.generic
        if each.live.name != each.definition.name or (each.action == "drop" and ("table", each.live.name) in wanted)
    }
    if state.phase == "running" and moving & {use.table.name for use in state.planned.uses}:
        stopped_at = stop(environment, state.deployment, "upgrading", needs_savepoint=True)
        return replace(change, state=replace(state, phase="interrupted", checkpoint=stopped_at))
    return change
