"""One file, read from top to bottom as Flink's SQL client would."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from onceql.model.digests import digest
from onceql.model.findings import Place, error
from onceql.model.jobs import WRITING, Step, StepKind
from onceql.model.names import DEFAULT_DATABASE, Name
from onceql.model.objects import DEFAULT_CATALOG, Catalog, Key, Options, key_of
from onceql.model.python_code import CodeByModule
from onceql.model.traits import traits_in_catalog, traits_of
from onceql.project.filling import insert_for
from onceql.project.jar_paths import jars_in
from onceql.project.lexer import lex_one
from onceql.project.materialized import Refresh
from onceql.project.options import as_dict, option_lists
from onceql.project.python_modules import python_function_in
from onceql.project.references import Reference, references
from onceql.project.statement import Statement
from onceql.project.syntax import Ddl, ddl_of, module_of, only_looks, query_start, setting_of, step_kind
from onceql.seams.dialect import SETTING as DIALECT

# Steps of any other kind take effect in the session as they are read.
RUN_LATER = (*WRITING, "query", None)
_MODE = "execution.runtime-mode"


@dataclass(frozen=True)
class Setting:
    value: str
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Context:
    """What USE and SET have made current."""

    catalogs: Mapping[str, Catalog]
    defaults: Mapping[str, Setting]
    scope: Name = DEFAULT_DATABASE
    overrides: Mapping[str, Setting] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Setting]:
        return {**self.defaults, **self.overrides}

    @property
    def options(self) -> Options:
        return {key: setting.value for key, setting in self.settings.items()}

    @property
    def batch(self) -> bool:
        return self.options.get(_MODE, "").lower() == "batch"

    def table_name(self, parts: Sequence[str]) -> Name:
        return self._folded(self.scope.qualify(parts))

    def database_name(self, parts: Sequence[str]) -> Name:
        return self._folded(Name(*[self.scope.catalog, *parts][-2:]))

    def name_of(self, ddl: Ddl) -> Name:
        if ddl.kind == "catalog":
            return Name(*ddl.parts)
        return (self.database_name if ddl.kind == "database" else self.table_name)(ddl.parts)

    def after(self, statement: Statement) -> "Context | None":
        """The context that a USE, SET or RESET leaves; None for any other statement."""
        if statement.words[0] in ("SET", "RESET"):
            key, value = setting_of(statement)
            kept = {k: v for k, v in self.overrides.items() if k != key and (key or statement.has("SET"))}
            if key == DIALECT and statement.dialect:  # Flink is given translations
                value = None
            return replace(self, overrides=kept if value is None else kept | {key: Setting(value, statement.place(1))})
        if statement.has("USE") and not statement.has("USE MODULES"):
            return replace(self, scope=self._used(statement))
        return None

    def _used(self, statement: Statement) -> Name:
        start = statement.after("CATALOG", 1)
        parts, end = statement.name_at(start)
        if end < len(statement.tokens) or not 1 <= len(parts) <= 3 - start:
            fix = "write USE CATALOG name or USE database, and end it with `;`."
            raise error("syntax", "Expected one name after USE.", fix, statement.place(end))
        if start == 1:
            return self.database_name(parts)
        catalog = self.catalogs.get(parts[0])
        return catalog.default_database if catalog else Name(parts[0], "default")

    def _folded(self, name: Name) -> Name:
        return self.catalogs[name.catalog].fold(name) if name.catalog in self.catalogs else name


@dataclass(frozen=True, eq=False)
class Scoped:
    """A statement, with what was current where it stands."""

    statement: Statement
    context: Context

    @property
    def declares(self) -> Name | None:
        return None

    @cached_property
    def all_references(self) -> list[tuple[Name, Reference]]:
        return [(self.context.table_name(reference.parts), reference) for reference in references(self.statement)]

    @cached_property
    def references(self) -> dict[Name, Reference]:
        """The first to each."""
        return dict(reversed(self.all_references))

    @cached_property
    def mentions(self) -> tuple[str, ...]:
        return mentions_in([self])


def mentions_in(statements: Iterable[Scoped]) -> tuple[str, ...]:
    """Each word that may be the last name of a table or a view, in small letters."""
    words = {token.value.lower() for scoped in statements for token in scoped.statement.tokens if token.is_name}
    words |= {word.partition("$")[0] for word in words if "$" in word}  # as in the system table t$files
    return tuple(sorted(map(sys.intern, words)))


@dataclass(frozen=True)
class ScriptStep(Scoped):
    kind: StepKind | None  # None for what we don't know: Flink may find a syntax error in it
    defines: Name | None = None  # a temporary table or view
    joins_previous: bool = False  # in one statement set
    replaces_all: bool = False  # an INSERT OVERWRITE of ours, which must leave none of the table's old rows

    @property
    def declares(self) -> Name | None:
        return self.defines

    @property
    def writes(self) -> bool:
        return self.kind in WRITING

    @property
    def target(self) -> Name:
        """The table that it writes, unless it is a CALL."""
        return self.all_references[0][0]

    @property
    def place(self) -> Place:
        """The table that it writes, else its first word."""
        first = min(self.references.values(), key=lambda reference: reference.start, default=None)
        return self.statement.place(first.start, first.end) if first and self.writes else self.statement.place()

    @property
    def stored(self) -> Step:
        return Step(self.kind or "query", self.statement.sql, self.context.scope)


def replayed(step: Step, start: Context) -> ScriptStep:
    """A step of a snapshot, ready to run again."""
    return ScriptStep(lex_one(step.sql, "<snapshot>"), replace(start, scope=step.scope), step.kind)


@dataclass(frozen=True)
class ObjectStatement(Scoped):
    """A CREATE, ALTER or DROP of something that every file sees."""

    ddl: Ddl
    name: Name
    steps: Sequence[ScriptStep]  # of its file
    steps_before: int

    @property
    def declares(self) -> Name | None:
        return self.name

    @property
    def earlier_steps(self) -> list[ScriptStep]:
        """Those that set its session up."""
        return [step for step in self.steps[: self.steps_before] if step.kind not in RUN_LATER]

    @cached_property
    def key(self) -> Key:
        return key_of(self.ddl.kind, self.name)

    @cached_property
    def place(self) -> Place:
        return self.statement.place(self.ddl.name_start, self.ddl.name_end)


@dataclass(eq=False)
class Script:
    """What is derived from it is kept, so ask only once all its statements are read."""

    file: str
    context: Context  # after the last statement read
    steps: list[ScriptStep] = field(default_factory=list)
    objects: list[ObjectStatement] = field(default_factory=list)
    uses: list[tuple[Name, Place]] = field(default_factory=list)
    settings: list[tuple[str, Setting]] = field(default_factory=list)
    recorded_python: CodeByModule = field(default_factory=dict)  # if it is a snapshot's job

    @cached_property
    def writes(self) -> list[ScriptStep]:
        return [step for step in self.steps if step.writes]

    @cached_property
    def batch(self) -> bool:
        return any(step.context.batch for step in self.writes)

    @property
    def job_options(self) -> Options:
        return self.writes[0].context.options

    @cached_property
    def job_name(self) -> str:
        return self.writes[0].context.options.get("pipeline.name") or PurePosixPath(self.file).stem

    @property
    def statements(self) -> list[Statement]:
        return [scoped.statement for scoped in (*self.objects, *self.steps)]

    @cached_property
    def digest(self) -> str:
        """Of what it says, with its variables filled in."""
        settings = [(key, setting.value) for key, setting in self.settings]
        uses = [name for name, _ in self.uses]
        return digest(self.file, [statement.sql for statement in self.statements], settings, uses)

    @cached_property
    def mentions(self) -> tuple[str, ...]:
        return mentions_in((*self.objects, *self.steps))

    @cached_property
    def names(self) -> list[Name]:
        """All that it declares or uses."""
        referenced = (name for scoped in (*self.objects, *self.steps) for name in scoped.references)
        return [*(name for name, _ in self.uses), *(scoped.name for scoped in self.objects), *referenced]

    @cached_property
    def parents(self) -> dict[tuple[str, ...], Place]:
        """The catalogs and databases that it uses or creates something in, each where it first does so."""
        created = (scoped for scoped in self.objects if scoped.ddl.verb == "CREATE" and scoped.name.database)
        named = [*self.uses, *((scoped.name.parent, scoped.place) for scoped in created)]
        parents: dict[tuple[str, ...], Place] = {}
        for name, place in sorted(named, key=lambda pair: pair[1]):
            parents.setdefault(name.parts, place)
        return parents

    @cached_property
    def option_lists(self) -> list[Options]:
        sound = (statement for statement in self.statements if not statement.broken)
        return [
            found for statement in sound for found in (*map(as_dict, option_lists(statement)), *module_of(statement))
        ]

    @cached_property
    def jars(self) -> list[tuple[str, Place]]:
        """As its statements name them."""
        found = ((statement, at) for statement in self.statements for at in jars_in(statement))
        return [(statement.tokens[at].value, statement.place(at)) for statement, at in found]

    @cached_property
    def python_functions(self) -> list[str]:
        return list(filter(None, map(python_function_in, self.statements)))

    def read(self, statement: Statement, joins_previous: bool = False) -> None:
        if changed := self.context.after(statement):
            if statement.has("USE"):
                self.uses.append((changed.scope, statement.place(len(statement.tokens) - 1)))
            self.settings += [(k, v) for k, v in changed.overrides.items() if v is not self.context.overrides.get(k)]
            self.context = changed
        elif ddl := ddl_of(statement):
            self._read_ddl(statement, ddl)
        elif not only_looks(statement):
            self.steps.append(ScriptStep(statement, self.context, step_kind(statement), None, joins_previous))

    def _read_ddl(self, statement: Statement, ddl: Ddl) -> None:
        name = self.context.name_of(ddl)
        if ddl.materialized and ddl.verb == "ALTER":
            fix = "edit its CREATE. To suspend, resume or refresh it, use `onceql job stop`, `job start` or `run`."
            raise error("statement", f"A project doesn't alter the materialized table {name}.", fix, statement.place())
        if ddl.temporary and ddl.kind not in ("catalog", "database"):
            self.steps.append(ScriptStep(statement, self.context, ddl.kind, None if ddl.kind == "function" else name))
            return
        declared = ObjectStatement(statement, self.context, ddl, name, self.steps, len(self.steps))
        self.objects.append(declared)
        if ddl.verb == "CREATE" and ddl.kind == "table" and query_start(statement):
            self.steps.append(_filling(declared))


def _filling(create: ObjectStatement) -> ScriptStep:
    """CREATE TABLE … AS declares the table, and is the INSERT that fills it."""
    statement, context = create.statement, create.context
    options = {} if statement.broken else as_dict(next(option_lists(statement), []))
    catalog = context.catalogs.get(create.name.catalog, DEFAULT_CATALOG)
    traits = traits_of(options["connector"]) if "connector" in options else traits_in_catalog(catalog.type)
    if create.ddl.materialized and (refresh := Refresh.of(statement)):
        context = _refreshing(context, refresh)
        # With a date formatter, Flink too keeps the partitions that a refresh gives no row.
        overwrites = refresh.is_full
        replaces = overwrites and not any(key.startswith("partition.fields.") for key in options)
    else:  # Flink drops the table and creates it again, which leaves the rows of a generic one where they are
        overwrites = replaces = create.ddl.replaces and context.batch and traits.held_by_catalog
    hint = traits.options_to_overwrite_all if replaces else {}
    return ScriptStep(insert_for(statement, create.ddl, overwrites, hint), context, "insert", replaces_all=replaces)


def _refreshing(context: Context, refresh: Refresh) -> Context:
    settings = dict(context.overrides)
    if refresh.is_full != context.batch:
        settings[_MODE] = Setting("batch" if refresh.is_full else "streaming", refresh.place)
    if not refresh.is_full:
        settings.setdefault("execution.checkpointing.interval", Setting(f"{refresh.seconds} s", refresh.place))
    return replace(context, overrides=settings)
