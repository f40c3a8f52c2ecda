"""Catalogs that behave like the declared ones, and are nowhere: a temporary folder, and a metastore in memory."""

import re
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from onceql.catalogs.base import OpenCatalog
from onceql.catalogs.connection import Connection
from onceql.catalogs.kinds import kind_of
from onceql.catalogs.metastore.embedded import clear_spent_metastores, fresh_metastore, spent_metastores
from onceql.flink.offline import taken_offline
from onceql.flink.python.functions import PythonLibrary
from onceql.flink.session import Session
from onceql.flink.views import ResolvedViews
from onceql.model.endpoints import (
    METASTORE,
    OWN_SERVER,
    endpoints_in,
    is_access_option,
    is_path,
    keys_of,
    metastore_of,
)
from onceql.model.formats import format_entered_by
from onceql.model.objects import Catalog, Database, Definition, Definitions, Key, Options, Table, View, key_for
from onceql.model.plan import LiveObject
from onceql.model.secrets import Secrets
from onceql.seams.registry import connector_named

T = TypeVar("T")
_MARK = "onceql.stand-in"
_NO_HOST = "http://nowhere:"
_SPENT_BEFORE_CLEARING = 20  # the first clearing takes a second, which a few checks are not worth


class StandIn(Connection):
    """Planning opens files and metastores, so those are replaced. It connects to no broker or database."""

    def __init__(self, root: Path, folder: Path, python: PythonLibrary | None = None) -> None:
        self._folder, self._port = folder, 1_000_000 + uuid.uuid4().int % 1_000_000
        self._substitutes: dict[str, str] = {}
        self._overridden: dict[str, Mapping[str, str | None]] = {}  # a table's declared options, by the mark on it
        self._declared_keys: dict[str, str] = {}  # by those that stand in their place
        self._metastores: dict[str, Options] = {}
        self._promised: dict[Key, Table | View] = {}
        self._foundations = deque[Definition]()
        self._catalogs_with_views: set[str] = set()
        super().__init__(root, self._offline, Secrets(), python=python)

    def promise(self, definition: Definition) -> None:
        """One that is known to be sound is created only when something needs it."""
        if isinstance(definition, Table | View):
            self._promised[key_for(definition)] = definition
        else:
            self._foundations.append(definition)

    def promise_all(self, definitions: Definitions) -> None:
        self._foundations += (*definitions.catalogs, *definitions.databases, *definitions.functions)
        self._promised |= definitions.relations_by_key

    def fulfil(self, relations: Iterable[Key] = ()) -> None:
        """These tables and views, which must each come after those that it needs, and all else that was promised."""
        while self._foundations:
            definition = self._foundations.popleft()
            if isinstance(definition, Catalog):
                self.open(definition)
            elif not (isinstance(definition, Database) and self.read(definition)):
                self.create(definition)
        for key in relations:
            if promised := self._promised.pop(key, None):
                self.create(promised)

    def foreseen(self, table: Table) -> LiveObject | None:
        return self.as_declared(self[table.name].foreseen(self.ddl_session, self.stored_form(table)))

    def create(self, definition: Definition, owner: str | None = None) -> None:
        super().create(definition, owner)
        if isinstance(definition, View) and not self[definition.name].definition.in_memory:  # that keeps it resolved
            self._catalogs_with_views.add(definition.name.catalog)

    def session(self, settings: Options | None = None) -> Session:
        session = super().session(settings)
        views = ResolvedViews(session)
        for catalog in self._catalogs_with_views:
            views.cover(catalog)
        return session

    def _new_session(self, settings: Options | None = None) -> Session:
        session = super()._new_session(settings)
        session.promised = self._promised.keys()
        return session

    def _opened(self, catalog: Catalog) -> OpenCatalog:
        return kind_of(catalog.type).stand_in()(catalog)

    def read(self, declared: Definition) -> LiveObject | None:
        return self.as_declared(super().read(declared))

    def as_declared(self, value: T) -> T:
        """The value, with what we replaced put back wherever it shows."""
        if not (self._substitutes or self._overridden or self._declared_keys):
            return value
        declared = {substitute: original for original, substitute in self._substitutes.items()}
        pattern = re.compile(
            rf"(?:file:|jdbc:mysql://nowhere){re.escape(self._folder.as_posix())}/\d+_"
            rf"|(?:{_NO_HOST})?{self._port}\d{{3}}"
        )
        restored: T = _map_texts(
            value, lambda text: pattern.sub(lambda match: declared.get(match[0], match[0]), text), self._put_back
        )
        return restored

    def _put_back(self, options: Mapping[Any, Any]) -> Mapping[Any, Any]:
        if not self._declared_keys.keys().isdisjoint(options):
            options = dict(sorted((self._declared_keys.get(key, key), value) for key, value in options.items()))
        if _MARK not in options:
            return options
        restored = {**options, **self._overridden[options[_MARK]], _MARK: None}
        return {key: value for key, value in sorted(restored.items()) if value is not None}

    def _away_from_its_catalog(self, options: Options) -> dict[str, str]:
        """Return the options of a generic table, changed so that planning it opens nothing real."""
        mark = f"{self._folder.name}-{len(self._overridden)}"
        changes = connector_named(options["connector"]).offline_options(f"file:{self._folder.as_posix()}/{mark}")
        if not changes or _MARK in options:
            return dict(options)
        self._overridden[mark] = {key: options.get(key) for key in changes}
        return {key: value for key, value in {**options, **changes, _MARK: mark}.items() if value is not None}

    def _offline(self, options: Options) -> dict[str, str]:
        kinds = endpoints_in(options)
        replaced = taken_offline({key: self._plannable(key, options[key], kinds.get(key)) for key in options})
        replaced = {self._out_of_the_way(key): value for key, value in replaced.items()}
        if "connector" in options:
            return self._away_from_its_catalog(replaced)
        if (kind := kind_of(options.get("type"))).uses_hadoop:
            replaced = {k: v for k, v in replaced.items() if k not in keys_of(METASTORE) and not is_access_option(k)}
        if (endpoint := metastore_of(options)) is not None and kind.stand_in() is kind:
            if endpoint not in self._metastores:
                self._metastores[endpoint] = fresh_metastore(self._folder)
            replaced |= self._metastores[endpoint]
        return kind.for_stand_in(replaced)

    def _plannable(self, key: str, value: str, kinds: set[str] | None) -> str:
        """Return a path that is ours, and for a variable with no value something of the form that is needed."""
        if is_path(key):
            return self._substitute(value, "file:")
        if not value.startswith("${"):
            return value
        if key == "url":  # a secret: the connector looks for a dialect in it
            return self._substitute(value, "jdbc:mysql://nowhere")
        if key == "port":
            return self._substitute_port(value)
        return self._substitute_port(value, _NO_HOST) if kinds == {OWN_SERVER} else value

    def _out_of_the_way(self, key: str) -> str:
        """A format may open its key stores as soon as it is planned, and here it has neither files nor passwords."""
        if key in self._declared_keys or not (found := format_entered_by(key)) or not found[0].spare_prefix:
            return key
        traits, prefix = found
        spare = f"{prefix}{traits.spare_prefix}offline.{key.removeprefix(prefix)}"
        self._declared_keys[spare] = key
        return spare

    def _substitute_port(self, value: str, host: str = "") -> str:
        ports = sum(substitute.removeprefix(_NO_HOST).isdigit() for substitute in self._substitutes.values())
        return self._substitutes.setdefault(value, f"{host}{self._port}{ports:03}")

    def _substitute(self, value: str, scheme: str) -> str:
        return self._substitutes.setdefault(value, f"{scheme}{self._folder.as_posix()}/{len(self._substitutes)}_")


@contextmanager
def stand_in(root: Path, python: PythonLibrary | None = None) -> Iterator[StandIn]:
    with TemporaryDirectory(prefix="onceql-") as folder, closing(StandIn(root, Path(folder), python)) as catalogs:
        yield catalogs


def clear_spent_stand_ins(until: Callable[[], bool]) -> None:
    """Free what the metastore in memory still holds of them."""
    if len(spent_metastores()) >= _SPENT_BEFORE_CLEARING:
        for _ in clear_spent_metastores():
            if until():
                return


def _map_texts(value: Any, change: Any, of_mapping: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {key: _map_texts(item, change, of_mapping) for key, item in of_mapping(value).items()}
    if isinstance(value, list | tuple):
        return type(value)(_map_texts(item, change, of_mapping) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        changed = {field.name: _map_texts(getattr(value, field.name), change, of_mapping) for field in fields(value)}
        return replace(value, **changed)
    return value
