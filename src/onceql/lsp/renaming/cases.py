"""The edits to a `*.test.toml` file, whose keys name tables and columns."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import tomli_w

from onceql.lsp.questions.renames import Renaming
from onceql.lsp.renaming.mentions import holds_word
from onceql.model.findings import Patch, error
from onceql.project.source import patched
from onceql.testing.cases import ENDING

_MARK = re.compile(r"onceql_mark_(\d+)_")


def case_patches(file: str, text_of: Callable[[str], str], renaming: Renaming, jobs: Mapping[str, bool]) -> list[Patch]:
    """`jobs` are those that use the table, each with whether it writes it.

    TOML's parser keeps no positions. So each word like the old name gets a numbered mark, and we see where those land.
    """
    text = text_of(file)
    flags = re.NOFLAG if renaming.column else re.IGNORECASE
    words = list(re.finditer(rf"(?<![\w-]){re.escape(renaming.old)}(?![\w-])", text, flags))
    marks = [Patch(word.start(), word.start(), f"onceql_mark_{number}_") for number, word in enumerate(words)]
    try:
        job = tomllib.loads(text).get("job") or PurePosixPath(file).name[: -len(ENDING)]
        if not isinstance(job, str) or job not in jobs:
            return []
        tables = list(_tables_in(tomllib.loads(patched(text, marks)), ("given", "expect")[: 1 + jobs[job]]))
    except tomllib.TOMLDecodeError as fault:
        raise error("rename", f"{file} can't be edited, since it can't be read.", "mend it first.") from fault
    keys: set[str] = set()
    for table, rows in tables:
        if not f".{renaming.table}".lower().endswith(f".{_plain(table)}".replace("`", "").lower()):
            continue
        if not renaming.column:
            keys.add(table.rpartition(".")[2].strip("`"))
        elif isinstance(rows, list):
            keys.update(key for row in rows if isinstance(row, dict) for key in row if _plain(key) == renaming.column)
        elif holds_word(text_of(rows_file := str(PurePosixPath(file).parent / _plain(str(rows)))), renaming.column):
            raise error("rename", f"{rows_file} has `{renaming.column}` among its test rows.", "rename it there first.")
    chosen = [words[int(mark[1])] for key in keys if (mark := _MARK.match(key))]
    return sorted(Patch(word.start(), word.end(), _as_key(renaming.new, text, word)) for word in chosen)


def _plain(key: str) -> str:
    return _MARK.sub("", key)


def _tables_in(document: dict[str, Any], sections: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    """Each table's name as it is marked, with its rows or the file of those."""
    cases = (case for key, value in document.items() if _plain(key) == "test" for case in _as_list(value))
    for case in (case for case in cases if isinstance(case, dict)):
        for section, tables in case.items():
            if _plain(section) in sections:
                yield from _flattened("", tables)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _flattened(name: str, value: object) -> Iterator[tuple[str, object]]:
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        yield from _flattened(f"{name}.{key}" if name else key, inner)


def _as_key(name: str, text: str, word: re.Match[str]) -> str:
    """A bare key takes only some characters."""
    key = tomli_w.dumps({name: 0}).rpartition(" = ")[0]
    following = text[word.end() : word.end() + 1]
    return key.removeprefix('"').removesuffix('"') if following == '"' else name if following in ("'", "`") else key
