"""A Java file's tokens, literals and comments."""

import re
from collections.abc import Collection, Iterator

from onceql.importing.program import Comment, Lines
from onceql.project.source import Source

_TOKEN = re.compile(
    r'''//(?P<line>[^\n]*)|/\*(?P<block>.*?)\*/
    |(?P<token>"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'|[\w$]+
    |\+\+|--|->|&&|\|\||(?:<<|>>>?|[-+*/%&|^=!<>])=|\S)''',
    re.DOTALL | re.VERBOSE,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "s": " ", "b": "\b", "f": "\f", "\n": ""}


class JavaText:
    def __init__(self, source: Source) -> None:
        self.tokens: list[str] = []
        self.lines: list[Lines] = []
        self.comments: list[Comment] = []
        for match in _TOKEN.finditer(source.text):
            lines = (source.place(match.start()).line, source.place(match.end() - 1).line)
            if match["token"]:
                self.tokens.append(match["token"])
                self.lines.append(lines)
            else:
                block = re.sub(r"(?m)^[ \t]*\**[ \t]?", " ", (match["block"] or "").strip("* \t\n"))
                self.comments.append(Comment(lines, match["line"] or block))
        self.end = len(self.tokens)
        self._closing, opened = {}, []
        for at, token in enumerate(self.tokens):
            if token in ("(", "[", "{"):
                opened.append(at)
                self._closing[at] = self.end
            elif token in (")", "]", "}") and opened:
                self._closing[opened.pop()] = at

    def __getitem__(self, at: int) -> str:
        return self.tokens[at] if 0 <= at < self.end else ""

    def past(self, at: int) -> int:
        """The token, or all that it opens."""
        return self._closing.get(at, at) + 1

    def top_level(self, start: int, end: int) -> Iterator[int]:
        while start < min(end, self.end):
            yield start
            start = self.past(start)

    def find(self, start: int, end: int, wanted: Collection[str]) -> int:
        """Outside brackets; `end` if there is none."""
        return next((at for at in self.top_level(start, end) if self[at] in wanted), end)

    def split(self, start: int, end: int, separators: Collection[str] = (",",)) -> Iterator[tuple[int, int]]:
        while start < end:
            stop = self.find(start, end, separators)
            yield start, stop
            start = stop + 1

    def declared_at(self, at: int) -> tuple[str, int] | None:
        """The type and the index of the name, if a declaration starts here."""
        while self[at] == "@" or self[at] in _MODIFIERS:
            at += 2 if self[at] == "@" else 1
            at = self.past(at) if self[at] == "(" else at
        while self[at + 1] == "." and is_name(self[at]):
            at += 2
        kind, at, depth = self[at], at + 1, 0
        while self[at] in ("<", "[", "]", ".") or (depth and (is_name(self[at]) or self[at] in (",", "?", ">"))):
            depth += (self[at] == "<") - (self[at] == ">")
            kind, at = kind + self[at], at + 1
        is_type = is_name(kind[:1]) and kind not in ("new", "return", "throw", "assert", "yield")
        return (kind, at) if is_type and not depth and is_name(self[at]) and self[at] != "instanceof" else None


_MODIFIERS = ("public", "protected", "private", "static", "final", "transient", "volatile")


def is_name(token: str) -> bool:
    return token.replace("$", "_").isidentifier()


def number_of(token: str) -> int | None:
    digits = token.replace("_", "").rstrip("lL")
    return int(digits) if re.fullmatch(r"0|[1-9][0-9]{,18}", digits) else None  # 010 is eight


def text_of(token: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        if escape["unit"] or escape["octal"]:
            return chr(int(escape["unit"], 16) if escape["unit"] else int(escape["octal"], 8))
        return _ESCAPES.get(escape[1], escape[1])

    inner = token[1:-1]
    if token.startswith('"""'):  # the line of the closing quotes counts towards the margin, even if it is blank
        lines = token[3:-3].partition("\n")[2].split("\n")
        margin = min(len(each) - len(each.lstrip()) for each in (*filter(str.strip, lines), lines[-1]))
        inner = "\n".join(each[margin:].rstrip() for each in lines)
    units = re.sub(r"(?s)\\(u+(?P<unit>[0-9a-fA-F]{4})|(?P<octal>[0-3]?[0-7]{1,2})|.)", unescaped, inner)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
