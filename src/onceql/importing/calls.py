"""The Table API calls of a program, as the script that does the same."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from textwrap import dedent
from typing import TypeAlias

from onceql.model.findings import Finding, Place
from onceql.model.names import identifier, literal
from onceql.project.lexer import comments
from onceql.project.options import options_sql
from onceql.project.source import Source


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple["Argument", ...]
    line: int
    conditional: bool = False  # in a branch or a loop


# Text or a number that the program spells out; a constructor's call; or what only running the program would show.
Argument: TypeAlias = str | Call | None

_SQL = ("executesql", "addinsertsql", "sqlupdate")
_SETTERS = {"enablecheckpointing": "execution.checkpointing.interval", "setparallelism": "parallelism.default"}
_NOT_SQL = (
    *("sqlquery", "executeinsert", "insertinto", "addinsert", "fromdatastream", "todatastream", "tochangelogstream"),
    *("createtemporaryview", "createtemporarytable", "createtable", "registerfunction", "createtemporaryfunction"),
    *("createtemporarysystemfunction", "setlocaltimezone", "setidlestateretention", "setstatebackend", "loadmodule"),
    *("setrestartstrategy", "addconfiguration", "setruntimemode"),
)
_NEXT_OPTION = ",\n  "
_KEY = re.compile(r"(table|execution|pipeline|parallelism|state|restart-strategy)\.[\w.-]+")


def script_of(program: Source, calls: Iterable[Call], findings: list[Finding]) -> Source | None:
    """None for a program that runs no SQL."""
    calls = list(calls)
    if not any(_plain(call) in _SQL for call in calls):
        return None
    lines, statements = program.text.split("\n"), []
    for call in calls:
        place = Place(program.file, call.line)
        if (sql := _sql_of(call)) is None:
            message = f"This call of {call.name} is not made of literals, or has no SQL of its own, so it is left out."
            findings.append(Finding("not-imported", message, "write it into the job's file by hand.", place, "warning"))
        elif sql:
            ends_in_comment = any(each.end() == len(sql) for each in comments(sql))
            statements.append("\n".join([*_comments_above(lines, call.line), sql + "\n" * ends_in_comment + ";"]))
            if call.conditional:
                message = f"This call of {call.name} is in a branch or a loop, and is taken as if it ran once."
                findings.append(Finding("not-imported", message, "see that this is right.", place, "warning"))
    return Source(program.file, "\n\n".join(statements) + "\n")


def _sql_of(call: Call) -> str | None:
    """Empty for a call that is none of Flink's business."""
    name = _plain(call)
    match (name, *call.arguments):
        case (_, str(sql)) if name in _SQL:
            return dedent(sql).strip().removesuffix(";").rstrip()
        case ("usecatalog" | "usedatabase", str(used)):
            return f"USE {'CATALOG ' * (name == 'usecatalog')}{identifier(used)}"
        case ("registercatalog", str(catalog), Call("HiveCatalog", (_, database, str(folder), *_))) if isinstance(
            database, str
        ):
            options = {"type": "hive", "default-database": database, "hive-conf-dir": folder}
            return f"CREATE CATALOG {identifier(catalog)} WITH (\n  {options_sql(options, _NEXT_OPTION)}\n)"
        case ("set" | "setstring" | "setboolean" | "setinteger", str(key), value) if _KEY.fullmatch(key):
            return _set(key, value) if isinstance(value, str) else None
        case (_, str(number), *_) if name in _SETTERS:
            return _set(_SETTERS[name], number + " ms" * (name == "enablecheckpointing"))
        case ("setsqldialect", str(dialect)):
            return _set("table.sql-dialect", dialect.lower())
        case ("inbatchmode",) | ("setruntimemode", "BATCH"):
            return _set("execution.runtime-mode", "batch")
        case ("setruntimemode", "STREAMING"):
            return ""
    understood = (*_SQL, *_SETTERS, "usecatalog", "usedatabase", "registercatalog", "setsqldialect")
    return None if name in understood or name in _NOT_SQL else ""


def _plain(call: Call) -> str:
    return call.name.replace("_", "").lower()


def _set(key: str, value: str) -> str:
    return f"SET {literal(key)} = {literal(value)}"


def _comments_above(lines: list[str], line: int) -> Iterator[str]:
    first = line - 1
    while first and re.match(r"\s*(//|#(?!!))", lines[first - 1]):
        first -= 1
    return (re.sub(r"^\s*(//|#)", "--", each) for each in lines[first : line - 1])
