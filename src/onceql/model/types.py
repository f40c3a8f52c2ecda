"""SQL types, as Flink prints them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INT": 10, "BIGINT": 19}
_UNBOUNDED = 2**31
_FAMILIES = {"STRING": "VARCHAR", "BYTES": "VARBINARY"}
_PIECE = re.compile(r"`(?:[^`]|``)*`|'(?:[^']|'')*'|[<>(),]|[^`'<>(),]+")


@dataclass(frozen=True)
class SqlType:
    root: str
    sizes: tuple[int, ...]
    fields: tuple[tuple[str, "SqlType"], ...]  # those of an ARRAY or a MAP have no names
    nullable: bool


@lru_cache(maxsize=1024)
def parse_type(text: str) -> SqlType:
    nullable = not text.endswith(" NOT NULL")
    text = text.removesuffix(" NOT NULL")
    head, _, inner = text.partition("<")
    if inner:
        return SqlType(head, (), tuple(_fields(inner[:-1])), nullable)
    sizes = (_UNBOUNDED,) if text in _FAMILIES else tuple(map(int, re.findall(r"\d+", text)))
    return SqlType(_FAMILIES.get(text) or re.sub(r"\(.*?\)", "", text), sizes, (), nullable)


def widens(old: SqlType, new: SqlType) -> bool:
    """Whether every value of the old type is the same value in the new one."""
    if old.nullable and not new.nullable:
        return False
    if old.root == new.root == "ROW":
        kept = [(name, field_type) for name, field_type in new.fields if name in dict(old.fields)]
        same_names = [name for name, _ in kept] == [name for name, _ in old.fields]
        return same_names and all(widens(a, b) for (_, a), (_, b) in zip(old.fields, kept, strict=True))
    if old.root == "STRUCTURED":
        return (old.root, old.fields) == (new.root, new.fields)
    if old.fields:
        return old.root == new.root and all(widens(a, b) for (_, a), (_, b) in zip(old.fields, new.fields, strict=True))
    if (before := _digits(old)) and (after := _digits(new)):
        into_integer = old.root == "DECIMAL" and new.root != "DECIMAL"  # whose largest has fewer nines
        return before[0] + into_integer <= after[0] and before[1] <= after[1]
    if new.root == "DOUBLE" and old.root in ("FLOAT", "TINYINT", "SMALLINT", "INT"):
        return True
    return new.root in (old.root, f"VAR{old.root}") and old.sizes <= new.sizes


def _digits(number: SqlType) -> tuple[int, int] | None:
    """Before and after the point."""
    if number.root == "DECIMAL":
        return number.sizes[0] - number.sizes[1], number.sizes[1]
    return (_INTEGER_DIGITS[number.root], 0) if number.root in _INTEGER_DIGITS else None


def _fields(text: str) -> Iterator[tuple[str, SqlType]]:
    name, pieces, depth = "", list[str](), 0
    for piece in (*_PIECE.findall(text), ","):
        depth += (piece in "<(") - (piece in ">)")
        if depth == 0 and piece == ",":
            yield name, parse_type("".join(pieces).strip())
            name, pieces = "", []
        elif depth == 0 and piece.startswith("`"):
            name = piece[1:-1].replace("``", "`")
        elif depth or not piece.startswith("'"):  # a field's comment
            pieces.append(piece)
