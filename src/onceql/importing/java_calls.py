"""The calls of a Java program, in the order in which its `main` would make them. It is read, and never run."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from onceql.importing.java_text import JavaText, is_name, number_of, text_of
from onceql.importing.program import (
    MOST_CALLS_FOLLOWED,
    MOST_NESTED_CALLS,
    Call,
    Lines,
    Program,
    Value,
    runs_sql,
    text_from,
)
from onceql.model.findings import Place, error
from onceql.project.source import Source

_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", ">>>=")
_CHOICES = ("?", ":", "&&", "||")
_OPERATORS = (*"+-*/%&|^<>!~,", "==", "!=", "<=", ">=", "instanceof")
_BRANCHES = ("if", "else", "for", "while", "do", "switch", "catch")
_ENUMS = ("SqlDialect", "RuntimeExecutionMode", "CheckpointingMode")
_OTHER_NUMBERS = ("double", "float", "char", "Double", "Float", "Character")  # which print a 1 differently


@dataclass
class _Variable:
    kind: str
    depth: int  # of the branches around its declaration
    held: Value = None
    is_field: bool = False
    assigned: bool = False

    @property
    def value(self) -> Value:
        if self.kind == "StreamExecutionEnvironment":
            return Call(self.kind)
        return None if self.kind in _OTHER_NUMBERS else self.held


@dataclass(frozen=True, eq=False)
class _Method:
    name: str
    owner: str
    parameters: list[tuple[str, int]]
    body: int


def java_program(source: Source) -> Program:
    try:
        return _Reader(JavaText(source)).program
    except RecursionError as fault:
        message, fix = "This program is nested too deeply to be read.", "move its SQL to a file."
        raise error("not-imported", message, fix, Place(source.file)) from fault


class _Reader:
    def __init__(self, text: JavaText) -> None:
        self._text, self._scope = text, ChainMap[str, _Variable]()
        self.program = Program(comments=text.comments, code_lines={n for a, b in text.lines for n in range(a, b + 1)})
        self._classes: dict[str, ChainMap[str, _Variable]] = {}
        self._methods: list[_Method] = []
        self._stack: list[_Method] = []
        self._returns: list[Value] = []
        self._at: Lines = (0, 0)
        self._depth = self._followed = 0
        self._reached: set[int] = set()
        self._changed = {text[at] for at in range(text.end) if self._is_changed(at)}
        self._members("", 0, text.end)
        mains = [each for each in self._methods if each.name == "main"]
        if len(entries := mains or [each for each in self._methods if self._has_sql(each)]) == 1:
            self.program.assumed = None if mains else Call(entries[0].name, line=text.lines[entries[0].body][0])
            self._follow(entries[0], [])
        self.program.unreached = [
            Call(text[at], line=text.lines[at][0])
            for at in range(text.end)
            if at not in self._reached and (text[at - 1] + text[at + 1] == ".(" or text[at - 2] == text[at - 1] == ":")
        ]

    def _is_changed(self, at: int) -> bool:
        text = self._text
        is_declared = (is_name(text[at - 1]) and text[at - 1] not in ("else", "do")) or text[at - 1] in (">", "]")
        return (text[at + 1] in _ASSIGNMENTS and not is_declared) or bool({text[at - 1], text[at + 1]} & {"++", "--"})

    def _has_sql(self, method: _Method) -> bool:
        return any(map(runs_sql, self._text.tokens[method.body : self._text.past(method.body)]))

    def _members(self, owner: str, at: int, end: int) -> None:
        text = self._text
        self._classes[owner] = self._scope
        while at < end:
            stop = text.find(at, end, (";", "{", "="))
            header = list(text.top_level(at, stop))
            if text[stop] != "{":
                stop = text.find(stop, end, (";",))
                self._declare(at, stop, is_field=True)
            elif kinds := [each for each in header if text[each] in ("class", "interface", "enum", "record")]:
                self._scope = self._scope.new_child()
                self._members(text[kinds[0] + 1], stop + 1, text.past(stop) - 1)
                self._scope = self._scope.parents
            elif brackets := [each for each in header if text[each] == "("]:
                listed = text.split(brackets[-1] + 1, text.past(brackets[-1]) - 1)
                # The comma of Map<K, V> splits one in two, and the name is in the second.
                names = [text.declared_at(a) or ("", b - 1) for a, b in listed if self._ends_in_name(a, b)]
                self._methods.append(_Method(text[brackets[-1] - 1], owner, names, stop))
            at = text.past(stop)

    def _ends_in_name(self, start: int, end: int) -> bool:
        return end - start > 1 and is_name(self._text[end - 1]) and self._text[end - 2] != "<"

    def _declare(self, start: int, end: int, is_field: bool = False) -> bool:
        text = self._text
        if not (declared := text.declared_at(start)) or text[declared[1] + 1] == "(":
            return False
        self._at = (text.lines[start][0], text.lines[min(end, text.end - 1)][1])
        for at, stop in text.split(declared[1], end):
            value = self._value(at + 2, stop)
            if at == declared[1] or (is_name(text[at]) and (at + 1 == stop or text[at + 1] == "=")):
                # Code that isn't followed may change a field.
                is_sure = text[at + 1] == "=" and not (is_field and text[at] in self._changed)
                self._scope[text[at]] = _Variable(declared[0], self._depth, value if is_sure else None, is_field)
        return True

    @contextmanager
    def _inside(self, branch: bool) -> Iterator[None]:
        self._scope, self._depth = self._scope.new_child(), self._depth + branch
        yield
        self._scope, self._depth = self._scope.parents, self._depth - branch

    def _statement(self, at: int, end: int) -> tuple[int, bool]:
        """Where the next one starts, and whether this one surely leaves its method."""
        text, word = self._text, self._text[at]
        if word == "{":
            with self._inside(branch=False):
                inner, leaves = at + 1, False
                while inner < text.past(at) - 1:  # only a switch has code after a return
                    inner, leaves = self._statement(inner, text.past(at) - 1)
            return text.past(at), leaves
        if word in (*_BRANCHES, "try", "finally", "synchronized"):
            with self._inside(branch=word in _BRANCHES):
                body = text.past(at + 1) if text[at + 1] == "(" else at + 1
                for start, stop in text.split(at + 2, body - 1, (";",)):
                    self._simple(start, stop)
                return self._statement(body, end)[0], False
        if word in ("case", "default"):
            return text.find(at, end, (":", "->")) + 1, False
        if text[at + 1] == ":" and is_name(word):  # a label
            return at + 2, False
        stop = text.find(at, end, (";",))
        if word in ("return", "throw"):
            self._returns.append(self._simple(at + 1, stop))
        else:
            self._simple(at, stop)
        return stop + 1, word in ("return", "throw")

    def _simple(self, start: int, end: int) -> Value:
        if start >= min(end, self._text.end) or self._declare(start, end):
            return None
        self._at = (self._text.lines[start][0], self._text.lines[min(end, self._text.end - 1)][1])
        return self._value(start, end)

    def _value(self, start: int, end: int) -> Value:
        text = self._text
        marks = {text[at] for at in text.top_level(start, end)}
        if text[first := text.find(start, end, (*_ASSIGNMENTS, "->"))] == "->" and first < end:
            return None  # a lambda's calls are named as not reached
        if first < end:
            return self._assign(start, first, self._value(first + 1, end))
        if marks.intersection(_CHOICES):
            with self._inside(branch=True):
                for each in text.split(start, end, _CHOICES):
                    self._value(*each)
            return None
        terms = [self._term(*each) for each in text.split(start, end, _OPERATORS)]
        if not terms or marks.intersection(_OPERATORS) - {"+"} or (terms[1:] and text[start].startswith("'")):
            return None
        return reduce(_sum, terms)

    def _assign(self, start: int, operator: int, value: Value) -> Value:
        """Only once for a field, since each object has its own."""
        if variable := self._variable(start, operator):
            sign = self._text[operator]
            value = value if sign == "=" else _sum(variable.value, value) if sign == "+=" else None
            is_sure = variable.depth == self._depth and not (variable.is_field and variable.assigned)
            variable.held, variable.assigned = value if is_sure else None, True
            return variable.value
        name = self._text[operator - 1]  # of some object's field
        for fields in (each for each in self._classes.values() if name in each):
            fields[name].held, fields[name].assigned = None, True
        return None

    def _variable(self, start: int, end: int) -> _Variable | None:
        match self._text.tokens[start:end]:
            case [name]:
                return self._scope.get(name)
            case [owner, ".", name]:
                owner = self._stack[-1].owner if owner == "this" and self._stack else owner
                return self._classes[owner].get(name) if owner in self._classes else None
        return None

    def _term(self, start: int, end: int) -> Value:
        text, token = self._text, self._text[start]
        if start >= end or not token:
            return None
        if token in ("++", "--") or text[end - 1] in ("++", "--"):
            self._assign(start + (token in ("++", "--")), end - (token not in ("++", "--")), None)
            return None
        value, at = self._head(start, end)
        while at < end:
            if text[at] == "." and text[at + 2] == "(":
                value, at = self._call(at + 1, value), text.past(at + 2)
            elif text[at] in (".", "[", "{"):
                value, at = None, at + 2 if text[at] == "." else text.past(at)
            else:  # after a cast
                self._term(at, end)
                return None
        return value

    def _head(self, at: int, end: int) -> tuple[Value, int]:
        """What a chain of calls starts from, and where the chain goes on."""
        text, token = self._text, self._text[at]
        if token[0] in "\"'" and token[1:]:
            return text_from(text_of(token), at=self._at), at + 1
        if token == "(":
            return self._value(at + 1, text.past(at) - 1), text.past(at)
        if token == "new":
            bracket = text.find(at, end, ("(",))
            return (self._call(bracket - 1, None), text.past(bracket)) if bracket < end else (None, end)
        if not is_name(token):
            return number_of(token), text.past(at)
        if text[at + 1] == "(":
            return self._call(at, Call(self._stack[-1].owner if self._stack else "")), text.past(at + 1)
        if text[at + 1] == "." and text[at + 3] != "(" and token not in self._scope:
            variable = self._variable(at, at + 3)
            return text[at + 2] if token in _ENUMS else variable.value if variable else None, at + 3
        if token in self._scope:
            return self._scope[token].value, at + 1
        owner = self._stack[-1].owner if token == "this" and self._stack else token
        words: dict[str, Value] = {"true": True, "false": False, "null": Call("null")}
        return Call(owner) if owner in self._classes else words.get(token), at + 1

    def _call(self, at: int, receiver: Value) -> Value:
        text, name = self._text, self._text[at]
        self._reached.add(at)
        arguments = [self._value(*each) for each in text.split(at + 2, text.past(at + 1) - 1)]
        if isinstance(receiver, str) and name in ("trim", "strip"):
            return text_from(receiver.strip(None if name == "strip" else "".join(map(chr, range(33)))), receiver)
        owner = receiver.name if isinstance(receiver, Call) else name
        own = [e for e in self._methods if (e.owner, e.name, len(e.parameters)) == (owner, name, len(arguments))]
        result = self._follow(own[0], arguments) if len(own) == 1 else None
        if own and owner != name:
            return result
        call = Call(name, tuple(arguments), receiver, text.lines[at][0], self._at, self._depth > 0)
        self.program.calls.append(call)
        return call

    def _follow(self, method: _Method, arguments: list[Value]) -> Value:
        self._followed += 1
        if method in self._stack or self._stack[MOST_NESTED_CALLS:] or self._followed > MOST_CALLS_FOLLOWED:
            return None
        outer = self._scope, self._returns, self._at
        self._scope, self._returns = self._classes[method.owner].new_child(), []
        for number, (kind, at) in enumerate(method.parameters):
            self._scope[self._text[at]] = _Variable(kind, self._depth, arguments[number] if arguments else None)
        self._stack.append(method)
        _, leaves = self._statement(method.body, self._text.end)
        result = self._returns[0] if leaves and len(self._returns) == 1 else None
        self._stack.pop()
        self._scope, self._returns, self._at = outer
        return result


def _sum(left: Value, right: Value) -> Value:
    if not (isinstance(left, str | int) and isinstance(right, str | int)):
        return None
    if isinstance(left, int) and isinstance(right, int):
        return left + right if left + right < 2**31 else None
    spelt = (str(each).lower() if isinstance(each, bool) else str(each) for each in (left, right))
    return text_from("".join(spelt), left, right)
