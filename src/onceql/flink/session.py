"""A Flink TableEnvironment in this process."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path

import jpype

from onceql.flink.cluster_zone import jvm_in, zone_of_cluster
from onceql.flink.errors import flink_errors
from onceql.flink.jvm import Java, holds_stale_jars, java, load, load_for_project
from onceql.flink.python.functions import SessionFunctions
from onceql.flink.versions import flink_version
from onceql.model.jobs import Json
from onceql.model.names import Name
from onceql.model.objects import Key, Options
from onceql.model.zones import UNSET, ZONE

_CATALOG = "org.apache.flink.table.catalog.Catalog"
# Left alone, a session outside Flink's own client takes this machine's number of cores.
_DEFAULTS = {"parallelism.default": "1"}
# Splitting generated code into short methods takes Flink longer than all else that it does with it.
SPLIT_LATE = {"table.generated-code.max-length": "64000"}


def load_connectors(jars: Iterable[Path]) -> None:
    """Needed once before any session, if only with no jars."""
    load(jars)


def load_project_jars(jars: Sequence[Path], listed: Sequence[Path], are_all: bool) -> None:
    load_for_project(list(dict.fromkeys(jars)), listed, are_all)


def has_stale_jars(root: Path, listed: Collection[Path]) -> bool:
    return holds_stale_jars(root, listed)


def configuration_of(settings: Options) -> Java:
    return java("org.apache.flink.configuration.Configuration").fromMap(flink_version().settings.for_flink(settings))


class Session:
    """Cheap to make: its catalogs are shared, and only temporary objects and settings are its own."""

    def __init__(self, catalogs: Mapping[str, Java], settings: Options | None = None) -> None:
        self.python = SessionFunctions(self.configure)
        self._hides_descriptions = self._cleans_up_classes = False
        self._fields = flink_version().fields
        self._jvm_zone: Java = None
        self.before_submission: list[Callable[[Java], None]] = []  # each is given the transformations of a job's sinks
        self.promised: Collection[Key] = ()  # what its catalogs will have, once anything needs it
        self.pinned: set[Key] = set()  # temporary objects of ours, which give way to the user's
        self.adapt: Callable[[Java], None] = lambda _: None  # changes a job's graph
        self.admit: Callable[[Java], None] = lambda _: None  # raises for a graph that is not to be submitted
        with flink_errors():
            configuration = configuration_of({**_DEFAULTS, **(settings or {}), **flink_version().api.fixed_settings()})
            builder = java("org.apache.flink.table.api.EnvironmentSettings").newInstance()
            self.env = java("org.apache.flink.table.api.TableEnvironment").create(
                builder.withConfiguration(configuration).build()
            )
            self.executor = self._fields.executor.get(self.env)
            # It builds the job graph with Flink's own class loader, which would miss the jars of ADD JAR.
            streams = self.executor.getExecutionEnvironment()
            self._fields.user_class_loader.set(streams, self.class_loader)
            self.catalog_manager = self.env.getCatalogManager()
            _require_members(self.env.getClass(), self.catalog_manager.getClass())
            flink_version().api.leave_catalog(self.env)
            self._fields.catalogs.get(self.catalog_manager).clear()
            for name, catalog in catalogs.items():
                self.register(name, catalog)

    def configure(self, settings: Options) -> None:
        for key, value in flink_version().settings.for_flink(settings).items():
            self.env.getConfig().set(key, value)

    def register(self, name: str, catalog: Java) -> None:
        self.catalog_manager.registerCatalog(name, catalog)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """For calls that may load the user's classes, which Flink looks for in the thread's class loader."""
        class_loader = java("org.apache.flink.util.TemporaryClassLoaderContext")
        with self.python.answering(), flink_errors(), class_loader.of(self.class_loader), jvm_in(self._jvm_zone):
            yield

    def plans_for(self, cluster_config: Json) -> None:
        """Act in the zone of that cluster's JVMs, which is still no default for the job's own."""
        self._jvm_zone = zone_of_cluster(cluster_config)
        if self.env.getConfig().getConfiguration().getString(ZONE, UNSET) == UNSET:
            self.configure({ZONE: "UTC"})

    def submits(self, hiding_descriptions: bool, cleans_up_classes: bool) -> None:
        """The cluster shows and archives each operator's expressions and hints, and these may hold a secret.

        The clean-up, whose jar must be loaded, frees the classes of the jars that a job brings.
        """
        self._hides_descriptions, self._cleans_up_classes = hiding_descriptions, cleans_up_classes
        if hiding_descriptions:  # else each operator's name is its description
            self.configure({"table.exec.simplify-operator-name-enabled": "true"})
        changed = {"createPipeline": self.stream_graph}
        proxy = proxy_of(self.executor, ["org.apache.flink.table.delegation.Executor"], changed)
        self._fields.executor.set(self.env, proxy)  # through which Flink submits a query

    @contextmanager
    def showing_descriptions(self) -> Iterator[None]:
        """For a graph that must read as that of Flink's own client does."""
        hid, self._hides_descriptions = self._hides_descriptions, False
        try:
            yield
        finally:
            self._hides_descriptions = hid

    def stream_graph(self, sinks: Java, *settings_and_name: Java) -> Java:
        for edit in self.before_submission:
            edit(sinks)
        for sink in sinks if self._hides_descriptions else ():
            for transformation in sink.getTransitivePredecessors():
                transformation.setDescription(transformation.getName())
        flink_version().api.pass_settings(self.executor.getExecutionEnvironment(), self.env.getConfig())
        graph = self.executor.createPipeline(sinks, *settings_and_name)
        flink_version().mend_stream_graph(graph)
        self.adapt(graph)
        self.admit(graph)
        self.clean_up_after(graph)
        return graph

    def clean_up_after(self, graph: Java) -> None:
        if self._cleans_up_classes:
            self._fields.execution_config.set(graph, java("onceql.ClassLoaderCleanup")(graph.getExecutionConfig()))

    def unpin(self, key: Key) -> None:
        if key in self.pinned:
            self.pinned.remove(key)
            for kind in ("FUNCTION",) if key[0] == "function" else ("TABLE", "VIEW"):
                self.execute(f"DROP TEMPORARY {kind} IF EXISTS {key[1].sql}")

    def disguise(self, name: Name, query: str) -> None:
        """A temporary view that is resolved now, so it may have the name of the table that it reads."""
        with self.acting():
            self.env.createTemporaryView(name.sql, self.env.sqlQuery(query))

    def name_query_of(self, insert: Java, name: Name) -> None:
        """A temporary view of what an INSERT selects, with a column for each that its table is given."""
        with self.acting():
            self.env.createTemporaryView(name.sql, self.env.createTable(insert.getChild()))

    def reroute(self, names: Mapping[Name, Name]) -> None:
        """Each of these names is to stand for another table of its catalog, hints and all."""
        path = java("org.apache.flink.table.catalog.ObjectPath")
        for name in {name.catalog for name in names}:
            paths = {
                path(old.database, old.object): path(new.database, new.object)
                for old, new in names.items()
                if old.catalog == name
            }
            catalog = self.catalog(name)

            def rerouted(method: Java, *arguments: Java, paths: dict[Java, Java] = paths) -> Java:
                mapped = (
                    paths.get(argument, argument) if isinstance(argument, path) else argument for argument in arguments
                )
                return method(*mapped)

            methods = _methods_of(catalog, [_CATALOG])
            self.override_catalog(name, {called: partial(rerouted, method) for called, method in methods.items()})

    def catalog(self, name: str) -> Java:
        """As the session has it now, which may be a proxy."""
        return jpype.JObject(self.catalog_manager.getCatalog(name).get(), java(_CATALOG))

    def override_catalog(self, name: str, methods: Mapping[str, object]) -> None:
        """For this session alone, these take the place of the catalog's methods of the same names."""
        self._fields.catalogs.get(self.catalog_manager).put(name, proxy_of(self.catalog(name), [_CATALOG], methods))

    def use(self, scope: Name) -> None:
        with flink_errors():
            self.env.useCatalog(scope.catalog)
            self.env.useDatabase(scope.database)

    def parse(self, sql: str) -> Java:
        """The statement, validated and resolved but not run."""
        with self.acting():
            return self.env.getParser().parse(sql)[0]

    def syntax_of(self, sql: str) -> list[str]:
        """Each statement of a text, as the parser alone reprints it."""
        with flink_errors():
            parser = self._fields.sql_parser_supplier.get(self.env.getParser()).get()
            return [str(statement.toString()) for statement in parser.parseSqlList(sql).getList()]

    def explain(self, operations: Sequence[Java], *details: str) -> str:
        with self.acting():
            asked = [java("org.apache.flink.table.api.ExplainDetail").valueOf(detail) for detail in details]
            return str(self.env.explainInternal(java("java.util.ArrayList")(list(operations)), *asked))

    def execute(self, sql: str) -> Java:
        with self.acting():
            return self.env.executeInternal(self.parse(sql))

    def relations(self) -> list[Name]:
        """Every table and view that it can see."""
        with flink_errors():
            present = {
                Name(catalog, database, relation)
                for catalog in self.catalog_manager.listCatalogs()
                for database in self.catalog(catalog).listDatabases()
                for relation in self.catalog_manager.listTables(catalog, database)
            }
        return sorted(present | {name for kind, name in self.promised if kind == "table"})

    def columns_of(self, name: Name) -> list[str]:
        with self.acting():
            found = self.catalog_manager.getTable(object_identifier(name)).orElse(None)
            return list(found.getResolvedSchema().getColumnNames()) if found else []

    @cached_property
    def class_loader(self) -> Java:
        return self._fields.resource_manager.get(self.env).getUserClassLoader()

    @property
    def jars(self) -> list[Path]:
        """Those of ADD JAR, and of the functions that were called. Flink's own for Python is left out."""
        urls = self._fields.resource_manager.get(self.env).getLocalJarResources()
        paths = (Path(java("java.net.URLDecoder").decode(url.getPath().replace("+", "%2B"), "UTF-8")) for url in urls)
        return sorted(path for path in paths if path.name != flink_version().python.jar().name)


@cache
def _require_members(*classes: Java) -> None:
    """Fail at the first session, and not halfway through a command, if one of these lacks a private field."""
    for loaded in classes:
        flink_version().members.require_in(loaded)


def object_identifier(name: Name) -> Java:
    return java("org.apache.flink.table.catalog.ObjectIdentifier").of(*name.parts)


def proxy_of(original: Java, interfaces: list[str], changed: Mapping[str, object]) -> Java:
    return jpype.JProxy(interfaces, dict=_methods_of(original, interfaces) | dict(changed))


def _methods_of(instance: Java, interfaces: list[str]) -> dict[str, Java]:
    names = {method.getName() for interface in interfaces for method in java(interface).class_.getMethods()}
    return {name: getattr(instance, name) for name in names}
