"""What the outcome of each declaration and each file depends on."""

import os
from collections.abc import Container, Iterable, Iterator
from functools import cache
from pathlib import Path

from onceql.model.digests import digest
from onceql.model.objects import Key
from onceql.model.traits import connector_folders
from onceql.project.declarations import Declarations
from onceql.project.script import Scoped, Script


def installed_files() -> str:
    """A digest of the state of our own files, and of those of the connectors' packages."""

    def states_in(folder: str | Path) -> Iterator[tuple[str, int, int]]:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                yield entry.name, (found := entry.stat()).st_size, found.st_mtime_ns
            elif entry.name != "__pycache__":
                yield from states_in(entry.path)

    ours = Path(__file__).parents[2]
    folders = (ours, *(folder for folder in connector_folders().values() if not folder.is_relative_to(ours)))
    return digest(sorted(state for folder in folders for state in states_in(folder)))


this_installation = cache(installed_files)  # as this process found it


class Fingerprints:
    """Everything depends on the catalogs, databases and functions, and on each table or view that it may name."""

    def __init__(self, declarations: Declarations, surroundings: object) -> None:
        foundations = [_text_of(foundation.statements) for foundation in declarations.foundations]
        self.shared = digest(this_installation(), surroundings, foundations)
        self._declarations = declarations
        self._digests: dict[int, str] = {}

    def of(self, position: int) -> str:
        for at in _reached_from(self._declarations, [position], known=self._digests):
            own = self._declarations[at]
            named = [self._digests[earlier] for earlier in _named_by(self._declarations, at)]
            self._digests[at] = digest(self.shared, own.key, _text_of(own.statements), own.renames, named)
        return self._digests[position]

    def of_script(self, script: Script) -> str:
        settings = [(step.context.options, step.joins_previous) for step in script.steps]
        named = [self.of(position) for position in _named_by(self._declarations, script)]
        return digest(self.shared, script.file, _text_of(script.steps), settings, named)


def needed_by(declarations: Declarations, users: Iterable[int | Script]) -> list[Key]:
    """The tables and views, each after those that it needs itself. A declaration is given by its position."""
    named = [position for user in users for position in _named_by(declarations, user)]
    return [declarations[position].key for position in _reached_from(declarations, named)]


def _reached_from(declarations: Declarations, waiting: list[int], known: Container[int] = ()) -> list[int]:
    found: set[int] = set()
    while waiting:
        if (position := waiting.pop()) not in found and position not in known:
            found.add(position)
            waiting += _named_by(declarations, position)
    return sorted(found)


def _named_by(declarations: Declarations, user: int | Script) -> list[int]:
    """It goes by last names and any word, so it errs only towards too many. A declaration names only earlier ones."""
    if isinstance(user, Script):
        statements, end = list[Scoped](user.steps), len(declarations)
    else:
        statements, end = declarations[user].statements, user
    positions = declarations.positions_by_last_name
    words = sorted({word for scoped in statements for word in scoped.mentions if word in positions})
    return [position for word in words for position in positions[word] if position < end]


def _text_of(statements: Iterable[Scoped]) -> list[tuple[str, str, bool]]:
    return [(scoped.statement.sql, scoped.context.scope.sql, scoped.statement.broken) for scoped in statements]
