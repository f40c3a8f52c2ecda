"""A file's text as onceql reads it, and its positions as an editor counts them."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from lsprotocol.types import Position, Range

from onceql.model.findings import Place

_BOM = "\ufeff"
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}  # codec, and bytes in each


@dataclass(frozen=True)
class Text:
    content: str  # with LF for each line end, and no byte order mark
    encoding: str = "utf-16"  # in whose units the editor counts a line
    mark: str = ""  # a byte order mark that the editor counts

    @classmethod
    def sent(cls, text: str, encoding: str) -> "Text":
        return cls(re.sub("\r\n?", "\n", text.removeprefix(_BOM)), encoding, _BOM if text.startswith(_BOM) else "")

    def offset(self, position: Position) -> int:
        """A position past the end of its line, or of the text, stands for that end."""
        if position.line >= len(self._line_starts) - 1:
            return len(self.content)
        start, following = self._line_starts[position.line : position.line + 2]
        codec, size = _UNITS[self.encoding]
        mark = "" if position.line else self.mark
        line = (mark + self.content[start : following - 1]).encode(codec, "replace")
        return start + len(line[: position.character * size].decode(codec, "ignore").removeprefix(mark))

    def position(self, offset: int) -> Position:
        offset = min(offset, len(self.content))
        line = bisect_right(self._line_starts, offset) - 1
        codec, size = _UNITS[self.encoding]
        before = ("" if line else self.mark) + self.content[self._line_starts[line] : offset]
        return Position(line, len(before.encode(codec, "replace")) // size)

    def range(self, start: int, end: int) -> Range:
        return Range(self.position(start), self.position(end))

    def range_of(self, place: Place) -> Range:
        start = self._line_starts[min(place.line, len(self._line_starts)) - 1] + place.column - 1
        return self.range(start, start + max(place.width, 1))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.content + "\n"))]
