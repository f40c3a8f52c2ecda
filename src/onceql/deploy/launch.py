"""Plans a streaming job against the live catalogs, gives its operators their ids, and submits it."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from onceql.catalogs.connection import Connection
from onceql.deploy.environment import Environment
from onceql.flink.planner import CompiledJob
from onceql.flink.rewriting import Rewrite
from onceql.flink.settings import JOB_ID, STATE_BACKEND
from onceql.model.carry import Carried, Carry
from onceql.model.endpoints import Redirect
from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import Deployment, Job, Json, Operator, Start, is_checkpoint
from onceql.model.names import Name, identifier
from onceql.model.objects import Table
from onceql.model.snapshot import Goal
from onceql.project.options import redirected
from onceql.project.script import ScriptStep, replayed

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
    ) -> None:
        """`tables` are those to use instead, by the id of the goal's. `adjust` changes generic tables' options."""
        self._environment, self._connection, self._goal, self._tables = environment, connection, goal, tables or {}
        self.job, self.flink_id, self._title = goal.job(name), uuid.uuid4().hex, title or name
        self._rewrite: Rewrite | None = None
        self._inherited: list[Operator] = []
        environment.variables.secrets_named(goal.secrets)
        with environment.progress.step(f"Planning {self._title}"):
            settings = {**self.job.settings, JOB_ID: self.flink_id, "pipeline.name": self._title}
            session = environment.session(connection, settings, self._jar_files())
            for old_name, query in self._renamed_sources():
                session.disguise(old_name, query)
            connection.pin(session, goal.definitions, self.job.script, adjust)
            start = environment.start_context(goal.definitions)
            steps = [self._fitted(replayed(step, start), adjust) for step in self.job.script]
            played = [(step, connection.play(session, step)) for step in steps]
            self._compiled = CompiledJob(session, [operation for step, operation in played if step.kind == "insert"])
            self._compiled.number_like(self.job.plan)
            self.operators = self._compiled.operators(id_prefix=self.flink_id[:8])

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
            self._rewriting().rename(old, new)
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
            **environment.cluster.submission_settings([*self._rewrite.jars, *self._jar_files()]),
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
        )
        environment.store.save_deployment(deployment)  # first, so that no job runs unrecorded
        try:
            with environment.progress.step(f"Submitting {self._title}"):
                self._compiled.submit(self.operators, state)
        except OnceqlError as failure:
            if not environment.cluster.job(self.flink_id):
                environment.store.save_deployment(replace(deployment, stage="abandoned"))
                raise error(
                    "job", f"The job {self._title} could not be submitted: {failure}", "mend that, and apply again."
                ) from failure
        return deployment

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
        cluster = self._environment.cluster
        return job.settings.get(STATE_BACKEND) or cluster.setting(STATE_BACKEND, "state.backend") or "hashmap"

    def _rewriting(self) -> Rewrite:
        self._rewrite = self._rewrite or Rewrite(self._environment.jars, self._compiled)
        return self._rewrite

    def _renamed_sources(self) -> Iterator[tuple[Name, str]]:
        """For an old job that is put back: each as it knows it, made from the table as it is now."""
        written = {use.table.name for use in self.job.uses if use.writes}
        for name in {use.table.name for use in self.job.uses if not use.temporary} - written:
            known = self._goal.definitions.by_key.get(("table", name))
            if isinstance(known, Table) and (actual := self._tables.get(known.id)):
                names = {column.id: column.name for column in actual.columns}
                pairs = [(names[column.id], column.name) for column in known.columns if column.id in names]
                if actual.name != name or any(now != was for now, was in pairs):
                    columns = ", ".join(f"{identifier(now)} AS {identifier(was)}" for now, was in pairs)
                    yield name, f"SELECT {columns} FROM {actual.name.sql}"

    def _fitted(self, step: ScriptStep, adjust: Redirect) -> ScriptStep:
        """An INSERT that names its columns, if the table is not as the job knows it.

        While a job is upgraded, its sink has both the old job's columns and the new one's, so that either can run.
        """
        statement = redirected(step.statement, adjust)
        name, reference = min(step.references.items(), key=lambda pair: pair[1].start, default=(Name(""), None))
        known = self._goal.definitions.by_key.get(("table", name))
        writes_it = any(use.writes and not use.temporary and use.table.name == name for use in self.job.uses)
        if (
            step.kind == "insert"
            and reference
            and writes_it
            and isinstance(known, Table)
            and (actual := self._tables.get(known.id))
        ):
            at = (
                statement.words.index("*/", reference.end) + 1 if statement.has("/*+", reference.end) else reference.end
            )
            has_list = statement.has("(", at) and statement.words[at + 1] not in ("SELECT", "WITH", "VALUES", "(")
            names = {column.id: column.name for column in actual.columns}
            columns = [names.get(column.id, column.name) for column in known.physical_columns]
            if (
                not has_list
                and not statement.has("PARTITION", at)
                and columns != [c.name for c in actual.physical_columns]
            ):
                statement = statement.splice(at, at, f"({', '.join(map(identifier, columns))})")
            statement = statement.splice(reference.start, reference.end, actual.name.sql)
        return replace(step, statement=statement)

    def _jar_files(self) -> list[Path]:
        pinned = [self._environment.jars.folder / jar for jar in self.job.jars if jar not in self.job.own_jars]
        return [*pinned, *map(self._environment.own_jars.file, self.job.own_jars)]


def _paired(old: list[Operator], new: list[Operator]) -> Iterator[tuple[Operator, Operator]]:
    """By role; but the one that holds the keyed state is called otherwise in one phase than in two."""
    by_role = {each.role: each for each in old}
    keyed = [each for each in old if each.state and each.role not in {operator.role for operator in new}]
    for operator in new:
        if was := by_role.get(operator.role) or (keyed.pop() if operator.state and keyed else None):
            yield was, operator
