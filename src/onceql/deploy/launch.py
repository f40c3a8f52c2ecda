"""Plans a streaming job against the live catalogs, gives its operators their ids, and submits it."""

import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from onceql.catalogs.connection import Connection
from onceql.deploy.environment import Environment
from onceql.deploy.fitting import Fitting
from onceql.deploy.positions import skipped_by
from onceql.flink.cluster import Cluster
from onceql.flink.compiler import own_jar
from onceql.flink.errors import FlinkError
from onceql.flink.planner import CompiledJob
from onceql.flink.rewriting import Rewrite
from onceql.flink.session import load_connectors
from onceql.flink.settings import CHECKPOINT_FOLDER, JOB_ID, STATE_BACKEND
from onceql.flink.tuning import QUICK_JSON, SKIP_FIELDS, is_on, with_tuned_formats
from onceql.model.carry import Carried, Carry
from onceql.model.endpoints import Redirect
from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import AsRun, Deployment, Job, Json, Operator, Start, is_checkpoint
from onceql.model.objects import Definitions, Table
from onceql.model.snapshot import Goal
from onceql.plan.state.verdict import judge
from onceql.project.options import redirected
from onceql.project.script import replayed

_UNANSWERED = re.compile(r"(?i)connect|channel|time(d )?out|gateway|retries")
_STATELESS_ROLES = ("local-group-aggregate", "constraint-validator", "timestamp-inserter", "row-kind-setter")


