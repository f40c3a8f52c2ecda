"""One file's statements, however broken. After an edit, only those that it touches are lexed again."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from onceql.model.findings import OnceqlError
from onceql.model.objects import Catalog
from onceql.project.lexer import split
from onceql.project.preparing import catalogs_in
from onceql.project.script import Context, ObjectStatement, Scoped
from onceql.project.source import Source
from onceql.project.statement import Statement
from onceql.project.syntax import ddl_of, only_looks, query_start

Preparing: TypeAlias = Callable[[Statement], Statement]  # translates a dialect, and fills in variables


class Span(NamedTuple):
    file: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Entry:
    """A statement. It is an `ObjectStatement` if it creates, alters or drops something, even a temporary thing."""

    scoped: Scoped
    shift: int  # from its tokens' offsets to those in the file
    start: int  # of its first token

    @property
    def statement(self) -> Statement:
        return self.scoped.statement

    @property
    def definition(self) -> ObjectStatement:
        """Of an entry that is known to be one."""
        assert isinstance(self.scoped, ObjectStatement)
        return self.scoped

    @property
    def file(self) -> str:
        return self.statement.source.file

    def span(self, at: int) -> Span:
        token = self.statement.tokens[at]
        return Span(self.file, token.start + self.shift, token.end + self.shift)


@dataclass(frozen=True, eq=False)
class Outline:
    file: str
    text: str = ""
    entries: tuple[Entry, ...] = ()

    @cached_property
    def catalogs(self) -> list[Catalog]:
        return list(catalogs_in(scoped.statement for scoped in self.objects if scoped.ddl.kind == "catalog"))

    @cached_property
    def objects(self) -> list[ObjectStatement]:
        """Those that every file sees."""
        statements = (entry.scoped for entry in self.entries)
        return [scoped for scoped in statements if isinstance(scoped, ObjectStatement) and not is_temporary(scoped)]

    @cached_property
    def temporaries(self) -> list[Entry]:
        return [entry for entry in self.entries if is_temporary(entry.scoped) and entry.statement.has("CREATE")]

    @cached_property
    def job_start(self) -> Span | None:
        """The first word of the first statement that writes a table."""
        for entry in self.entries:
            scoped, words = entry.scoped, entry.statement.words
            if isinstance(scoped, ObjectStatement):
                if scoped.ddl.kind == "table" and scoped.ddl.verb == "CREATE" and query_start(scoped.statement):
                    return entry.span(0)
            elif "INSERT" in words[:5] and not only_looks(entry.statement):  # it may follow EXECUTE STATEMENT SET BEGIN
                return entry.span(words.index("INSERT"))
        return None

    def entry_at(self, offset: int) -> Entry | None:
        """The last that starts there or before."""
        count = bisect_right(self.entries, offset, key=lambda entry: entry.start)
        return self.entries[count - 1] if count else None

    def edited(self, text: str, prepared: Preparing, start: Context) -> "Outline":
        if text == self.text:
            return self
        head = _common_length(self.text, text)
        tail = _common_length(self.text[head:][::-1], text[head:][::-1])
        # Two back, since a statement that lacks its `;` ends at the first word of the next.
        kept = self.entries[: max(bisect_left(self.entries, head, key=lambda entry: entry.start) - 2, 0)]
        entries = (*kept, *self._lexed_after(len(kept), text, len(text) - tail, prepared, start))
        return Outline(self.file, text, entries).starting_in(start)

    def starting_in(self, context: Context) -> "Outline":
        """With each statement in the context that those before it leave."""
        entries = []
        for entry in self.entries:
            if not _is_same(entry.scoped.context, context):
                entry = replace(entry, scoped=_scoped(entry.statement, context))
            entries.append(entry)
            with suppress(OnceqlError):
                context = context.after(entry.statement) or context
        return replace(self, entries=tuple(entries))

    def _lexed_after(
        self, kept: int, text: str, same_from: int, prepared: Preparing, start: Context
    ) -> Iterator[Entry]:
        """Until a statement starts where an old one did, in the part of the text that is as it was."""
        offset, dialect = (self.entries[kept].start, self.entries[kept - 1].statement.dialect) if kept else (0, "")
        growth = len(text) - len(self.text)
        old_at = {entry.start + growth: number for number, entry in enumerate(self.entries) if number}
        for statement in split(Source(self.file, text[offset:]), [], dialect):
            at = offset + statement.tokens[0].start
            if at >= same_from and (number := old_at.get(at)) and self.entries[number - 1].statement.dialect == dialect:
                yield from (Entry(old.scoped, old.shift + growth, old.start + growth) for old in self.entries[number:])
                return
            yield Entry(_scoped(prepared(statement), start), offset, at)
            dialect = statement.dialect


def is_temporary(scoped: Scoped) -> bool:
    return (
        isinstance(scoped, ObjectStatement) and scoped.ddl.temporary and scoped.ddl.kind not in ("catalog", "database")
    )


def _scoped(statement: Statement, context: Context) -> Scoped:
    with suppress(OnceqlError):
        if ddl := ddl_of(statement):
            return ObjectStatement(statement, context, ddl, context.name_of(ddl), (), 0)
    return Scoped(statement, context)


def _is_same(one: Context, other: Context) -> bool:
    """As far as names go."""
    return one.catalogs is other.catalogs and one.scope == other.scope


def _common_length(one: str, other: str) -> int:
    """Of their starts. It bisects, since Python compares whole texts far quicker than characters."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda at: one[: at + 1] != other[: at + 1])
