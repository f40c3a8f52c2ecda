"""The `'key' = 'value'` lists of a statement: WITH clauses, ALTER … SET and OPTIONS hints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onceql.model.endpoints import Redirect
from onceql.model.findings import OnceqlError, error, located
from onceql.model.names import literal
from onceql.model.objects import Options
from onceql.project.statement import Statement, Token


@dataclass(frozen=True)
class Option:
    key: str
    value: str
    key_at: int  # token indexes
    value_at: int
    end: int


def option_lists(statement: Statement) -> Iterator[list[Option]]:
    """Refuses a list that it can't read: an option that we missed would escape the sandbox."""
    in_hint = False
    for index, word in enumerate(statement.words):
        in_hint = word == "/*+" or (in_hint and word != "*/")
        opens = (
            word.strip("`") == "OPTIONS" if in_hint else word == "WITH" or (word == "SET" and statement.has("ALTER"))
        )
        if opens and statement.has("(", index + 1) and not statement.has(")", index + 2):
            yield list(_options_from(statement, index + 2))


def as_dict(options: Sequence[Option]) -> dict[str, str]:
    return {option.key: option.value for option in options}


def options_sql(options: Options, separator: str = ", ") -> str:
    return separator.join(f"{literal(key)} = {literal(value)}" for key, value in options.items())


def redirected(statement: Statement, redirect: Redirect) -> Statement:
    for options in reversed(list(option_lists(statement))):
        with located(statement.place(options[0].key_at)):
            changed = redirect(as_dict(options))
        if changed != as_dict(options):
            statement = _with_options(statement, options[0].key_at, options[-1].end, changed)
    return statement


def _with_options(statement: Statement, start: int, end: int, options: Options) -> Statement:
    """As tokens, since the list may be read and changed once more."""
    text = Token("string", "", statement.tokens[start].start, statement.tokens[end - 1].end, " ")
    equals, comma = text._replace(kind="symbol", text="="), text._replace(kind="symbol", text=",", gap="")
    tokens = [
        token
        for key, value in options.items()
        for token in (text._replace(text=literal(key)), equals, text._replace(text=literal(value)), comma)
    ]
    return statement.of((*statement.tokens[:start], *tokens[:-1], *statement.tokens[end:]))


def _options_from(statement: Statement, at: int) -> Iterator[Option]:
    tokens = statement.tokens

    def is_string(index: int) -> bool:
        return index < len(tokens) and tokens[index].kind == "string"

    while True:
        if at >= len(tokens) or tokens[at].kind == "symbol":
            raise _expected("another option", statement, at)
        if not statement.has("=", at + 1):
            raise _expected("`=` after the option's key", statement, at + 1)
        if not is_string(at + 2):
            raise _expected("the option's value in single quotes", statement, at + 2)
        end = at + 3
        while is_string(end) and "\n" in tokens[end].gap and not statement.has("=", end + 1):
            end += 1  # a literal continued on the next line
        yield Option(tokens[at].value, "".join(token.value for token in tokens[at + 2 : end]), at, at + 2, end)
        if statement.has(")", end):
            return
        if not statement.has(",", end):
            raise _expected("`,` or `)` after the option", statement, end)
        at = end + 1


def _expected(what: str, statement: Statement, at: int) -> OnceqlError:
    return error(
        "syntax", f"Expected {what}.", "write options as ('key' = 'value', 'key' = 'value').", statement.place(at)
    )
