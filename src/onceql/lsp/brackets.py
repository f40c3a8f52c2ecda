"""Finds one's way among the brackets of a statement that may be half typed. Positions are token indexes."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from onceql.project.statement import Statement

QUERY_WORDS = ("SELECT", "WITH", "VALUES")
_OPENING = {")": "(", "]": "[", "*/": "/*+"}


class Brackets:
    """A hint counts as a pair of them. One that never closes is a mere symbol, unless a query follows it."""

    def __init__(self, statement: Statement) -> None:
        self._words = words = statement.words
        self.closing: dict[int, int] = {}
        opened: list[int] = []
        for at, word in enumerate(words):
            if word in _OPENING.values():
                opened.append(at)
            elif opened and _OPENING.get(word) == words[opened[-1]]:
                self.closing[opened.pop()] = at
        self.closing |= {at: len(words) for at in opened if self.word(at + 1) in QUERY_WORDS}

    def word(self, at: int) -> str:
        return self._words[at] if 0 <= at < len(self._words) else ""

    def inside(self, at: int) -> range:
        return range(at + 1, self.closing.get(at, len(self._words)))

    def after(self, at: int) -> int:
        """Past a token, or past the brackets that it opens."""
        return min(self.closing.get(at, at) + 1, len(self._words))

    def top_level(self, part: range) -> Iterator[int]:
        at = part.start
        while at < part.stop:
            yield at
            at = self.after(at)

    def find(self, part: range, words: Collection[str]) -> int:
        """The first of these at the top level, or else the end of the part."""
        return next((at for at in self.top_level(part) if self._words[at] in words), part.stop)

    def split(self, part: range, words: Collection[str] = (",",)) -> list[range]:
        cuts = [part.start - 1, *(at for at in self.top_level(part) if self._words[at] in words), part.stop]
        return [range(cut + 1, following) for cut, following in pairwise(cuts) if cut + 1 < following]
