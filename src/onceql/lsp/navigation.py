"""The symbol at a position, and every place that names it."""

from collections.abc import Iterator
from typing import NamedTuple

from onceql.lsp.index import Index
from onceql.lsp.names import Names
from onceql.lsp.outline import Entry, Span
from onceql.lsp.symbols import Symbol
from onceql.project.script import ObjectStatement


class Occurrence(NamedTuple):
    entry: Entry
    names: Names
    at: int  # the token

    @property
    def symbol(self) -> Symbol:
        return self.names.symbols[self.at]

    @property
    def span(self) -> Span:
        return self.entry.span(self.at)


def occurrence_at(index: Index, file: str, offset: int) -> Occurrence | None:
    """The cursor may also be just behind the name."""
    if not (entry := index.files.outlines[file].entry_at(offset)):
        return None
    names = index.names_in(entry)
    under_cursor = (at for at in names.symbols if entry.span(at).start <= offset <= entry.span(at).end)
    at = max(under_cursor, default=None)
    return None if at is None else Occurrence(entry, names, at)


def occurrences_of(index: Index, symbol: Symbol) -> Iterator[Occurrence]:
    """Also where its own statements call it by an earlier name."""
    spellings = {symbol.name.lower()}
    for declaration in index.declarations.values():
        if declaration.name == symbol.owner:
            spellings |= {rename.old.lower() for rename in declaration.renames}
    for outline in index.files.outlines.values():
        text = outline.text.lower().replace("``", "`")
        if "${" in text or any(spelling in text for spelling in spellings):
            for entry in outline.entries:
                tokens = () if _is_out_of_reach(symbol, entry) else entry.statement.tokens
                if any(token.value.lower() in spellings for token in tokens):
                    names = index.names_in(entry)
                    found = sorted(at for at, named in names.symbols.items() if named == symbol)
                    yield from (Occurrence(entry, names, at) for at in found)


def _is_out_of_reach(symbol: Symbol, entry: Entry) -> bool:
    """A short cut: hundreds of tables may each have a column of that name."""
    if symbol.kind != "column" or not symbol.owner or not isinstance(scoped := entry.scoped, ObjectStatement):
        return False
    is_elsewhere = scoped.name != symbol.owner and symbol.declared is not None and symbol.declared.file != entry.file
    return is_elsewhere and scoped.ddl.verb == "CREATE" and not scoped.references
