"""A project's catalogs, open, and Flink sessions on them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from onceql.catalogs.base import OpenCatalog
from onceql.catalogs.explain import explained
from onceql.catalogs.gravitino.route import ROUTED, CatalogStore, Routed
from onceql.catalogs.kinds import catalog_kinds, kind_of
from onceql.catalogs.memory import MemoryCatalog
from onceql.catalogs.metastore import client
from onceql.catalogs.metastore.watch import MetastoreWatch
from onceql.catalogs.placeholders import is_placeholder
from onceql.flink.availability import without_implied
from onceql.flink.ddl import create_sql
from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import Java
from onceql.flink.python.functions import PythonLibrary
from onceql.flink.session import Session
from onceql.flink.views import ResolvedViews
from onceql.jars.cache import JarCache
from onceql.model.endpoints import Redirect, endpoints
from onceql.model.findings import OnceqlError, did_you_mean, error
from onceql.model.jobs import Step
from onceql.model.moves import Move
from onceql.model.names import Name
from onceql.model.objects import (
    DEFAULT_CATALOG,
    Catalog,
    Database,
    Definition,
    Definitions,
    Function,
    Options,
    Table,
    View,
    key_of,
)
from onceql.model.plan import LiveObject
from onceql.model.secrets import Secrets
from onceql.model.snapshot import TrashedTable
from onceql.model.traits import traits_of
from onceql.project.jar_paths import jar_path, with_absolute_jars
from onceql.project.lexer import lex_one
from onceql.project.options import redirected
from onceql.project.python_modules import python_function_in
from onceql.project.script import RUN_LATER, ScriptStep
from onceql.project.statement import Statement
from onceql.project.syntax import ddl_of
from onceql.project.usage import functions_used_by, spellings_in, used_by
from onceql.project.variables import revealed

D = TypeVar("D", bound=Definition)


class Connection:
    """Takes definitions and statements as declared. Redirection, jar paths and secrets are applied here."""

    def __init__(
        self,
        root: Path,
        redirect: Redirect,
        secrets: Secrets,
        store_secrets: bool = False,
        describe: Redirect | None = None,
        jars: JarCache | None = None,
        python: PythonLibrary | None = None,
    ) -> None:
        """`describe` redirects what is only stored, for which no server need run."""
        self._describe, self._python = describe, python
        self._root, self._redirect, self._secrets = root, redirect, secrets
        self._store_secrets, self._jars, self._watch = store_secrets, jars or JarCache.of_user(), MetastoreWatch()
        self.halfway: Move | None = None  # it reads as finished, and the table's files are refused
        self._open: dict[str, OpenCatalog] = {DEFAULT_CATALOG.name.catalog: MemoryCatalog(DEFAULT_CATALOG)}
        self._start_ddl_session()

    def _start_ddl_session(self) -> None:
        self.ddl_session = self._new_session()
        self._views = ResolvedViews(self.ddl_session, only_declares=True)

    def __getitem__(self, name: Name) -> OpenCatalog:
        self._require_whole(name)
        return self._open[name.catalog]

    def _require_whole(self, name: Name) -> None:
        if (move := self.halfway) and self.is_moving(name):
            message = f"The files of {move.table.name} are halfway to {move.target}."
            raise error("move", message, "run `onceql apply`, which first finishes that move.")

    def is_moving(self, name: Name) -> bool:
        return self.halfway is not None and name in (self.halfway.table.name, self.halfway.target)

    def has(self, name: Name) -> bool:
        """Whether its catalog is open."""
        return name.catalog in self._open

    def close(self) -> None:
        for catalog in self._open.values():
            with suppress(OnceqlError):  # a metastore that died has nothing left to close
                catalog.close()
        self._watch.close()

    def open(self, catalog: Catalog) -> None:
        if catalog.type not in catalog_kinds():
            fix = did_you_mean(catalog.type, catalog_kinds()) or f"set 'type' to one of {', '.join(catalog_kinds())}."
            if traits_of(catalog.type).coordinates:
                fix = f"declare its tables in another catalog, each with 'connector' = '{catalog.type}'."
            raise error("catalog-type", f"onceql manages no catalog of type `{catalog.type}`.", fix)
        opened = self._opened(self._revealed(self.actual(catalog)))
        self.ddl_session.register(catalog.name.catalog, opened.for_sessions)
        self._open[catalog.name.catalog] = opened

    def route_through(self, store: CatalogStore) -> None:
        """Each catalog that the metalake has by now."""
        for name, catalog in self._open.items():
            kind = None if isinstance(catalog, Routed) else ROUTED.get(catalog.definition.type)
            if kind and (connector := store.connector_to(name)) is not None:
                catalog.close()
                self._open[name] = kind(catalog.definition, connector)
        self._start_ddl_session()

    def _opened(self, catalog: Catalog) -> OpenCatalog:
        try:
            return kind_of(catalog.type)(self._fitted_to_its_metastore(catalog))
        except FlinkError as failure:
            where = ", ".join(value for key, value in catalog.options.items() if key in endpoints())
            message = f"The catalog {catalog.name} can't be opened{where and f' at {where}'}: {failure}"
            raise FlinkError(replace(failure.finding, message=message), (), failure.subject) from failure

    def _fitted_to_its_metastore(self, catalog: Catalog) -> Catalog:
        with flink_errors():
            settings = kind_of(catalog.type).metastore_settings(catalog.options)
            if settings is None:
                return catalog
            options = {**catalog.options, **client.tries_for_each_address(settings)}
            is_hive_2 = self._watch.add(settings) == "hive 2"
        if is_hive_2:
            client.load_hook(self._jars)
            options |= client.FOR_HIVE_2
        return replace(catalog, options=options)

    def read(self, declared: Definition) -> LiveObject | None:
        """What the catalog holds under its name, endpoints and all."""
        if (move := self.halfway) and isinstance(declared, Table | View) and self.is_moving(declared.name):
            return (
                LiveObject(replace(move.table, name=move.target), move.owner) if declared.name == move.target else None
            )
        held = self._open[declared.name.catalog].read(self.ddl_session, declared)
        return None if is_placeholder(held) else held

    @contextmanager
    def reading_ahead(self, relations: Iterable[Table | View]) -> Iterator[None]:
        """For a block that reads each of them, and changes nothing."""
        names = {relation.name for relation in relations}
        try:
            for name, catalog in self._open.items():
                catalog.read_ahead([wanted for wanted in names if wanted.catalog == name])
            yield
        finally:
            for catalog in self._open.values():
                catalog.read_ahead(())

    def create(self, definition: Definition, owner: str | None = None) -> None:
        with self._changing(definition):
            self[definition.name].create(self.ddl_session, self.stored_form(definition), owner)

    @contextmanager
    def _changing(self, definition: Definition) -> Iterator[None]:
        for catalog in self._open if isinstance(definition, View) else ():
            self._views.cover(catalog)
        try:
            yield
        finally:
            self._views.forget(definition.name)

    def load(self, function: Function) -> None:
        """For the tables and views that call it. The catalog may name its jar by the path of another checkout."""
        self.ddl_session.execute(create_sql(self.actual(function), temporary=True))

    def create_trash(self, trashed: TrashedTable) -> Name:
        """Returns the table's name there."""
        assert trashed.kept_as
        if not self.read(Database(trashed.kept_as.parent)):
            self.create(Database(trashed.kept_as.parent))
        return trashed.kept_as

    def usable(self, table: Table) -> Table:
        """With all that it takes to connect to it."""
        return self._revealed(self.actual(table))

    def alter(self, old: Definition, new: Definition, owner: str | None = None) -> None:
        generic = isinstance(old, Table) and old.generic  # then it is overwritten, and its old servers need not start
        before = old if generic or isinstance(old, View) else self.stored_form(old)
        with self._changing(new):
            self[new.name].alter(self.ddl_session, before, self.stored_form(new), owner)

    def mark(self, relation: Table | View, owner: str) -> None:
        self[relation.name].mark(self.ddl_session, relation, owner)

    def refresh(self, description: Table | View) -> None:
        """Give a view or a generic table today's redirected addresses and stored secrets."""
        held, stored = self.read(description), self.stored_form(description)
        if held and held.definition != stored:
            self.alter(held.definition, description, held.owner)

    def stored_form(self, definition: D) -> D:
        """A catalog that outlives us is given `${NAME}` for each secret, unless the environment opts out of that."""
        actual = self.described(definition)
        return self._revealed(actual) if self._store_secrets or self[definition.name].definition.in_memory else actual

    def session(self, settings: Options | None = None) -> Session:
        return self._new_session(settings)

    def _new_session(self, settings: Options | None = None) -> Session:
        session = Session({name: catalog.for_sessions for name, catalog in self._open.items()}, settings)
        session.python.library = self._python
        return session

    def pin(
        self,
        session: Session,
        definitions: Definitions,
        steps: Sequence[Step],
        adjust: Redirect = dict,
        reveal: bool = True,
        views: bool = True,
    ) -> None:
        """Hide the generic tables, views and functions that the steps use behind temporary copies of `definitions`.

        The copies hold the secrets, which no catalog may, and keep a job on the snapshot that it was planned from.
        Without `reveal` none does; without `views` only tables do, whose options are in no plan.
        """
        spellings = spellings_in(steps, definitions)  # a temporary table's name knows capitals
        used: list[Function | Table | View] = [*functions_used_by(steps, definitions), *used_by(steps, definitions)]
        for name in spellings:
            self._require_whole(name)
        session.python.pin(definitions.python)
        self._equip(session, [table for table in used if isinstance(table, Table) and not table.generic])
        for definition in used:
            if isinstance(definition, View):
                session.use(definition.scope)
            elif isinstance(definition, Table):
                if not definition.generic:
                    continue
                definition = replace(definition, options=adjust(definition.options))
            copy = (
                self._revealed(self.actual(definition))
                if reveal and (views or isinstance(definition, Table))
                else self.actual(definition)
            )
            for name in [definition.name] if isinstance(definition, Function) else spellings[definition.name]:
                session.execute(create_sql(replace(copy, name=name), temporary=True))
                session.pinned.add(key_of(definition.kind, name))

    def pin_changed(self, session: Session, definitions: Definitions, steps: Sequence[Step], adjust: Redirect) -> None:
        """Like `pin`, for a plan that isn't run: of the tables, only those whose options change get a copy."""
        used = (table for table in used_by(steps, definitions) if isinstance(table, Table) and table.generic)
        if changed := tuple(table for table in used if adjust(table.options) != table.options):
            self.pin(session, replace(definitions, tables=changed, functions=()), steps, adjust)

    def _equip(self, session: Session, tables: Sequence[Table]) -> None:
        """With what it takes to read and write these Hive and Paimon tables, which no copy can stand for."""
        for name, catalog in self._open.items():
            if client.is_for_hive_2(catalog.definition.options):
                client.ship_hook(session, self._jars)
            own = [table for table in tables if table.name.catalog == name]
            options = (pair for table in own for pair in table.options.items())
            revealed = {(key, text): value for key, text in options if (value := self._secrets.reveal(text)) != text}
            if own:
                with flink_errors():
                    catalog.equip(session, [table.name for table in own], revealed, self._jars)

    def play(self, session: Session, step: ScriptStep, reveal: bool = True) -> Java:
        """Run a step that only sets the session up. Any other is parsed, and its operation returned."""
        statement = self.prepared(step.statement)
        statement = revealed(statement, self._secrets) if reveal else statement
        with explained(session, step, statement):
            session.use(step.context.scope)
            if step.kind in RUN_LATER:
                return session.parse(statement.sql)
            if ddl := ddl_of(statement):
                session.unpin(key_of(ddl.kind, step.context.scope.qualify(ddl.parts)))
            result = session.execute(statement.sql)
        if ddl and (function := python_function_in(step.statement)):
            session.python.require(function, step.statement.place(ddl.name_start, ddl.name_end))
        return result

    def prepared(self, statement: Statement) -> Statement:
        return with_absolute_jars(redirected(without_implied(statement), self._redirect), self._root)

    def described(self, definition: D) -> D:
        """Like `actual`, but a view or a generic table starts no server."""
        describes = isinstance(definition, View) or (isinstance(definition, Table) and definition.generic)
        return self.actual(definition, self._describe if describes else None)

    def actual(self, definition: D, redirect: Redirect | None = None) -> D:
        """With its endpoints redirected, and its jars found."""
        redirect = redirect or self._redirect
        match definition:
            case Function():
                return replace(definition, jars=tuple(str(jar_path(jar, self._root)) for jar in definition.jars))
            case View():
                query, expanded = (
                    redirected(lex_one(sql), redirect).sql for sql in (definition.query, definition.expanded_query)
                )
                return replace(definition, query=query, expanded_query=expanded)
            case _:
                return replace(definition, options=redirect(definition.options))

    def _revealed(self, definition: D) -> D:
        match definition:
            case Function():
                return definition
            case View():
                return replace(definition, query=revealed(lex_one(definition.query), self._secrets).sql)
            case _:
                return replace(definition, options={k: self._secrets.reveal(v) for k, v in definition.options.items()})