class Launch:
    """Making one changes nothing, so it is made while the job that it replaces still runs."""

    def __init__(
        self,
        environment: Environment,
        connection: Connection,
        goal: Goal,
        name: str,
        tables: Mapping[str, Table] | None = None,
        adjust: Redirect = dict,
        title: str | None = None,
        cluster: Cluster | None = None,
    ) -> None:
        """`tables` are those to use instead, by the id of the goal's. `adjust` changes generic tables' options."""
        self._environment, self._connection, self._goal = environment, connection, goal
        self.job, self.flink_id, self._title = goal.job(name), uuid.uuid4().hex, title or name
        self.cluster, self._adjust = cluster or environment.cluster(name), adjust
        self._rewrite: Rewrite | None = None
        self._inherited: list[Operator] = []
        environment.secrets_of(goal)
        self._fitting, self._as_run = Fitting(self.job, goal.definitions, tables or {}), None
        with environment.progress.step(f"Planning {self._title}"):
            self._compiled = self._compile(reveal=True)
            self.operators = self._compiled.operators(id_prefix=self.flink_id[:8])
            if self._fitting.changes_columns:
                with_no_secret = self._compile(reveal=False) if goal.secrets else self._compiled
                self._as_run = self._fitting.as_run(with_no_secret.plan)

    def _compile(self, reveal: bool) -> CompiledJob:
        environment, connection, definitions = self._environment, self._connection, self._goal.definitions
        settings = {**self.job.settings, JOB_ID: self.flink_id, "pipeline.name": self._title}
        tuned_json = is_on(self.job, SKIP_FIELDS) or is_on(self.job, QUICK_JSON)
        load_connectors(formats := [own_jar("json", environment.jars)] if tuned_json else [])
        shipped = [*self._jar_files(), *(formats if is_on(self.job, QUICK_JSON) else ())]
        session = environment.session(connection, settings, shipped, self.cluster)
        for old_name, query in self._fitting.renamed_sources():
            session.disguise(old_name, query)
        connection.pin(session, with_tuned_formats(self.job, definitions), self.job.script, self._adjust, views=reveal)
        start, inserts = environment.start_context(definitions), []
        for step in (self._fitting.fitted(replayed(each, start)) for each in self.job.script):
            step = replace(step, statement=redirected(step.statement, self._adjust))
            operation = connection.play(session, step, reveal)
            inserts += [operation] * (step.kind == "insert")
        compiled = CompiledJob(session, inserts)
        compiled.number_like(self.job.plan)
        return compiled

    def follow(self, old: Deployment) -> None:
        """Prepare to go on from its state. The edits come from the plans that really run."""
        snapshot = self._environment.store.snapshot(old.snapshot)
        before = _as_it_runs(snapshot.job(old.job), snapshot.definitions, old.as_run)
        judgement = judge(*before, *_as_it_runs(self.job, self._goal.definitions, self._as_run))
        if judgement.verdict == "rebuild":
            message = f"Against the live tables, {self.job.name} can't go on: {'; '.join(judgement.reasons)}."
            raise error("job", message, "apply the edit of the job first, and that of its tables afterwards.")
        self.inherit(old.operators, judgement.carry)

    def inherit(self, recorded: tuple[Operator, ...], carry: Carry) -> None:
        """Take over the ids of the operators that go on, and prepare the edits that their state needs."""
        uids: dict[str, str] = {}
        dropped = [each for each in recorded if each.node in carry.dropped_nodes]
        for carried in carry.carried:
            old = [each for each in recorded if each.node in carried.old_nodes]
            for was, operator in _paired(old, [each for each in self.operators if each.node in carried.new_nodes]):
                old.remove(was)
                uids[operator.uid] = was.uid
                self._inherited.append(replace(operator, uid=was.uid))
                if operator.state and (carried.moves_anything or was.state != operator.state):
                    self._edit_state(was, operator, carried)
            dropped += [each for each in old if each.role not in _STATELESS_ROLES]
        for operator in dropped:  # never by allowNonRestoredState, which would hide a mistake of ours too
            self._rewriting().drop(operator.uid)
        # A checkpoint notes which operators had finished, stateless ones included.
        taken = {*uids.values(), *(each.uid for each in dropped)}
        spare = {(each.node, each.role): each.uid for each in recorded if each.role == "calc" and each.uid not in taken}
        self.operators = tuple(
            replace(each, uid=uids.get(each.uid) or spare.pop((each.node, each.role), each.uid))
            for each in self.operators
        )

    def adopt_stock_ids(self) -> Json:
        """Prepare to take the state of this job as Flink's own client runs it. Returns that job's plan."""
        plan, stock = self._compiled.stock_graph()
        for old, new in zip(stock, self._compiled.own_graph(self.operators), strict=True):
            self._rewriting().rename(old, new, self.operators)
        return plan

    def rewritten(self, state: str, writer: Job | None = None) -> str:
        """An edited copy of a savepoint or a checkpoint, if this job needs one. `writer` left it, if not this job."""
        environment, backend = self._environment, self._backend_of(writer or self.job)
        if is_checkpoint(state) and (self._rewrite or backend != self._backend_of(self.job)):
            for operator in (each for each in self._inherited if each.state):
                self._rewriting().make_canonical(operator)
        if self._rewrite is None:
            return state
        target = f"{environment.savepoint_folder}/rewritten-{self.flink_id}"
        settings = {
            "parallelism.default": self.job.settings.get("parallelism.default", "1"),
            **self.cluster.submission_settings([*self._rewrite.jars, *self._jar_files()]),
        }
        with environment.progress.step(f"Rewriting the state of {self.job.name}"):
            self._rewrite.run(state, backend, target, f"{self.job.name} (rewriting state)", settings)
        return target

    def submit(
        self,
        snapshot_id: str,
        state: str | None = None,
        replaces: Deployment | None = None,
        mixed_history: tuple[str, ...] = (),
        starts_at: Start | None = None,
    ) -> Deployment:
        environment = self._environment
        deployment = Deployment(
            self.flink_id,
            self._title,
            snapshot_id,
            self.operators,
            state,
            replaces=replaces,
            mixed_history=mixed_history,
            starts_at=starts_at,
            secret_hashes=environment.secret_hashes(self.job),
            cluster="" if environment.target.redirects else self.cluster.address,
            checkpoint_folder=environment.target.job_settings(self.job.settings)[CHECKPOINT_FOLDER].rstrip("/"),
            as_run=self._as_run,
            skipped={} if state else skipped_by(environment, self._connection, self.job, self._adjust),
        )
        self._cancel_latecomers()
        environment.store.save_deployment(deployment)  # first, so that no job runs unrecorded
        try:
            with environment.progress.step(f"Submitting {self._title}"):
                self._compiled.submit(self.operators, state)
        except OnceqlError as failure:
            refused = isinstance(failure, FlinkError) and not _UNANSWERED.search(str(failure))
            if not (self.cluster.job(self.flink_id) if refused else self.cluster.has_arrived(self.flink_id)):
                environment.store.save_deployment(replace(deployment, stage="abandoned"))
                raise error(
                    "job", f"The job {self._title} could not be submitted: {failure}", "mend that, and apply again."
                ) from failure
        return deployment

    def _cancel_latecomers(self) -> None:
        """A submission that we gave up for lost may have arrived since."""
        environment = self._environment
        for earlier in (each for each in environment.store.history_of(self._title) if each.stage == "abandoned"):
            cluster = environment.target.cluster_of(earlier)
            if cluster and (status := cluster.job(earlier.flink_id)) and status.active:
                cluster.cancel(earlier.flink_id)

    def _edit_state(self, was: Operator, operator: Operator, carried: Carried) -> None:
        if carried.key is None:
            if any(was.state.get(name, types) != types for name, types in operator.state.items()):
                raise error(
                    "job",
                    f"The {operator.role} of {self.job.name} would keep other types than it did.",
                    f"pass --rebuild {self.job.name}.",
                )
            return
        self._rewriting().edit(was.uid, operator, carried.key, carried.states)

    def _backend_of(self, job: Job) -> str:
        return job.settings.get(STATE_BACKEND) or self.cluster.setting(STATE_BACKEND, "state.backend") or "hashmap"

    def _rewriting(self) -> Rewrite:
        self._rewrite = self._rewrite or Rewrite(self._environment.jars, self._compiled)
        return self._rewrite

    def _jar_files(self) -> list[Path]:
        pinned = [self._environment.jars.folder / jar for jar in self.job.jars if jar not in self.job.own_jars]
        return [*pinned, *map(self._environment.own_jars.file, self.job.own_jars)]


def _as_it_runs(job: Job, definitions: Definitions, as_run: AsRun | None) -> tuple[Job, Definitions]:
    if as_run is None:
        return job, definitions
    tables = (*(table for table in definitions.tables if table.generic), *as_run.tables)
    return replace(job, plan=as_run.plan, uses=as_run.uses), replace(definitions, tables=tables)


def _paired(old: list[Operator], new: list[Operator]) -> Iterator[tuple[Operator, Operator]]:
    """By role; but the one that holds the keyed state is called otherwise in one phase than in two."""
    by_role = {each.role: each for each in old}
    keyed = [each for each in old if each.state and each.role not in {operator.role for operator in new}]
    for operator in new:
        if was := by_role.get(operator.role) or (keyed.pop() if operator.state and keyed else None):
            yield was, operator
