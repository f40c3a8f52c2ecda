"""Makes a chain of views cost in proportion to its length.

Each time that Flink looks up a stored view, it parses the query, and so looks up the views in that, several times each.
"""

from collections import defaultdict
from functools import partial

from onceql.flink.definitions import object_path
from onceql.flink.jvm import Java, java
from onceql.flink.session import Session
from onceql.model.findings import OnceqlError
from onceql.model.names import Name
from onceql.project.lexer import lex_one
from onceql.project.references import references

_PACKAGE = "org.apache.flink.table.catalog"


class ResolvedViews:
    """Has a session read and resolve each view once."""

    def __init__(self, session: Session, only_declares: bool = False) -> None:
        """A session that `only_declares` plans no job. It takes each view as a finished tree, and not as its text."""
        self._session, self._takes_trees = session, only_declares
        self._catalogs: dict[str, Java] = {}
        self._as_text: dict[Name, Java] = {}
        self._as_tree: dict[Name, Java] = {}
        self._spellings = defaultdict[str, set[Name]](set)

    def cover(self, catalog: str) -> None:
        if catalog not in self._catalogs:
            self._catalogs[catalog] = self._session.catalog(catalog)
            self._session.override_catalog(catalog, {"getTable": partial(self._relation, catalog)})

    def forget(self, changed: Name) -> None:
        """In every spelling, since a metastore knows no capitals."""
        for name in self._spellings.pop(str(changed).lower(), ()):
            del self._as_text[name], self._as_tree[name]

    def _relation(self, catalog: str, path: Java, *moment: Java) -> Java:
        name = Name(catalog, path.getDatabaseName(), path.getObjectName())
        if moment or name not in self._as_text:
            stored = self._catalogs[catalog].getTable(path, *moment)
            if moment or not _is_view(stored):
                return stored
            self._resolve_from_below(name, stored)
        return (self._as_tree if self._takes_trees else self._as_text)[name]

    def _resolve_from_below(self, top: Name, stored: Java) -> None:
        """With no recursion, since a hundred views would take more of it than Python allows."""
        took_trees, self._takes_trees = self._takes_trees, True
        waiting, seen = [(top, stored)], {top}
        try:
            while waiting:
                name, view = waiting[-1]
                if unseen := next((below for below in _named_in(view) if below not in seen), None):
                    seen.add(unseen)
                    if (found := self._unresolved_view(unseen)) is not None:
                        waiting.append((unseen, found))
                else:
                    waiting.pop()
                    self._resolve(name, view)
        finally:
            self._takes_trees = took_trees

    def _unresolved_view(self, name: Name) -> Java:
        if name in self._as_text or name.catalog not in self._catalogs:
            return None
        try:
            stored = self._catalogs[name.catalog].getTable(object_path(name))
        except java(f"{_PACKAGE}.exceptions.TableNotExistException"):
            return None
        return stored if _is_view(stored) else None

    def _resolve(self, name: Name, stored: Java) -> None:
        resolved = self._session.catalog_manager.resolveCatalogBaseTable(stored)
        self._as_text[name] = self._as_tree[name] = resolved
        self._spellings[str(name).lower()].add(name)
        try:
            query = self._session.env.getParser().parse(stored.getExpandedQuery())[0]
        except java("java.lang.RuntimeException"):  # Flink says so where the view is used
            return
        if _columns_of(schema := resolved.getResolvedSchema()) == _columns_of(query.getResolvedSchema()):
            tree = java(f"{_PACKAGE}.QueryOperationCatalogView")(query)
            self._as_tree[name] = java(f"{_PACKAGE}.ResolvedCatalogView")(tree, schema)


def _columns_of(schema: Java) -> object:
    """Only a type's text says whether it is an event time, which a metastore's view loses before Flink 1.20."""
    return schema.getColumnNames(), schema.getColumnDataTypes(), str(schema.getColumnDataTypes())


def _is_view(stored: Java) -> bool:
    return bool(stored.getTableKind().name() == "VIEW")


def _named_in(view: Java) -> list[Name]:
    """Flink has written each name in full."""
    try:
        return [Name(*found.parts) for found in references(lex_one(view.getExpandedQuery())) if len(found.parts) == 3]
    except OnceqlError:  # it is another engine's
        return []
