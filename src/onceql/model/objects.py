"""What a project declares. Options are as written: not redirected, and with `${NAME}` for each secret."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, TypeAlias

from onceql.model.names import DEFAULT_DATABASE, Name
from onceql.model.python_code import CodeByModule, PythonCode, module_in
from onceql.model.traits import Traits, traits_in_catalog, traits_of

Options: TypeAlias = Mapping[str, str]
Kind: TypeAlias = Literal["catalog", "database", "function", "table", "view"]

_IN_MEMORY = "generic_in_memory"  # Flink's own kind of catalog


@dataclass(frozen=True)
class Catalog:
    kind: ClassVar[Kind] = "catalog"
    name: Name
    options: Options

    @property
    def type(self) -> str:
        return self.options.get("type", "")

    @property
    def default_database(self) -> Name:
        return self.fold(Name(self.name.catalog, self.options.get("default-database", "default")))

    @property
    def is_read_only(self) -> bool:
        return traits_of(self.type).catalog_is_read_only

    @property
    def in_memory(self) -> bool:
        """Whether we put nothing in it that outlasts a command."""
        return self.type == _IN_MEMORY or self.is_read_only

    @property
    def on_metastore(self) -> bool:
        traits = traits_of(self.type)
        if traits.on_metastore_without and self.options.keys().isdisjoint(traits.on_metastore_without):
            return True
        return any(
            self.options.get(key, "").lower() == value.lower() for key, value in traits.on_metastore_with.items()
        )

    def fold(self, name: Name) -> Name:
        """The name as this catalog keeps it: a metastore knows no capitals."""
        return Name(name.catalog, name.database.lower(), name.object.lower()) if self.on_metastore else name


DEFAULT_CATALOG = Catalog(DEFAULT_DATABASE.parent, {"type": _IN_MEMORY, "default-database": DEFAULT_DATABASE.database})


@dataclass(frozen=True)
class Database:
    kind: ClassVar[Kind] = "database"
    name: Name
    comment: str = ""
    options: Options = field(default_factory=dict)


@dataclass(frozen=True)
class Function:
    kind: ClassVar[Kind] = "function"
    name: Name
    class_name: str
    language: str = "JAVA"
    jars: tuple[str, ...] = ()
    code: PythonCode | None = None  # of a Python function. No catalog holds it.


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    comment: str = ""
    expression: str | None = None  # of a computed column
    metadata: str | None = None  # the key of a metadata column
    virtual: bool = False
    id: str = field(default="", compare=False)  # see Table.id

    @property
    def physical(self) -> bool:
        return self.expression is None and self.metadata is None


@dataclass(frozen=True)
class Watermark:
    column: str
    expression: str


@dataclass(frozen=True)
class Rename:
    of: Literal["table", "column"]
    old: str
    new: str


@dataclass(frozen=True)
class Table:
    kind: ClassVar[Kind] = "table"
    name: Name
    columns: tuple[Column, ...]
    options: Options = field(default_factory=dict)
    comment: str = ""
    primary_key: tuple[str, ...] = ()
    watermark: Watermark | None = None
    partition_keys: tuple[str, ...] = ()
    distribution: str = ""  # the whole DISTRIBUTED clause
    # Stays the same through renames, from snapshot to snapshot. A table that is dropped and declared again has another.
    id: str = field(default="", compare=False)
    renames: tuple[Rename, ...] = field(default=(), compare=False)  # all that its ALTER statements make, in order
    dropped_columns: tuple[Column, ...] = field(default=(), compare=False)  # that its files still hold
    # The one that its catalog gives it if it names none. Records from before this field have only Paimon's.
    catalog_connector: str = field(default="paimon", compare=False)

    @property
    def physical_columns(self) -> list[Column]:
        return [column for column in self.columns if column.physical]

    @property
    def connector(self) -> str:
        """Empty for a table that needs none in its catalog."""
        return self.options.get("connector", "")

    @property
    def traits(self) -> Traits:
        return traits_of(self.connector) if self.connector else traits_in_catalog(self.catalog_connector)

    @property
    def by_position(self) -> bool:
        """Whether its rows name no column. An Avro file does, in its header; an Avro message doesn't."""
        row_format = self.options.get("format") or self.options.get("value.format")
        return row_format in ("csv", "raw") or (row_format == "avro" and not self.traits.in_files)

    @property
    def generic(self) -> bool:
        """Whether its catalog holds a mere description, and the rows live elsewhere."""
        return not self.traits.held_by_catalog


@dataclass(frozen=True)
class View:
    kind: ClassVar[Kind] = "view"
    name: Name
    columns: tuple[Column, ...]
    expanded_query: str  # as Flink reprints it, with every name in full
    comment: str = ""
    # Two views that expand alike are the same view, however they were typed.
    query: str = field(default="", compare=False)
    scope: Name = field(default=DEFAULT_DATABASE, compare=False)


Definition: TypeAlias = Catalog | Database | Function | Table | View
Key: TypeAlias = tuple[str, Name]


def key_for(definition: Definition) -> Key:
    return key_of(definition.kind, definition.name)


def key_of(kind: Kind, name: Name) -> Key:
    """Tables and views share a namespace; a function may be called the same as either."""
    return ("table" if kind == "view" else kind, name)


@dataclass(frozen=True)
class Definitions:
    """Iterates in an order in which they can be created."""

    catalogs: tuple[Catalog, ...] = ()
    databases: tuple[Database, ...] = ()
    functions: tuple[Function, ...] = ()
    tables: tuple[Table, ...] = ()
    views: tuple[View, ...] = ()

    @classmethod
    def of(cls, some: Iterable[Definition | None]) -> "Definitions":
        definitions = list(some)
        return cls(
            tuple(definition for definition in definitions if isinstance(definition, Catalog)),
            tuple(definition for definition in definitions if isinstance(definition, Database)),
            tuple(definition for definition in definitions if isinstance(definition, Function)),
            tuple(definition for definition in definitions if isinstance(definition, Table)),
            tuple(definition for definition in definitions if isinstance(definition, View)),
        )

    def __iter__(self) -> Iterator[Definition]:
        return iter((*self.catalogs, *self.databases, *self.functions, *self.tables, *self.views))

    @property
    def relations(self) -> tuple[Table | View, ...]:
        return (*self.tables, *self.views)

    @property
    def python(self) -> CodeByModule:
        return {module_in(function.class_name): function.code for function in self.functions if function.code}

    @cached_property
    def by_key(self) -> dict[Key, Definition]:
        foundations: tuple[Definition, ...] = (*self.catalogs, *self.databases, *self.functions)
        return {**{key_for(definition): definition for definition in foundations}, **self.relations_by_key}

    @cached_property
    def relations_by_key(self) -> dict[Key, Table | View]:
        return {("table", relation.name): relation for relation in self.relations}

    def is_stored(self, definition: Definition) -> bool:
        """Whether anything but a snapshot holds it."""
        return definition.kind != "catalog" and not self.catalog_of(definition.name).in_memory

    def catalog_of(self, name: Name) -> Catalog:
        return next((catalog for catalog in self.catalogs if catalog.name.catalog == name.catalog), DEFAULT_CATALOG)
