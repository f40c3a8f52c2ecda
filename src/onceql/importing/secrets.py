"""Lifts passwords out of SQL, and into .env."""

import os
import re
from collections.abc import Iterable

from onceql.model.findings import Patch
from onceql.model.names import literal
from onceql.model.secrets import Secrets, literal_secret_spans, starred
from onceql.project.lexer import comments, split
from onceql.project.options import as_dict, option_lists
from onceql.project.source import Source, patched
from onceql.project.syntax import in_quoted_form
from onceql.project.variables import keys_by_token


class Vault:
    def __init__(self, taken: Iterable[str]) -> None:
        """`taken` are the names of variables that are in use. The process's own would outrank .env."""
        self._taken = {*taken, *os.environ}
        self.values: dict[str, str] = {}
        self.secrets = Secrets(self.values)

    def lifted(self, source: Source) -> Source:
        """One password has one name, so copies of a table stay alike. One in a comment is starred."""
        patches = [Patch(*each.span(), starred(each[0])) for each in comments(source.text)]
        for statement in map(in_quoted_form, split(source, [])):
            owner = next(
                (options.get("connector") or options.get("type") for options in map(as_dict, option_lists(statement))),
                "",
            )
            for at, key in keys_by_token(statement).items():
                token, value = statement.tokens[at], statement.tokens[at].value
                for start, end in reversed(literal_secret_spans(key, value)):
                    value = f"{value[:start]}${{{self._name_for(value[start:end], owner or '', key)}}}{value[end:]}"
                patches += [Patch(token.start, token.end, literal(value))] if value != token.value else []
        return Source(source.file, patched(source.text, patches))

    def dotenv(self) -> str:
        return "".join(f"{name}='{re.sub(_NEEDS_ESCAPE, _ESCAPED, value)}'\n" for name, value in self.values.items())

    def _name_for(self, secret: str, owner: str, key: str) -> str:
        if known := next((name for name, value in self.values.items() if value == secret), None):
            return known
        what = key.rpartition(".")[2]
        what = what if re.search("(?i)pass|pwd|secret|key|token", what) else "password"
        stem = re.sub(r"[^A-Z0-9]+", "_", f"{owner} {what}".upper()).strip("_")
        numbered = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(self._taken) + 2))
        name = next(each for each in numbered if each not in self._taken)
        self._taken.add(name)
        self.values[name] = secret
        return name


_NEEDS_ESCAPE, _ESCAPED = r"['\\]", r"\\\g<0>"
