"""`${NAME}`: a value becomes part of a literal or a name, and never SQL of its own."""

import io
import os
import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self
from urllib.parse import quote

from dotenv import dotenv_values

from onceql.model.digests import digest
from onceql.model.endpoints import is_redirected
from onceql.model.findings import Finding, Place, error
from onceql.model.names import identifier, literal
from onceql.model.secrets import PLACEHOLDER, Secrets, literal_secret_spans, secret_spans
from onceql.project.options import option_lists
from onceql.project.source import SETTINGS_FILE, read_source
from onceql.project.statement import Statement, Token

VARIABLE = re.compile(r"\$(\$?)\{([\w.-]+)}")  # `$${NAME}` is the text `${NAME}`
_WHERE_TO_SET = "set it under `vars` in onceql.toml, in the process environment or in .env."
_BARE_VALUE = re.compile(r"-?[\w.]+")


def variable_values(root: Path, environment: str, given: Mapping[str, str]) -> Mapping[str, str]:
    def dotenv(file: str) -> dict[str, str]:
        if not (root / file).is_file():
            return {}
        values = dotenv_values(stream=io.StringIO(read_source(root, file).text), interpolate=False)
        return {name: value for name, value in values.items() if value is not None}

    # Bytes that the machine's character set has no letters for are read as UTF-8.
    process = {
        name: value.encode(errors="surrogateescape").decode(errors="surrogateescape")
        for name, value in os.environ.items()
    }
    return ChainMap(dict(given), process, dotenv(f".env.{environment}"), dotenv(".env"))


class Variables:
    """Fills in statements. A secret keeps its placeholder, and its value is set aside until submission."""

    def __init__(self, values: Mapping[str, str], secret_names: Collection[str], sandboxed: bool) -> None:
        self.fallbacks: dict[str, str] = {}  # what a server has told us
        self._values = ChainMap(dict(values), self.fallbacks)
        self._secret_names = secret_names
        self._sandboxed = sandboxed
        self._set_aside: dict[str, str] = {}
        self.secrets = Secrets(self._set_aside)
        self.asked_for: set[str] = set()  # by a statement or a setting

    def with_no_secret_yet(self) -> Self:
        """Return a copy, which shows what one file asks for."""
        own = copy(self)
        own._set_aside, own.asked_for = {}, set()
        own.secrets = Secrets(own._set_aside)
        return own

    def digest_of(self, names: frozenset[str]) -> str:
        """Of all that decides how a statement with these variables is filled in."""
        values = [(name, self._values.get(name), name in self._secret_names) for name in sorted(names)]
        return digest(values, self._sandboxed)

    def fill(self, statement: Statement, findings: list[Finding]) -> Statement:
        keys = keys_by_token(statement)
        statement = _without_literal_secrets(statement, keys, findings)
        if "${" not in statement.sql:
            return statement
        errors: list[Finding] = []
        tokens = [
            filled
            for index, token in enumerate(statement.tokens)
            for filled in self._fill_token(statement, token, keys.get(index, ""), errors)
        ]
        findings.extend(errors)
        return replace(statement, tokens=tuple(tokens), broken=statement.broken or bool(errors))

    @property
    def has_given_a_secret(self) -> bool:
        return bool(self._set_aside) or any(map(self.is_secret, self.asked_for))

    def value_of(self, name: str) -> str | None:
        return self._values.get(name)

    def is_secret(self, name: str) -> bool:
        """Whether it is listed as one or named like one, or its value holds one."""
        return name in self._secret_names or bool(secret_spans(name, self._values.get(name, "")))

    def in_setting(self, text: str) -> str:
        """For an address in onceql.toml."""

        def value_of(match: re.Match[str]) -> str:
            if match[2] not in self._values:
                raise error("missing-variable", f"${{{match[2]}}} has no value.", _WHERE_TO_SET, Place(SETTINGS_FILE))
            self.asked_for.add(match[2])
            in_password = any(start <= match.start() < end for start, end in secret_spans("", text))
            return quote(self._values[match[2]], safe="") if in_password else self._values[match[2]]

        return VARIABLE.sub(value_of, text)

    def secret_setting(self, text: str) -> str:
        """For a password or a token in onceql.toml."""
        return self.secrets_named(PLACEHOLDER.findall(text)).reveal(text)

    def secrets_named(self, names: Iterable[str]) -> Secrets:
        """Also those of a snapshot, which the project may no longer mention."""
        for name in names:
            variable, _, inner = name.partition(":")
            if variable not in self._values:
                raise error("missing-variable", f"The secret ${{{variable}}} has no value.", _WHERE_TO_SET)
            self._hidden(variable, self._values[variable], whole=not inner)
        return self.secrets

    def _fill_token(self, statement: Statement, token: Token, key: str, errors: list[Finding]) -> list[Token]:
        if "${" not in token.text:
            return [token]
        spans = secret_spans(key, token.value)

        def complain(rule: str, name: str, message: str, fix: str) -> None:
            place = statement.source.place(token.start + token.text.find(f"${{{name}}}"), len(name) + 3)
            errors.append(Finding(rule, message, fix, place))

        def value_of(match: re.Match[str]) -> str:
            escaped, name = match.groups()
            value = self._values.get(name)
            self.asked_for.add(name)
            if escaped:
                return match[0][1:]
            if value is None:
                if not (self._sandboxed and is_redirected(key)):
                    complain("missing-variable", name, f"${{{name}}} has no value.", _WHERE_TO_SET)
            elif token.kind == "string":
                in_secret = any(start <= match.start() < end for start, end in spans)
                return self._hidden(name, value, whole=in_secret or name in self._secret_names)
            elif name in self._secret_names or (token.kind == "word" and not _BARE_VALUE.fullmatch(value)):
                message = f"Outside a literal, ${{{name}}} can only be a name or a number, and no secret."
                complain("variable-value", name, message, f"put it in quotes: '${{{name}}}'.")
            else:
                return value
            return match[0]

        text = VARIABLE.sub(value_of, token.value)
        return [token] if text == token.value else list(_tokens_for(text, token))

    def _hidden(self, name: str, value: str, whole: bool) -> str:
        if whole:
            self._set_aside[name] = value
            return f"${{{name}}}"
        for number, (start, end) in reversed(list(enumerate(secret_spans("", value), 1))):
            self._set_aside[f"{name}:{number}"] = value[start:end]
            value = f"{value[:start]}${{{name}:{number}}}{value[end:]}"
        return value


