"""Statements that run once against the applied catalogs: those of `sql`, and of a batch job."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from onceql.check.endings import for_a_look, require_an_end_as_a_stream, unchecked_updates
from onceql.check.leaks import require_no_leak
from onceql.deploy.access.statements import StatementGuard
from onceql.deploy.applied import Applied
from onceql.deploy.ledger.records import signing, writes_by
from onceql.deploy.planning.preflight import clashing_jars
from onceql.environment.delivery_context import EnvironmentContext
from onceql.environment.environment import Environment
from onceql.flink import procedures, results
from onceql.flink.definitions import declared_by, sink_of
from onceql.flink.errors import REQUIRE_ON_CONFLICT, FlinkError, shown_at
from onceql.flink.session import Session
from onceql.flink.settings import JOB_ID, RUNTIME_MODE, with_current_keys
from onceql.model.findings import Finding, OnceqlError, error, errors_in
from onceql.model.ledger import Write
from onceql.model.names import Name
from onceql.model.objects import Options, Table, View
from onceql.model.rows import Result, Row
from onceql.model.secrets import starred
from onceql.model.traits import settings_of_all
from onceql.project.lexer import lex
from onceql.project.options import as_dict, option_lists, redirected
from onceql.project.oversized import require_within_limits
from onceql.project.preparing import prepared
from onceql.project.procedures import call_in
from onceql.project.script import RUN_LATER, Script, ScriptStep
from onceql.project.syntax import module_of, only_looks, unwrap_statement_sets
from onceql.project.usage import used_by
from onceql.query.procedures import Procedures
from onceql.seams.connector import Connector, Following
from onceql.seams.registry import all_connectors, deliveries_of

_NOTHING = Result((), iter(()))


class Console:
    """USE, SET and temporary objects last from one call to the next. Each statement gets a session of its own."""

    def __init__(
        self,
        environment: Environment,
        applied: Applied,
        title: str = "onceql sql",
        writer: str = "`onceql sql`",
        allow: Collection[str] = (),
    ) -> None:
        """`title` names its jobs: Flink would name a query after its text, secrets and all.

        `writer` is what the ledger calls it, and `allow` holds the hazards that its procedures may have.
        """
        self._title, self._writer = title, writer
        self._environment, self._applied, self._connection = environment, applied, applied.connection
        self._classpath = list(applied.classpath)
        self._context = environment.start_context(applied.definitions)
        self._setup: list[ScriptStep] = []
        self._guard = StatementGuard(environment, applied.connection, applied.definitions)
        self._procedures = Procedures(environment, applied, allow, writer)

    @property
    def scope(self) -> Name:
        return self._context.scope

    def names(self) -> list[str]:
        """What is worth completing: full names, those that need no more in the current database, and columns."""
        definitions = self._applied.definitions
        relations = definitions.relations
        databases = {database.name.database for database in definitions.databases}
        names = {str(definition.name) for definition in definitions} | databases
        names |= {relation.name.object for relation in relations if relation.name.parent == self.scope}
        return sorted(names | {column.name for relation in relations for column in relation.columns})

    def execute(self, sql: str, follow: bool = False) -> Iterator[Result]:
        """A result for each statement that has rows. Read it before asking for the next."""
        findings: list[Finding] = []
        typed = lex(sql)
        for foreign in (statement for statement in typed if statement.dialect):
            message = f"onceql reads only DDL in the {foreign.dialect} dialect, and only in the project's files."
            raise error("statement", message, "remove this SET, and write Flink SQL.", foreign.place())
        statements = [prepared(lexed, self._environment.variables, findings) for lexed in typed]
        unwrapped = list(unwrap_statement_sets(statements, findings))
        if errors := errors_in(findings):
            raise OnceqlError(*errors)
        script = Script("<sql>", self._context)
        for statement, joins_previous in unwrapped:
            if only_looks(statement):
                script.steps.append(ScriptStep(statement, script.context, None))
            else:
                script.read(statement, joins_previous)
        if script.objects:
            message = (
                "Catalog objects are declared in the project's files, so that every change is planned and recorded."
            )
            raise error(
                "statement", message, "put it in a file and apply it, or make it TEMPORARY.", script.objects[0].place
            )
        require_within_limits([*self._setup, *script.steps], self._applied.definitions)
        for scope, place in script.uses:
            with shown_at(statements[0], place, spans=False):
                self._connection.ddl_session.use(scope)
        self._context = script.context
        yield from (result for result in self.run(script.steps, follow) if result.columns)

    def admit(self, steps: Sequence[ScriptStep]) -> None:
        """Refuse them all before the first is run."""
        self._guard.admit([*self._setup, *steps])
        for step in (step for step in steps if step.kind == "call"):
            self._procedures.admit(step)

    def run(self, steps: Sequence[ScriptStep], follow: bool = False) -> Iterator[Result]:
        """A result for each step or statement set. INSERTs have ended by the time theirs, which is empty, comes."""
        self.admit(steps)
        groups: list[list[ScriptStep]] = []
        for step in steps:
            if not step.joins_previous:
                groups.append([])
            groups[-1].append(step)
        for group in groups:
            self._classpath = list(
                dict.fromkeys([*self._classpath, *self._environment.job_jars.load(_options_in(group))])
            )
            running = self._environment.progress.step("Running the statement")
            with running, self._guard.refusing(group), shown_at(group[0].statement, group[0].place, spans=False):
                result = self._run_group(group, follow) if group[0].kind in RUN_LATER else self._set_up(group[0])
            yield result
            self._applied.query_holds.release()

    def _set_up(self, step: ScriptStep) -> Result:
        session = self._session([step], streaming=True, bounded=False)
        if step.kind == "table" and step.defines and step.statement.has("CREATE"):
            session.use(step.context.scope)
            with shown_at(step.statement):
                table = declared_by(session, "table", step.defines, session.parse(step.statement.sql))
            if isinstance(table, Table):
                self._environment.target.serve([table])
        self._connection.play(session, step)
        self._setup.append(step)
        return _NOTHING

    def _run_group(self, group: list[ScriptStep], follow: bool) -> Result:
        first = group[0]
        if first.kind == "call":
            return self._call(first)
        if first.kind is None and not only_looks(first.statement):
            self._connection.play(self._session(group, streaming=True, bounded=False), first)
            raise error("statement", f"onceql doesn't run {first.statement.words[0]} statements.", None, first.place)
        try:
            return self._submit(group, streaming=follow or first.kind is None, bounded=not follow)
        except FlinkError as failure:
            if "unbounded" in str(failure):
                fix = "pass --follow to read it until Ctrl-C."
                raise FlinkError(
                    replace(failure.finding, message=str(failure).split(". ")[0] + ".", fix=fix)
                ) from failure
            if not results.needs_a_stream(failure):
                raise
        require_an_end_as_a_stream([*self._setup, *group], self._applied.definitions, "pass --follow.")
        return self._submit(group, streaming=True, bounded=True).settled()

    def _call(self, step: ScriptStep) -> Result:
        session = self._session([step], streaming=False, bounded=True)
        operation, cluster = self._connection.play(session, step), self._environment.placement.cluster(self._title)
        with self._procedures.running(step):
            return procedures.call(session, operation, cluster, self._environment.progress)

    def _submit(self, group: list[ScriptStep], streaming: bool, bounded: bool) -> Result:
        first = group[0]
        session, secrets = self._session(group, streaming, bounded), self._environment.variables.secrets
        adjust = partial(for_a_look, bounded=bounded)
        require_no_leak(self._connection, self._applied.definitions, secrets, [*self._setup, *group], streaming, adjust)
        operations = [self._connection.play(session, step, reveal=first.kind is not None) for step in group]
        for sink in (sinks := list(filter(None, map(sink_of, operations)))):
            self._environment.target.admit_write(sink)
            if streaming and sink.traits.needs_checked_updates and results.has_updates(session, operations):
                raise unchecked_updates(sink)
        clean_ups = self._edit_for_delivery(session, group, sinks, streaming)
        with self._noting_writes(group):
            cluster = self._environment.placement.cluster(self._title)
            result = results.run(session, operations, cluster, self._environment.progress)
        if first.writes:
            try:
                with ExitStack() as running:
                    for clean_up in clean_ups:
                        running.enter_context(clean_up)
                    list(result.rows)
            finally:
                self._note_writes(group)  # again, since a rewind must know when the rows arrived
            for name in dict.fromkeys(sink.name for sink in sinks):
                self._environment.progress.done(f"Wrote to {name}")
            return _NOTHING
        if first.kind is None:  # SHOW CREATE TABLE prints what a catalog holds, which may be in clear
            hide = self._environment.variables.secrets.hide
            rows = [
                Row(row.change, tuple(starred(hide(v)) if isinstance(v, str) else v for v in row.values))
                for row in result.rows
            ]
            return Result(result.columns, iter(rows))
        return result

    def _edit_for_delivery(
        self, session: Session, group: list[ScriptStep], sinks: list[Table], streaming: bool
    ) -> list[AbstractContextManager[None]]:
        """Return the contexts in which it is to run, which close its transactions if it fails."""
        clean_ups = []
        for delivery in deliveries_of(self._delivering(group)):
            settings = {**self._environment.job_defaults(), **with_current_keys(group[0].context.options)}
            edit, clean_up = delivery.edit_for_statement(
                EnvironmentContext(self._environment), sinks, settings, streaming
            )
            session.before_submission.append(edit)
            clean_ups.append(clean_up)
        return clean_ups

    def _delivering(self, group: list[ScriptStep]) -> list[Connector]:
        """Return the connectors that have a delivery, as far as their jars may be used."""
        jars = [jar.name for jar in self._jars_for([*self._setup, *group])]
        return [
            connector
            for connector in all_connectors()
            if connector.delivery
            and any(jar.startswith(f"flink-connector-{connector.traits.artifact}") for jar in jars)
        ]

    @contextmanager
    def _noting_writes(self, group: list[ScriptStep]) -> Iterator[None]:
        """First, so that no row is written unrecorded. If the block starts no job, it is taken back."""
        store = self._environment.store
        before = self._note_writes(group)
        try:
            yield
        except OnceqlError:
            for write, earlier in before.items():
                if earlier:
                    store.add_to_ledger(writes=[earlier])
                else:
                    store.remove_write(write)
            raise

    def _note_writes(self, group: list[ScriptStep]) -> dict[Write, Write | None]:
        """Returns each with what the ledger had in its place."""
        if not (writes := [write for _, write in self._writes_by(group)]):
            return {}
        store = self._environment.store
        noted = {write.sink: write for write in store.writes() if write.writer == self._writer}
        store.add_to_ledger(writes=[write.after(noted.get(write.sink)) for write in writes])
        return {write: noted.get(write.sink) for write in writes}

    def _writes_by(self, group: list[ScriptStep]) -> list[tuple[Table, Write]]:
        return list(writes_by(self._writer, [*self._setup, *group], self._applied.definitions, datetime.now(UTC)))

    def _session(self, group: list[ScriptStep], streaming: bool, bounded: bool) -> Session:
        first = group[0]
        defaults = self._environment.job_defaults() if streaming and first.writes else {}
        sinks = [table for table, _ in self._writes_by(group)]
        settings = {
            **defaults,
            REQUIRE_ON_CONFLICT: "false",  # a statement at the prompt means the same on every version
            **({} if bounded else settings_of_all(lambda traits: traits.settings_to_follow)),
            **(signing(self._environment.tenancy().signature, sinks, first.context.options) if sinks else {}),
            "pipeline.name": self._title,
            **first.context.options,
            RUNTIME_MODE: "streaming" if streaming else "batch",
        }
        if any(table.traits.commits_name_their_job for table in sinks):
            settings[JOB_ID] = (self._environment.tenancy().job_id_prefix + uuid.uuid4().hex)[:32]
        jars = self._jars_for([*self._setup, *group])
        cluster = self._environment.placement.cluster(self._title)
        if delivering := self._delivering(group):
            jars = [*jars, *(delivery.jar(self._environment.jars) for delivery in deliveries_of(delivering))]
            ours = {jar.name for jar in jars if any(connector.traits.artifact in jar.name for connector in delivering)}
            if first.kind in ("query", "insert") and (clashes := list(clashing_jars(cluster, ours))):
                raise OnceqlError(*clashes)
        followings = self._followings(jars, settings) if not bounded and first.kind in ("query", "insert") else []
        jars = [*jars, *(following.jar for following in followings)]
        session = self._environment.job_sessions.open(self._connection, settings, jars, cluster)
        session.before_submission += [following.edit for following in followings]
        self._guard.watch(session)
        session.before_submission.append(self._applied.query_holds.assign)
        reveal = first.kind is not None  # EXPLAIN would print a secret in forms that can't be found again
        adjust = partial(for_a_look, bounded=bounded)
        steps = [step.stored for step in (*self._setup, *group)]
        used = [table for table in used_by(steps, self._applied.definitions) if isinstance(table, Table)]
        self._environment.target.serve(used, self._applied.definitions.tables)
        self._connection.pin(session, self._applied.definitions, steps, adjust, reveal)
        for step in self._setup:
            self._connection.play(session, replace(step, statement=redirected(step.statement, adjust)), reveal)
        return session

    def _followings(self, jars: list[Path], settings: Options) -> list[Following]:
        offered = (connector.following(jars, settings, self._environment.jars) for connector in all_connectors())
        return list(filter(None, offered))

    def _jars_for(self, steps: list[ScriptStep]) -> list[Path]:
        """All of them for a table that the project doesn't declare, or a view, which may read one."""
        definitions = self._applied.definitions
        used = used_by((step.stored for step in steps), definitions)
        known = {*(definition.name for definition in used), *(step.defines for step in steps)}
        if any(name not in known for step in steps for name in step.references) or any(
            isinstance(definition, View) for definition in used
        ):
            return self._classpath
        options = [
            t.options if t.generic else definitions.catalog_of(t.name).options for t in used if isinstance(t, Table)
        ]
        options += [definitions.catalog_of(call_in(step).name).options for step in steps if step.kind == "call"]
        return self._environment.job_jars.load([*options, *_options_in(steps)])


def _options_in(steps: Sequence[ScriptStep]) -> list[Options]:
    lists = [as_dict(options) for step in steps for options in option_lists(step.statement)]
    return [*lists, *(dict(options) for step in steps for options in module_of(step.statement))]
