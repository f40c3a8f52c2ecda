"""What may be typed at the cursor."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from lsprotocol.types import CompletionItemKind as Kind

from onceql.lsp.index import Index
from onceql.lsp.names import Scope
from onceql.lsp.offers import Offer, best_of
from onceql.lsp.options import option_place
from onceql.lsp.outline import Entry
from onceql.model.names import Name, identifier
from onceql.model.objects import Options
from onceql.model.types import parse_type
from onceql.project.script import ObjectStatement

_CURSOR = "onceql_cursor"  # typed there for the user, so that the statement has a word where one is missing


@dataclass(frozen=True)
class Completions:
    offers: Sequence[Offer] = ()
    start: int = 0  # of the text that an offer replaces
    end: int = 0
    is_cut: bool = False
    lacks: Options = field(default_factory=dict)  # the connector or format whose options Flink has yet to name


def completions(index: Index, file: str, offset: int) -> Completions:
    text = index.files.outlines[file].text
    closing = _closing_quote(text, offset)
    entry = index.files.outline(file, text[:offset] + _CURSOR + closing + text[offset:]).entry_at(offset)
    tokens = entry.statement.tokens if entry else ()
    at = next((at for at, token in enumerate(tokens) if _CURSOR in token.text), None)
    if not entry or at is None:  # it is in a comment
        return Completions()
    start, is_quoted = entry.span(at).start, tokens[at].kind != "word"
    end = entry.span(at).end - len(_CURSOR) - len(closing)
    typed = text[start + is_quoted : offset]
    if place := option_place(index, entry, at):
        offers, is_cut = best_of(place.offers(index.vocabulary), typed)
        inside = (start + is_quoted, end - (is_quoted and not closing))
        spelt = [_in_quotes(offer, "" if is_quoted else "'", closing if is_quoted else "'") for offer in offers]
        return Completions(spelt, *inside, is_cut, place.lacks(index.vocabulary))
    if tokens[at].kind == "string":
        return Completions()
    offers, is_cut = best_of(_names(index, entry, at), typed)
    return Completions([_spelt(index, offer, is_quoted) for offer in offers], start, end, is_cut)


def spelling(index: Index, name: str) -> str:
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and name.upper() not in index.reserved
    return name if is_plain else identifier(name)


def _closing_quote(text: str, offset: int) -> str:
    """The one that the cursor's line lacks, in an editor that doesn't type it."""
    start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset) % (len(text) + 1)
    before, after = re.sub("'[^']*'|`[^`]*`", "", text[start:offset]), text[offset:end]
    opened = re.search("['`]", before)
    return opened[0] if opened and after.count(opened[0]) % 2 == 0 else ""


def _in_quotes(offer: Offer, opening: str, closing: str) -> Offer:
    return offer._replace(text=opening + offer.label + closing)


def _spelt(index: Index, offer: Offer, is_quoted: bool) -> Offer:
    if not offer.parts:
        return offer._replace(text=offer.label)
    text = ".".join(map(identifier if is_quoted else partial(spelling, index), offer.parts))
    return offer._replace(text=text, matches=identifier(offer.label) if is_quoted else "")


def _names(index: Index, entry: Entry, at: int) -> Iterable[Offer]:
    names, first = index.names_in(entry), at
    while first >= 2 and entry.statement.has(".", first - 1):
        first -= 2
    qualifier = [token.value for token in entry.statement.tokens[first:at:2]]
    if at in names.tables:
        return _tables(index, entry, qualifier, names.tables[at])
    if at in names.values:
        scope = names.values[at]
        return _members(scope, qualifier) if qualifier else [*_columns(scope), *_functions(index, entry)]
    return ()


def _tables(index: Index, entry: Entry, qualifier: list[str], scope: Scope) -> Iterator[Offer]:
    """Each with as many parts as it needs here. Databases and catalogs come after them."""
    context = entry.scoped.context
    known = {scoped.name: scoped.ddl.kind for scoped, _ in index.temporaries_before(entry)}
    known |= {name: declared.kind for (kind, name), declared in index.declarations.items() if kind != "function"}
    known |= {name: relation.kind for name, relation in index.definitions.items() if name not in known}
    known |= {catalog.default_database: "database" for catalog in context.catalogs.values()}
    if not qualifier:
        yield from (Offer(name, Kind.Struct, "WITH", (name,)) for name in scope.common)
    database = context.database_name(qualifier) if 1 <= len(qualifier) <= 2 else None
    for name, kind in known.items():
        parent = (name.catalog, name.database)
        if kind in ("table", "view") and not qualifier:
            parts = name.parts[2 if parent == context.scope.parts else int(name.catalog == context.scope.catalog) :]
            yield Offer(name.object, Kind.Class, f"{kind} in {name.catalog}.{name.database}", parts)
        elif kind in ("table", "view") and database and parent == database.parts:
            yield Offer(name.object, Kind.Class, kind, (name.object,))
    yield from _folders(known, qualifier, context.scope)


def _folders(known: Mapping[Name, str], qualifier: list[str], current: Name) -> Iterator[Offer]:
    for name, kind in known.items():
        if kind == "database" and [name.catalog] == (qualifier or [current.catalog]):
            yield Offer(name.database, Kind.Module, kind, (name.database,))
        elif kind == "catalog" and not qualifier:
            yield Offer(name.catalog, Kind.Module, kind, (name.catalog,))


def _columns(scope: Scope) -> Iterator[Offer]:
    """One that two tables of a FROM have comes with its table's name."""
    seen = set()
    for source in scope.visible:
        for name, column in source.columns.items():
            is_shared = source in scope.sources and sum(name in other.columns for other in scope.sources) > 1
            parts = (*source.called[-1:], name) if is_shared else (name,)
            if parts not in seen and _CURSOR not in name:
                seen.add(parts)
                yield Offer(name, Kind.Field, " ".join((column.type, *parts[:-1])), parts, column.comment)
    yield from (Offer(name, Kind.Variable, "", (name,)) for source in scope.visible for name in source.called[-1:])


def _members(scope: Scope, qualifier: list[str]) -> Iterator[Offer]:
    """The columns of a table, or the fields of a ROW."""
    if source := scope.source_called(qualifier):
        columns = source.columns.items()
        yield from (Offer(name, Kind.Field, column.type, (name,), column.comment) for name, column in columns)
        return
    source = scope.source_called(qualifier[:1]) if qualifier[1:] else None
    name, *path = qualifier[1:] if source else qualifier
    column = source.columns.get(name) if source else scope.column(name)
    fields = dict(parse_type(column.type).fields) if column else {}
    for step in path:
        fields = dict(fields[step].fields) if step in fields else {}
    yield from (Offer(name, Kind.Field, inner.root, (name,)) for name, inner in fields.items() if name)


def _functions(index: Index, entry: Entry) -> Iterator[Offer]:
    current = entry.scoped.context.scope
    own: list[ObjectStatement] = [scoped for scoped, _ in index.temporaries_before(entry)]
    own += (declared.first for (kind, _), declared in index.declarations.items() if kind == "function")
    for name in (scoped.name for scoped in own if scoped.ddl.kind == "function"):
        parts = (name.object,) if name.parent == current else name.parts
        yield Offer(name.object, Kind.Function, f"function in {name.parent}", parts)
    yield from (Offer(name, Kind.Function, "function") for name in index.vocabulary.functions)
