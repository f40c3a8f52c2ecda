"""The calls of a Python program, which is read and never run."""

import ast
from collections.abc import Iterator

from onceql.importing.calls import Argument, Call
from onceql.model.findings import Place, error
from onceql.project.source import Source

_BRANCHES = (ast.If, ast.For, ast.While, ast.Match, ast.ExceptHandler, ast.IfExp, ast.comprehension, ast.ListComp)


def python_calls(source: Source) -> Iterator[Call]:
    try:
        tree = ast.parse(source.text)
    except (SyntaxError, ValueError, RecursionError) as fault:
        place = Place(source.file, getattr(fault, "lineno", None) or 1)
        raise error("not-imported", f"This is not Python 3: {fault}.", "mend it, or leave it out.", place) from fault
    known: dict[str, Argument] = {}
    # A function sees the module's names as they are once it has loaded.
    functions = [each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    calls = [call for each in tree.body if each not in functions for call in _walk(each, known, False)]
    calls += [call for each in functions for call in _walk(each, known, False)]
    return iter(calls)


def _walk(node: ast.AST, known: dict[str, Argument], conditional: bool) -> Iterator[Call]:
    if isinstance(node, ast.FunctionDef):
        known = known | {each.arg: None for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    is_main = isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
    inside = conditional or (isinstance(node, _BRANCHES) and not is_main)
    value = _assigned(node, known)
    for child in ast.iter_child_nodes(node):
        yield from _walk(child, known, inside)
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        known[node.id] = None
    if value and not conditional:
        known[value[0]] = value[1]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        yield Call(node.func.attr, _arguments(node, known), node.lineno, conditional)


def _assigned(node: ast.AST, known: dict[str, Argument]) -> tuple[str, Argument] | None:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return name, _value(value, known)
        case ast.AugAssign(ast.Name(name) as target, ast.Add(), value):
            return name, _joined([target, value], known)
    return None


def _value(node: ast.expr, known: dict[str, Argument]) -> Argument:
    match node:
        case ast.Constant(str() | int() as value):
            return str(value).lower() if isinstance(value, bool) else str(value)
        case ast.Name(name):
            return known.get(name)
        case ast.Attribute(ast.Name("SqlDialect" | "RuntimeExecutionMode"), member):
            return member
        case ast.BinOp(left, ast.Add(), right) if not isinstance(getattr(right, "value", ""), int):
            return _joined([left, right], known)
        case ast.JoinedStr(parts):
            return _joined(parts, known)
        case ast.FormattedValue(inner, -1, None) | ast.Call(ast.Attribute(inner, "strip"), []):
            return _value(inner, known)
        case ast.Call(ast.Name("dedent") | ast.Attribute(_, "dedent"), [inner]):
            return _value(inner, known)
        case ast.Call(ast.Name(name)):
            return Call(name, _arguments(node, known), node.lineno)
    return None


def _joined(parts: list[ast.expr], known: dict[str, Argument]) -> str | None:
    texts = [text for part in parts if isinstance(text := _value(part, known), str)]
    return "".join(texts) if len(texts) == len(parts) else None


def _arguments(call: ast.Call, known: dict[str, Argument]) -> tuple[Argument, ...]:
    return tuple(_value(each, known) for each in (*call.args, *(keyword.value for keyword in call.keywords)))
