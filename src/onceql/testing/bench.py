"""A job as `apply` would plan it, with a test table in the place of each table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from onceql.check.checking import Checked
from onceql.environment.logins import note_login
from onceql.flink import results
from onceql.flink.ddl import create_sql
from onceql.flink.definitions import declared_by
from onceql.flink.errors import shown_at
from onceql.flink.mends import UNMENDED
from onceql.flink.settings import RUNTIME_MODE, with_current_keys
from onceql.flink.test_tables import Connectors, Event, TestTable, in_process, overwritten_partition, start_timeline
from onceql.flink.tuning import settings_to_run
from onceql.model.findings import Finding, OnceqlError, error
from onceql.model.names import Name
from onceql.model.objects import Options, Table, View
from onceql.model.rows import Arrival, Row, settled
from onceql.model.secrets import Secrets
from onceql.project.lexer import lex_one
from onceql.project.options import option_lists, redirected
from onceql.project.procedures import effect_of
from onceql.project.script import Script, ScriptStep
from onceql.project.statement import Statement
from onceql.project.usage import spellings_in, used_by
from onceql.project.variables import revealed
from onceql.testing.cases import MOST_TASKS
from onceql.testing.changes import delivered
from onceql.testing.connectors import RealConnectors
from onceql.testing.overwriting import depend_on_their_order, left_by_overwrite
from onceql.testing.rows import AT
from onceql.testing.streams.base import ChangeStream
from onceql.testing.streams.reading import stream_of, through_format
from onceql.testing.values import time_zone


class RefusedRowsError(OnceqlError):
    """The job ran, and its sink's table can't take what it wrote."""


@dataclass(frozen=True)
class Ending:
    contents: dict[Name, list[Row]]  # of each sink
    contested: set[Name]  # in a batch, the sinks that kept one of several rows for a key


class Bench(ExitStack):
    def __init__(
        self,
        check: Checked,
        script: Script,
        secrets: Secrets,
        real: RealConnectors,
        parallelism: int | None = None,
        as_batch: bool = False,
    ) -> None:
        """With `as_batch`, a streaming job's INSERTs run as batch queries over what their tables hold in the end."""
        super().__init__()
        self._stand_in, self._secrets = check.stand_in, secrets
        self._steps = [step for step in script.steps if step.kind != "query"]
        job = next((job for job in check.resolution.jobs if job.name == script.job_name), None)
        self._is_batch = as_batch or not job
        self._real = real.of(job, script) if job and not as_batch else {}
        self._updating = {use.table.name for use in job.uses if use.updates} if job else set()
        settings = {**UNMENDED, **settings_to_run(job)} if job else with_current_keys(script.job_options)
        self.settings = self._in_process(settings, parallelism)
        self.zone = time_zone(self.settings["table.local-time-zone"])
        self._session = check.stand_in.session(self.settings)
        self._session.submits(
            hiding_descriptions=False, cleans_up_classes=False
        )  # so that its graph is built as a job's
        self.sinks = {step.target for step in script.writes if step.kind == "insert"}
        self.tables: dict[Name, Table] = {}  # as they are declared
        self._test_tables: dict[Name, TestTable] = {}

        stored, definitions = [step.stored for step in self._steps], check.resolution.definitions
        spellings, temporary = spellings_in(stored, definitions), {step.defines for step in self._steps}
        for table in used_by(stored, definitions):
            if isinstance(table, Table) and table.name not in temporary:
                self._add(table, spellings[table.name])
            elif isinstance(table, View) and table.name not in temporary:
                self._reveal(table, spellings[table.name])
        self._inserts = [(step, found) for step in self._steps for found in self._prepared(step, spellings)]
        scanned = {use.table.name: use.table for use in job.sources} if job else {}  # with the options of hints
        self.streams = {name: stream_of(table, self._test_tables[name]) for name, table in scanned.items()}

    def columns_of(self, name: Name) -> Table:
        """With its metadata columns as plain ones."""
        return self._test_tables[name].table

    def held(self, given: Mapping[Name, Sequence[Arrival]]) -> dict[Name, list[Row]]:
        """What each table holds after those rows. One that is given none is empty."""
        return {name: settled([row for row, _ in given.get(name, ())], self._key_of(name)) for name in self.tables}

    def run(self, given: Mapping[Name, Sequence[Arrival]], until: int | None = None) -> Ending:
        """It can be run again."""
        moments = [arrival.at for arrivals in given.values() for arrival in arrivals if arrival.at is not None]
        span = None if self._is_batch else _span(moments, until)
        contents, contested = self.held(given), set[Name]()
        for name in self.tables:
            self._give(name, given.get(name, ()), contents[name], span[0] if span else 0)
        for group in [[insert] for insert in self._inserts] if self._is_batch else [self._inserts]:
            start_timeline(self._session, list(self._test_tables.values()), span)
            with shown_at(group[0][0].statement, group[0][0].place, spans=False):
                list(results.run(self._session, [operation for _, operation in group]).rows)
            for name, (step, operation) in {insert[0].target: insert for insert in group}.items():
                rows = self._with_written(step, operation, contents[name])
                contents[name] = self._merged(step, rows)
                if self._is_batch and depend_on_their_order(
                    replace(self.columns_of(name), options=self._options_for(step)), rows
                ):
                    contested.add(name)
                self._test_tables[name].fill([Event(row) for row in contents[name]], contents[name])
        return Ending({name: contents[name] for name in self.sinks}, contested)

    def _in_process(self, settings: Options, parallelism: int | None) -> Options:
        tasks = parallelism or min(max(int(settings.get("parallelism.default", 1)), 1), MOST_TASKS)
        if self._is_batch:
            return in_process({**settings, RUNTIME_MODE: "batch"}, None)
        checkpoints = Path(self.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        return {**in_process(settings, checkpoints), "parallelism.default": str(tasks)}

    def _give(self, name: Name, arrivals: Sequence[Arrival], contents: list[Row], start: int) -> None:
        table, sends = self.tables[name], self._real.get(name, Connectors()).sends
        if any(row.change != "+I" for row, _ in arrivals) and not (name in self._updating or table.primary_key):
            raise error("test", f"{name.object} only ever gains rows.", "give it no update and no delete.")
        key = self._key_of(name)
        if stream := self.streams.get(name):
            arrivals = self._decoded(name, arrivals, stream)
        elif self._is_batch or (key and sends == {"+I"}):
            arrivals = [Arrival(row) for row in contents]
        elif key:
            arrivals = list(delivered(arrivals, table, key, sends))
        # Keys go round the tasks, as they go round a topic's partitions. A watermark needs its rows in one order.
        spread = key if key and sends != {"+I"} and not table.watermark else lambda _: ""
        partitions: dict[str, int] = {}
        events = [
            Event(row, start if at is None else at, partitions.setdefault(spread(row), len(partitions)))
            for row, at in arrivals
        ]
        self._test_tables[name].fill(events, contents)

    def _decoded(self, name: Name, arrivals: Sequence[Arrival], stream: ChangeStream) -> list[Arrival]:
        """What the table's format reads. A batch gets the rows that are left, each read from an event of its own."""
        key = self._key_of(name)
        try:
            arrivals = [arrival for arrival in arrivals if stream.includes(arrival.row)]
            if self._is_batch:
                rows = (row for given, _ in arrivals for row in stream.decoded([given]))
                return [Arrival(row) for row in settled(rows, key)]
            if key:
                arrivals = list(delivered(arrivals, self.tables[name], key, self._real[name].sends))
            return through_format(arrivals, stream)
        except OnceqlError as failure:
            message = f"The format of {name.object} fails on a given row: {failure}"
            raise error("test", message, "change the row, or the format's options.") from failure

    def _with_written(self, step: ScriptStep, insert: object, before: list[Row]) -> list[Row]:
        """The rows that an INSERT has left in its table, and then those that it has written."""
        test_table = self._test_tables[step.target]
        written = test_table.take_written()
        if (static := overwritten_partition(insert)) is not None:
            table = replace(test_table.table, options=self._options_for(step))
            before = left_by_overwrite(table, static, before, written, self.zone)
        return [*before, *written]

    def _merged(self, step: ScriptStep, rows: list[Row]) -> list[Row]:
        try:
            merged = self._test_tables[step.target].merged(rows, self._options_for(step))
            return settled(rows, self._key_of(step.target)) if merged is None else merged
        except OnceqlError as failure:
            message = f"{step.target} can't take the rows that the job writes: {failure}"
            raise RefusedRowsError(Finding("test", message, place=step.place)) from failure

    def _options_for(self, step: ScriptStep) -> Options:
        """Those of the table that it writes, with the hints of the statement as it was typed."""
        hints = {option.key: option.value for options in option_lists(step.statement) for option in options}
        return {**self.tables[step.target].options, **hints}

    def _prepared(self, step: ScriptStep, spellings: dict[Name, set[Name]]) -> Iterator[object]:
        if step.kind == "call" and not effect_of(step).changes_rows:
            return None
        if step.kind in ("modify", "call"):
            message = f"A test can't run {step.statement.words[0]}, which the table's own connector carries out."
            raise error("test", message, "test the job's INSERTs in a job of their own.", step.statement.place())
        if step.kind == "table" and step.defines and step.statement.has("CREATE"):
            self._session.use(step.context.scope)
            parsed = self._session.parse(self._stand_in.prepared(step.statement).sql)
            table = declared_by(self._session, "table", step.defines, parsed)
            assert isinstance(table, Table)
            return self._add(table, spellings.get(step.defines, set()))
        statement = self._revealed(step.statement)
        operation = self._stand_in.play(self._session, replace(step, statement=statement))
        yield from [operation] if step.kind == "insert" else ()

    def _add(self, table: Table, spellings: set[Name]) -> None:
        names = sorted({table.name, *spellings})
        test_table = TestTable(
            self._session, table, names, self._real.get(table.name, Connectors()), table.name in self.sinks
        )
        self.tables[table.name], self._test_tables[table.name] = table, test_table
        self.callback(test_table.close)

    def _reveal(self, view: View, spellings: set[Name]) -> None:
        """Hide a view that has secrets behind a copy with their values, as a job does."""
        if self._secrets.reveal(view.query) != view.query:
            query = self._revealed(lex_one(view.query)).sql
            self._session.use(view.scope)
            for name in spellings:
                self._session.execute(create_sql(replace(view, name=name, query=query), temporary=True))

    def _revealed(self, statement: Statement) -> Statement:
        """With its secrets, and without its hints, which could name a real connector again."""
        plain = redirected(statement, lambda _: {"hint": "none"})
        if (with_secrets := revealed(plain, self._secrets)).sql != plain.sql:
            note_login()  # Flink keeps the code that it generates
        return with_secrets

    def _key_of(self, name: Name) -> Callable[[Row], str] | None:
        names, key = [column.name for column in self.columns_of(name).physical_columns], self.tables[name].primary_key
        positions = [names.index(column) for column in key]
        return (lambda row: repr([row.values[position] for position in positions])) if key else None


def _span(moments: Sequence[int], until: int | None) -> tuple[int, int] | None:
    """The first and the last moment of a test that keeps its own time."""
    if until is None:
        return (min(moments), max(moments)) if moments else None
    if not moments or until < max(moments):
        raise error("test", "`until` must come after the rows.", f"give the rows an earlier time as `{AT}`.")
    return min(moments), until
