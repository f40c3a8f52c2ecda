"""A table's columns as its statements spell them, which is all that we know until Flink has read them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from onceql.lsp.brackets import Brackets
from onceql.lsp.outline import Entry
from onceql.lsp.symbols import Symbol
from onceql.model.secrets import starred

_NO_COLUMN = ("PRIMARY", "CONSTRAINT", "UNIQUE", "WATERMARK", "PERIOD", "PARTITION", "DISTRIBUTION", "LIKE")
_AFTER_TYPE = ("AS", "COMMENT", "METADATA", "PRIMARY", "CONSTRAINT", "FIRST", "AFTER")
_NESTING = ("ROW", "MAP", "ARRAY", "MULTISET", "STRUCT")


def listed_columns(create: Entry) -> dict[str, Symbol]:
    """Those in the brackets after the name of a table or a view."""
    brackets, at = Brackets(create.statement), create.definition.ddl.name_end
    return {column.name: column for column in _columns_in(create, brackets, at)} if brackets.word(at) == "(" else {}


def altered(columns: dict[str, Symbol], alters: Sequence[Entry]) -> dict[str, Symbol]:
    """After these ALTER TABLE statements."""
    for alter in alters:
        brackets, tokens = Brackets(alter.statement), alter.statement.tokens
        verb = brackets.word(at := alter.definition.ddl.name_end)
        at += 1 + (brackets.word(at + 1) in ("COLUMN", "COLUMNS"))
        if verb == "ADD":
            columns = columns | {column.name: column for column in _columns_in(alter, brackets, at)}
        elif verb == "DROP":
            dropped = {column.name for column in _columns_in(alter, brackets, at)}
            columns = {name: column for name, column in columns.items() if name not in dropped}
        elif verb == "RENAME" and alter.statement.words[at + 1 : -1] == ("TO",):
            old, new = tokens[at].value, tokens[-1].value
            renamed = (replace(column, name=new) if name == old else column for name, column in columns.items())
            columns = {column.name: column for column in renamed}
    return columns


def _columns_in(entry: Entry, brackets: Brackets, at: int) -> Iterator[Symbol]:
    """Of a list in brackets, or else of the one column that the statement ends with."""
    tokens = entry.statement.tokens

    def as_typed(start: int, end: int) -> str:
        """With no variable's value."""
        return starred(entry.statement.source.text[tokens[start].start : tokens[end - 1].end]) if start < end else ""

    for item in _items(brackets, brackets.inside(at) if brackets.word(at) == "(" else range(at, len(tokens))):
        if tokens[item[0]].is_name and brackets.word(item[0]) not in _NO_COLUMN:
            type_end = next((at for at in item[1:] if brackets.word(at) in _AFTER_TYPE), item[-1] + 1)
            has_comment = len(item) > 2 and brackets.word(item[-2]) == "COMMENT"
            comment = as_typed(item[-1], item[-1] + 1)[1:-1].replace("''", "'") if has_comment else ""
            name, spelt_type = tokens[item[0]].value, as_typed(item[0] + 1, type_end)
            yield Symbol("column", name, entry.span(item[0]), type=spelt_type, comment=comment)


def _items(brackets: Brackets, part: range) -> list[list[int]]:
    """The tokens of each, less those inside its brackets. The `<` of a ROW or a MAP opens a pair too."""
    items: list[list[int]] = [[]]
    depth = 0
    for at in brackets.top_level(part):
        word = brackets.word(at)
        depth += word == "<" and brackets.word(at - 1) in _NESTING
        depth -= word == ">" and depth > 0
        if word == "," and not depth:
            items.append([])
        elif not depth:
            items[-1].append(brackets.after(at) - 1)
    return [item for item in items if item]