def _tokens_for(value: str, original: Token) -> Iterator[Token]:
    if original.kind != "word":
        yield original._replace(text=literal(value) if original.kind == "string" else identifier(value))
        return
    gap = " " if value.startswith("-") else original.gap  # two minus signs would start a comment
    for piece in re.findall(r"[.-]|[^.-]+", value):
        yield original._replace(kind="symbol" if piece in ".-" else "word", text=piece, gap=gap)
        gap = ""


def revealed(statement: Statement, secrets: Secrets) -> Statement:
    return statement.of(
        [
            token._replace(text=literal(secrets.reveal(token.value))) if token.kind == "string" else token
            for token in statement.tokens
        ]
    )


def _without_literal_secrets(statement: Statement, keys: Mapping[int, str], findings: list[Finding]) -> Statement:
    """Flink never sees them, so none of its messages can repeat one."""
    tokens = list(statement.tokens)
    for index, key in keys.items():
        value = tokens[index].value
        for start, end in reversed(literal_secret_spans(key, value)):
            message = f"`{key}` holds a secret in clear, which Git, snapshots and the metastore would all keep."
            fix = "write ${NAME} in its place, and set NAME in the process environment or in an ignored .env file."
            findings.append(Finding("literal-secret", message, fix, statement.place(index)))
            value = f"{value[:start]}******{value[end:]}"
            tokens[index] = tokens[index]._replace(text=literal(value))
    return statement.of(tokens)


def keys_by_token(statement: Statement) -> dict[int, str]:
    """The option, setting or procedure's parameter that each token is the value of."""
    if statement.has("SET") and len(statement.tokens) == 4:
        return {3: statement.tokens[1].value}
    if statement.has("CALL"):  # only these arguments: in a condition, `token = x` is no secret
        names = {at + 3: token.value for at, token in enumerate(statement.tokens[:-3]) if statement.has("= >", at + 1)}
        return {at: name for at, name in names.items() if name.endswith(("conf", "options"))}
    return {
        index: option.key
        for options in option_lists(statement)
        for option in options
        for index in range(option.value_at, option.end)
    }
