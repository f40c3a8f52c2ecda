"""The calls of a Java program. Literals, their sums and the variables that hold them are all that it follows."""

import re
from collections.abc import Iterator
from textwrap import dedent

from onceql.importing.calls import Argument, Call
from onceql.project.source import Source

_TOKEN = re.compile(
    r'''(?://[^\n]*|/\*.*?\*/)|(?P<token>"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'|[\w$]+|[+=!<>]=|\S)''',
    re.DOTALL,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "s": " ", "b": "\b", "f": "\f", "\n": ""}
_BRANCHES = ("if", "else", "for", "while", "switch", "catch")


def java_calls(source: Source) -> Iterator[Call]:
    return _Program(source).calls()


class _Program:
    def __init__(self, source: Source) -> None:
        found = [match for match in _TOKEN.finditer(source.text) if match["token"]]
        self._tokens = [*(match["token"] for match in found), ";", ";"]
        self._lines = [source.place(match.start()).line for match in found]
        self._known: dict[str, Argument] = {}

    def calls(self) -> Iterator[Call]:
        tokens = self._tokens
        for at in range(3, len(tokens) - 2):  # a constant may stand below its use
            if tokens[at + 1] == "=" and "final" in tokens[at - 3 : at]:
                self._known[tokens[at]] = self._value(at + 2, self._end_of(at + 2))
        blocks, branching, brackets = [False], False, 0
        for at, token in enumerate(tokens[:-2]):
            conditional, brackets = blocks[-1] or branching, brackets + (token == "(") - (token == ")")
            if token == "{":
                blocks.append(conditional)
            elif token == "}" and blocks[1:]:
                blocks.pop()
            elif tokens[at + 1] in ("=", "+=") and token.isidentifier():
                start = at if tokens[at + 1] == "+=" else at + 2
                self._known[token] = None if conditional else self._value(start, self._end_of(at + 2))
            elif tokens[at + 1] in ",):" and tokens[at - 1] == "String":  # a parameter
                self._known[token] = None
            elif tokens[at + 1] == "(" and tokens[at - 1] == ".":
                yield Call(token, tuple(self._arguments(at + 2)), self._lines[at], conditional)
            branching = token in _BRANCHES or (branching and not (token in "{;" and not brackets))

    def _end_of(self, start: int, separators: tuple[str, ...] = (",", ";")) -> int:
        depth = 0
        for at in range(start, len(self._tokens)):
            depth += (self._tokens[at] in ("(", "{", "[")) - (self._tokens[at] in (")", "}", "]"))
            if depth < 0 or (not depth and self._tokens[at] in separators):
                return at
        return len(self._tokens) - 1

    def _arguments(self, start: int) -> Iterator[Argument]:
        while self._tokens[start] not in (")", ";"):
            end = self._end_of(start)
            yield self._value(start, end)
            if self._tokens[end] != ",":
                return
            start = end + 1

    def _value(self, start: int, end: int) -> Argument:
        terms, first = [], self._tokens[start]
        while start < end:
            stop = min(self._end_of(start, ("+", "+=", ",", ";")), end)
            terms.append(self._term(start, stop))
            start = stop + 1
        texts = [each for each in terms if isinstance(each, str)]
        if len(terms) > 1:
            return (
                "".join(texts) if len(texts) == len(terms) and not (first[0].isdigit() or texts[0].isdigit()) else None
            )
        return terms[0] if terms else None

    def _term(self, start: int, end: int) -> Argument:
        match self._tokens[start:end]:
            case [token] if token[0] in "\"'" and token[1:]:
                return _text_of(token)
            case [token] if token in ("true", "false") or re.fullmatch(r"\d[\d_]*[lL]?", token):
                return token.replace("_", "").removesuffix("L").removesuffix("l")
            case [name]:
                return self._known.get(name)
            case ["SqlDialect" | "RuntimeExecutionMode", ".", member]:
                return member
            case ["(", *_, ")"] if self._end_of(start + 1) == end - 1:
                return self._value(start + 1, end - 1)
            case ["new", name, "(", *_]:
                return Call(name, tuple(self._arguments(start + 3)), self._lines[start])
        return None


def _text_of(token: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        if escape["unit"] or escape["octal"]:
            return chr(int(escape["unit"], 16) if escape["unit"] else int(escape["octal"], 8))
        return _ESCAPES.get(escape[1], escape[1])

    inner = dedent(token[3:-3].partition("\n")[2]) if token.startswith('"""') else token[1:-1]
    units = re.sub(r"(?s)\\(u+(?P<unit>[0-9a-fA-F]{4})|(?P<octal>[0-3]?[0-7]{1,2})|.)", unescaped, inner)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
