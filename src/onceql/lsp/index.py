"""What a project's files declare, with what Flink last said about it. It answers from memory."""

import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from onceql.lsp.columns import altered, listed_columns
from onceql.lsp.files import Files
from onceql.lsp.names import Names
from onceql.lsp.outline import Entry, is_temporary
from onceql.lsp.symbols import Symbol, SymbolKind
from onceql.model.findings import collected
from onceql.model.names import Name
from onceql.model.objects import DEFAULT_CATALOG, Key, Table, View, key_of
from onceql.model.traits import has_own_tables
from onceql.model.vocabulary import Vocabulary
from onceql.project.declarations import Declaration, gather
from onceql.project.options import as_dict, option_lists
from onceql.project.parts import names_of
from onceql.project.script import ObjectStatement
from onceql.project.syntax import query_start

# Until Flink has named them all.
_SURELY_RESERVED = {"AS", "SELECT", "FROM", "WHERE", "END", "NULL", "TRUE", "FALSE", "ON", "BY", "SET"}


class Index:
    def __init__(self) -> None:
        self.files = Files()
        self.definitions: Mapping[Name, Table | View] = {}  # those that Flink could read
        self.vocabulary = Vocabulary()
        self.objects: list[ObjectStatement] = []  # the same list for as long as no declaration is edited
        self.declarations: dict[Key, Declaration] = {}
        self._renamed: list[Declaration] = []
        self._symbols: dict[Key | Entry, Symbol | None] = {}

    def take_files(self, files: Files) -> None:
        if files is self.files:
            return
        self.files, self._symbols = files, {}
        objects = [scoped for outline in files.outlines.values() for scoped in outline.objects]
        if len(objects) != len(self.objects) or not all(map(operator.is_, objects, self.objects)):
            self.objects, declarations = objects, gather(objects, [])[0]
            self.declarations = {key_of(declared.kind, declared.name): declared for declared in declarations}
            self._renamed = [declared for declared in declarations if declared.renames]

    def take_definitions(self, definitions: Mapping[Name, Table | View]) -> None:
        self.definitions, self._symbols = definitions, {}

    def take_vocabulary(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._symbols = vocabulary, {}

    @property
    def reserved(self) -> Collection[str]:
        return self.vocabulary.reserved or _SURELY_RESERVED

    def names_in(self, entry: Entry) -> Names:
        return Names(entry, self).of_statement()

    def relation(self, parts: Sequence[str], user: Entry) -> Symbol | None:
        name = user.scoped.context.table_name(parts)
        return self._temporary(("table", name), user) or self.declared(("table", name))

    def function(self, parts: Sequence[str], user: Entry) -> Symbol | None:
        name = user.scoped.context.table_name(parts)
        keys = [("function", name), ("function", replace(name, object=name.object.lower()))]
        return next(filter(None, (self._temporary(key, user) or self.declared(key) for key in keys)), None)

    def subject(self, entry: Entry) -> Symbol | None:
        """What a CREATE, an ALTER or a DROP is about. Its columns go by every name that they have had."""
        scoped = entry.definition
        if is_temporary(scoped) and scoped.ddl.verb == "CREATE":
            return self._symbol(scoped.name, entry)
        if not (declaration := self.declaration_of(scoped)):
            return self._temporary(key_of(scoped.ddl.kind, scoped.name), entry)
        if not (symbol := self.declared(key_of(declaration.kind, declaration.name))):
            return None
        columns = dict(symbol.columns)
        for rename in reversed(declaration.renames):
            if rename.of == "column" and rename.new in columns:
                columns.setdefault(rename.old, columns[rename.new])
        return replace(symbol, columns=columns)

    def declaration_of(self, scoped: ObjectStatement) -> Declaration | None:
        """The one that it is about, by its name of today or by an earlier one."""
        key = key_of(scoped.ddl.kind, scoped.name)
        earlier = (renamed for renamed in self._renamed if scoped in (*renamed.creates, *renamed.alters))
        by_name = (renamed for renamed in self._renamed if key[0] == "table" and scoped.name in names_of(renamed))
        return next(earlier, None) or self.declarations.get(key) or next(by_name, None)

    def declared(self, key: Key) -> Symbol | None:
        if key not in self._symbols:
            self._symbols[key] = None  # while it is read, in case it names itself
            self._symbols[key] = self._read(key)
        return self._symbols[key]

    def entry_of(self, scoped: ObjectStatement) -> Entry:
        entries = self.files.outlines[scoped.statement.source.file].entries
        return next(entry for entry in entries if entry.scoped is scoped)

    def temporaries_before(self, user: Entry) -> Iterator[tuple[ObjectStatement, Entry]]:
        """The latest first."""
        for entry in reversed(outline.temporaries if (outline := self.files.outlines.get(user.file)) else ()):
            if entry.start < user.start:
                yield entry.definition, entry

    def _temporary(self, key: Key, user: Entry) -> Symbol | None:
        for scoped, entry in self.temporaries_before(user):
            if key_of(scoped.ddl.kind, scoped.name) == key:
                if entry not in self._symbols:
                    self._symbols[entry] = self._symbol(scoped.name, entry)
                return self._symbols[entry]
        return None

    def _read(self, key: Key) -> Symbol | None:
        known = self.definitions.get(key[1]) if key[0] == "table" else None
        if not (declaration := self.declarations.get(key)):  # the lock file may have it
            kind: SymbolKind = "view" if isinstance(known, View) else "table"
            return _as_flink_has_it(Symbol(kind, known.name.object, None, known.name), known) if known else None
        if key[0] not in ("table", "function"):
            return None
        symbol = self._symbol(declaration.name, self.entry_of(declaration.first))
        symbol = replace(symbol, columns=altered(dict(symbol.columns), list(map(self.entry_of, declaration.alters))))
        return _as_flink_has_it(symbol, known) if known else symbol

    def _symbol(self, name: Name, create: Entry) -> Symbol:
        scoped = create.definition
        kind, temporary = scoped.ddl.kind, is_temporary(scoped)
        assert kind in ("table", "view", "function")
        columns = self._columns(name, create, temporary) if kind != "function" else {}
        span, connector = create.span(scoped.ddl.name_end - 1), self._connector(scoped) if kind == "table" else ""
        return Symbol(kind, name.object, span, name, temporary, connector=connector, columns=columns)

    def _columns(self, owner: Name, create: Entry, temporary: bool) -> dict[str, Symbol]:
        """Those that come by a `*` or a LIKE remain the other table's, as do all that a temporary view passes on."""
        own = {
            name: replace(column, owner=owner, temporary=temporary) for name, column in listed_columns(create).items()
        }
        if not query_start(create.statement):
            liked = (self.relation(found.parts, create) for found in create.scoped.references.values())
            return {name: column for table in liked if table for name, column in table.columns.items()} | own
        if own:
            return own
        try:
            outputs = Names(create, self).of_query().outputs
        except RecursionError:  # in a long chain of views; Flink will name its columns
            return {}
        return {
            name: column
            if at is None or temporary
            else Symbol("column", name, create.span(at), owner, type=column.type)
            for name, column, at in outputs
        }

    def _connector(self, create: ObjectStatement) -> str:
        with collected([]):
            if (named := as_dict(next(option_lists(create.statement), [])).get("connector")) is not None:
                return named
        catalog = self.files.start.catalogs.get(create.name.catalog, DEFAULT_CATALOG)
        return catalog.type if has_own_tables(catalog.type) else ""


def _as_flink_has_it(symbol: Symbol, known: Table | View) -> Symbol:
    columns = {}
    for column in known.columns:
        spelt = symbol.columns.get(column.name) or Symbol("column", column.name, symbol.declared, known.name)
        comment = column.comment or spelt.comment  # some catalogs lose them
        columns[column.name] = replace(spelt, type=column.type, comment=comment)
    connector = known.connector if isinstance(known, Table) else ""
    return replace(symbol, comment=known.comment, connector=connector or symbol.connector, columns=columns)
