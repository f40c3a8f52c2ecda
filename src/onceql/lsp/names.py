"""Follows a statement's scopes, to tell what each of its names stands for.

This is a guess from tokens, made for text that is half typed. Whatever must be right, Flink confirms.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from onceql.lsp.brackets import QUERY_WORDS, Brackets
from onceql.lsp.outline import Entry
from onceql.lsp.symbols import Columns, Symbol, SymbolKind
from onceql.project.script import ObjectStatement
from onceql.project.syntax import query_start

_SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT", "MINUS")
_AFTER_FROM = ("WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "FETCH")
_BEFORE_JOIN = ("LEFT", "RIGHT", "FULL", "INNER", "OUTER", "CROSS", "NATURAL")
_BEFORE_OPERAND = {"AND", "OR", "NOT", "LIKE", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE", "FROM", "TO", "OF", "OVER"}
_WINDOW_FUNCTIONS = ("TUMBLE", "HOP", "CUMULATE", "SESSION")
_WINDOW_COLUMNS = {name: Symbol("column", name) for name in ("window_start", "window_end", "window_time")}


class Surroundings(Protocol):
    @property
    def reserved(self) -> Collection[str]: ...
    def relation(self, parts: Sequence[str], user: Entry) -> Symbol | None: ...
    def function(self, parts: Sequence[str], user: Entry) -> Symbol | None: ...
    def subject(self, entry: Entry) -> Symbol | None: ...


class Source(NamedTuple):
    """An item of a FROM."""

    called: tuple[str, ...]  # its alias, or else its name with all its parts
    symbol: Symbol | None
    columns: Columns


@dataclass
class Scope:
    outer: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)
    common: Mapping[str, Symbol] = field(default_factory=dict)  # the tables of a WITH

    @property
    def visible(self) -> list[Source]:
        """The innermost first."""
        return [*self.sources, *(self.outer.visible if self.outer else ())]

    def inner(self, *sources: Source) -> "Scope":
        return Scope(self, list(sources), self.common)

    def source_called(self, parts: Sequence[str]) -> Source | None:
        return next((source for source in self.visible if parts and source.called[-len(parts) :] == (*parts,)), None)

    def column(self, name: str) -> Symbol | None:
        return next((source.columns[name] for source in self.visible if name in source.columns), None)


class Output(NamedTuple):
    """A column that a query gives."""

    name: str
    symbol: Symbol
    at: int | None = None  # the token that names it, unless a `*` brings it


class Names:
    """Everything here is by token index."""

    def __init__(self, entry: Entry, surroundings: Surroundings) -> None:
        self._entry, self._statement, self._surroundings = entry, entry.statement, surroundings
        self._brackets = Brackets(entry.statement)
        self._word = self._brackets.word
        self.symbols: dict[int, Symbol] = {}
        self.values: dict[int, Scope] = {}  # where a column may stand, with the scope there
        self.tables: dict[int, Scope] = {}  # where a table may
        self.outputs: list[Output] = []  # of its query

    def of_query(self) -> "Names":
        """Of a CREATE … AS, which needs no knowledge of what it creates."""
        if start := query_start(self._statement):
            self.outputs = self._query(range(start, len(self._statement.tokens)), Scope())
        return self

    def of_statement(self) -> "Names":
        whole = range(len(self._statement.tokens))
        if isinstance(scoped := self._entry.scoped, ObjectStatement):
            self._definition(scoped)
        elif self._word(0) in ("UPDATE", "DELETE", "TRUNCATE", "DESCRIBE", "DESC"):
            source, end = self._table(1 + (self._word(1) in ("FROM", "TABLE")), Scope())
            rest = self._brackets.find(range(end, whole.stop), ("SET", "WHERE"))
            self._expression(range(rest, whole.stop), Scope().inner(self._aliased(source, range(end, rest))))
        elif self._word(0) not in ("SET", "RESET", "USE", "LOAD", "CREATE", "SHOW"):
            start = self._brackets.find(whole, ("INTO", "OVERWRITE", "TABLE", "(", *QUERY_WORDS))
            if self._word(start) in ("INTO", "OVERWRITE"):
                start = self._target(start + 1 + (self._word(start + 1) == "TABLE"))
            self.outputs = self._query(range(start, whole.stop), Scope())
        return self

    def _definition(self, scoped: ObjectStatement) -> None:
        ddl, start = scoped.ddl, query_start(scoped.statement) if scoped.ddl.verb == "CREATE" else None
        subject = self._surroundings.subject(self._entry)
        if subject:
            self.symbols[ddl.name_end - 1] = subject
        if ddl.verb != "CREATE" and ddl.kind in ("table", "view"):
            self.tables |= dict.fromkeys(range(ddl.name_start, ddl.name_end), Scope())
        if ddl.kind not in ("table", "view"):
            return
        head = range(ddl.name_end, start or len(scoped.statement.tokens))
        if subject and self._statement.has("RENAME TO", head.start):
            self.symbols[head.stop - 1] = subject
        elif subject:
            like = self._brackets.find(head, ("LIKE",))
            self._expression(range(head.start, like), Scope().inner(Source((), None, subject.columns)))
            if like < head.stop:
                self._table(like + 1, Scope())
        for column in self._brackets.split(self._brackets.inside(head.start)) if self._word(head.start) == "(" else ():
            for at in self._brackets.top_level(range(column.start, self._brackets.find(column, ("AS", "FOR")))):
                self.values.pop(at, None)  # a new name, or its type
        self.of_query()

    def _target(self, at: int) -> int:
        """Reads an INSERT's table, its partition and its list of columns. Returns where its query starts."""
        source, at = self._table(at, Scope())
        while self._word(at) in ("/*+", "PARTITION", "(") and not self._is_query(at):
            self._expression(range(at, at := self._brackets.after(at)), Scope().inner(source))
        return at

    def _query(self, part: range, scope: Scope) -> list[Output]:
        at = part.start
        while self._word(at) in ("WITH", ",") and at + 1 < part.stop:
            body = self._brackets.find(range(at, part.stop), ("AS",)) + 1
            columns = _by_name(self._query(self._brackets.inside(body), scope))
            common = self._declare("alias", at + 1, self._listed(at + 2) or columns)
            scope, at = replace(scope, common={**scope.common, common.name: common}), self._brackets.after(body)
        branches = [
            self._branch(branch, scope) for branch in self._brackets.split(range(at, part.stop), _SET_OPERATORS)
        ]
        if len(branches) > 1:  # its ORDER BY is about the whole, whose names are the first branch's
            order = self._brackets.find(range(at, part.stop), ("ORDER",))
            self._expression(range(order, part.stop), scope.inner(Source((), None, _by_name(branches[0]))))
        return branches[0] if branches else []

    def _branch(self, part: range, scope: Scope) -> list[Output]:
        at = part.start + (self._word(part.start) in ("ALL", "DISTINCT"))
        if self._word(at) == "SELECT":
            return self._select(range(at + 1, part.stop), scope)
        outputs = []
        if self._word(at) == "(":
            outputs, at = self._query(self._brackets.inside(at), scope), self._brackets.after(at)
        elif self._word(at) == "TABLE":
            source, at = self._table(at + 1, scope)
            outputs = _all_of([source])
        self._expression(range(at, part.stop), scope.inner(Source((), None, _by_name(outputs))))
        return outputs

    def _select(self, part: range, outer: Scope) -> list[Output]:
        brackets, scope, start = self._brackets, outer.inner(), part.start
        while self._word(start) in ("/*+", "ALL", "DISTINCT"):
            start = brackets.after(start)
        clauses = (at for at in brackets.top_level(range(start, part.stop)) if self._word(at - 1) != "DISTINCT")
        items_end = next((at for at in clauses if self._word(at) in ("FROM", *_AFTER_FROM)), part.stop)
        from_end = brackets.find(range(items_end, part.stop), _AFTER_FROM)
        order = brackets.find(range(from_end, part.stop), ("ORDER",))
        self._from(range(items_end + 1, from_end), scope)
        self._hints(range(part.start, start), scope)
        outputs = [output for item in brackets.split(range(start, items_end)) for output in self._item(item, scope)]
        self._expression(range(from_end, order), scope)
        self._expression(range(order, part.stop), scope.inner(Source((), None, _by_name(outputs))))
        return outputs

    def _hints(self, part: range, scope: Scope) -> None:
        """They name sources, bare or in quotes: `BROADCAST(t)`, `STATE_TTL('t' = '1d')`, `LOOKUP('table' = 't')`."""
        for at in part:
            is_value = self._word(at - 1) == "="
            if self._word(at + 1) != "(" and (not is_value or self._word(at - 2) == "'TABLE'"):
                source = scope.source_called([self._statement.tokens[at].value])
                if source and source.symbol:
                    self.symbols[at] = source.symbol

    def _item(self, item: range, scope: Scope) -> list[Output]:
        last = item[-1]
        if len(item) > 1 and self._is_alias(last):
            self._expression(item[:-1], scope)
            value = self.symbols.get(last - 2) if self._statement.name_at(item.start)[1] == last - 1 else None
            column = self.symbols[last] = replace(self._declare("column", last), type=value.type if value else "")
            return [Output(column.name, column, last)]
        self._expression(item, scope)
        parts, end = self._statement.name_at(item.start)
        if self._word(last) == "*" and end == last:
            source = scope.source_called(parts)
            return _all_of([source] if source else [] if parts else scope.sources)
        if end == item.stop and self._is_name(last):
            return [Output(parts[-1], self.symbols.get(last) or Symbol("column", parts[-1]), last)]
        return []

    def _from(self, part: range, scope: Scope) -> None:
        for item in self._brackets.split(part, (",", "JOIN", "APPLY")):
            condition = end = self._brackets.find(item, ("ON", "USING"))
            while end > item.start and self._word(end - 1) in _BEFORE_JOIN:
                end -= 1
            if source := self._source(range(item.start, end), scope):
                scope.sources.append(source)
            self._expression(range(condition, item.stop), scope)

    def _source(self, part: range, scope: Scope) -> Source | None:
        is_lateral = self._word(part.start) == "LATERAL"
        at = part.start + is_lateral
        if at >= part.stop:
            return None
        if self._is_query(at):
            visible = scope if is_lateral else replace(scope, sources=[])
            source = Source((), None, _by_name(self._query(self._brackets.inside(at), visible)))
            end = self._brackets.after(at)
        elif self._word(at) == "(":
            self._from(self._brackets.inside(at), scope)
            return None
        elif self._word(call := self._statement.name_at(at)[1]) == "(":
            source, end = Source((), None, self._call(at, scope)), self._brackets.after(call)
        else:
            source, end = self._table(at, scope)
        rest = range(end, part.stop)
        if (match := self._brackets.find(rest, ("MATCH_RECOGNIZE",))) < rest.stop:
            source, rest = self._matched(source, match + 1, scope), range(self._brackets.after(match + 1), rest.stop)
        if (period := self._brackets.find(rest, ("OF",))) < rest.stop:  # FOR SYSTEM_TIME AS OF
            self._expression(range(period + 1, rest.stop - self._is_alias(rest[-1])), scope)
        return self._aliased(source, rest)

    def _call(self, at: int, scope: Scope) -> Columns:
        """Of a table function, which may be wrapped in TABLE(…). One that is given a table passes its columns on."""
        if self._statement.has("TABLE (", at):
            at += 2
        parts, bracket = self._statement.name_at(at)
        self._function(parts, bracket)
        scope, columns = scope.inner(), dict[str, Symbol]()
        for argument in self._brackets.split(self._brackets.inside(bracket)) if self._word(bracket) == "(" else ():
            start = argument.start + 3 * self._statement.has("= >", argument.start + 1)
            if self._word(start) == "TABLE" or self._is_query(start):
                end = self._brackets.find(argument, ("PARTITION",))
                columns |= _by_name(self._branch(range(start, end), scope))
                scope.sources, start = [Source((), None, columns)], end
            self._expression(range(start, argument.stop), scope)
        return columns | _WINDOW_COLUMNS if self._word(at) in _WINDOW_FUNCTIONS else columns

    def _matched(self, source: Source, bracket: int, scope: Scope) -> Source:
        """Each variable of the pattern stands for the source."""
        inside = self._brackets.inside(bracket)
        pattern = self._brackets.find(inside, ("PATTERN",))
        variables = (self._statement.tokens[at].value for at in self._brackets.inside(pattern + 1) if self._is_name(at))
        self._expression(inside, scope.inner(source, *(Source((name,), None, source.columns) for name in variables)))
        names = (at + 1 for at in self._brackets.top_level(range(inside.start, pattern)) if self._word(at) == "AS")
        measures = [self._declare("column", at) for at in names if self._is_name(at)]
        return Source((), None, {**source.columns, **{measure.name: measure for measure in measures}})

    def _table(self, at: int, scope: Scope) -> tuple[Source, int]:
        """Also returns the index past its name."""
        parts, end = self._statement.name_at(at)
        self.tables |= dict.fromkeys(range(at, end), scope)
        if not 1 <= len(parts) <= 3:
            return Source((), None, {}), end
        common = scope.common.get(parts[0]) if len(parts) == 1 else None
        if symbol := common or self._surroundings.relation(parts, self._entry):
            self.symbols[at + 2 * (len(parts) - 1)] = symbol
        called = self._entry.scoped.context.scope.qualify(parts).parts
        return Source(called, symbol, symbol.columns if symbol else {}), end

    def _aliased(self, source: Source, rest: range) -> Source:
        """`rest` follows its name, and may end in an alias with or without a list of columns."""
        ends = list(self._brackets.top_level(rest))[-2:]
        listed = self._listed(ends.pop()) if ends and self._word(ends[-1]) == "(" else {}
        if not (ends and self._is_alias(ends[-1])):
            return source
        alias = self._declare("alias", ends[-1], listed or source.columns)
        return Source((alias.name,), alias, alias.columns)

    def _expression(self, part: range, scope: Scope) -> None:
        at = part.start
        while at < part.stop:
            if self._is_query(at):
                self._query(self._brackets.inside(at), scope)
                at = self._brackets.after(at)
            elif self._word(at) == "/*+":
                at = self._brackets.after(at)
            elif self._is_name(at) and self._word(at - 1) != ".":
                at = self._value(at, scope)
            else:
                at += 1

    def _value(self, at: int, scope: Scope) -> int:
        """Reads a dotted name in an expression. Returns the index past it."""
        parts, end = self._statement.name_at(at)
        self.values |= dict.fromkeys(range(at, end), scope)
        if self._word(end) == "(":
            self._function(parts, end)
        elif not self._statement.has("= >", end):
            most = len(parts) - (self._word(end - 1) != ".")  # of its parts that may name a source
            count = next((count for count in range(most, 0, -1) if scope.source_called(parts[:count])), 0)
            source = scope.source_called(parts[:count])
            if source and source.symbol:
                self.symbols[at + 2 * (count - 1)] = source.symbol
            if count < len(parts) and (column := (source.columns.get if source else scope.column)(parts[count])):
                self.symbols.setdefault(at + 2 * count, column)
        return end

    def _function(self, parts: Sequence[str], bracket: int) -> None:
        if 1 <= len(parts) <= 3 and (function := self._surroundings.function(parts, self._entry)):
            self.symbols[bracket - 1] = function

    def _listed(self, bracket: int) -> Columns:
        names = self._brackets.inside(bracket) if self._word(bracket) == "(" else ()
        return {column.name: column for column in (self._declare("column", at) for at in names if self._is_name(at))}

    def _declare(self, kind: SymbolKind, at: int, columns: Columns | None = None) -> Symbol:
        self.symbols[at] = Symbol(kind, self._statement.tokens[at].value, self._entry.span(at), columns=columns or {})
        return self.symbols[at]

    def _is_query(self, bracket: int) -> bool:
        if self._word(bracket) != "(":
            return False
        if self._word(first := bracket + 1) == "(":  # a query in brackets may also start a join or a sum
            return self._word(self._brackets.after(first)) in (")", "ORDER", "LIMIT", *_SET_OPERATORS) and (
                self._is_query(first)
            )
        return self._word(first) in QUERY_WORDS or (self._word(first) == "TABLE" and self._word(first + 1) != "(")

    def _is_name(self, at: int) -> bool:
        word = self._word(at)
        is_word = bool(word) and self._statement.tokens[at].is_name
        return is_word and not word[0].isdigit() and word not in self._surroundings.reserved

    def _is_alias(self, at: int) -> bool:
        """Whether a name follows AS, or the end of a value or of a table."""
        before = self._word(at - 1)
        ends_value = self._statement.tokens[at - 1].kind != "symbol" or before in (")", "]", "*/")
        return self._is_name(at) and ends_value and before not in _BEFORE_OPERAND


def _all_of(sources: Sequence[Source]) -> list[Output]:
    return [Output(name, column) for source in sources for name, column in source.columns.items()]


def _by_name(outputs: Sequence[Output]) -> Columns:
    return {output.name: output.symbol for output in outputs}
