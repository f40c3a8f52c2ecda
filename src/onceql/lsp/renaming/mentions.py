"""Options, settings and procedures name tables and columns in mere text, where Flink would not miss an old name."""

import re
from collections.abc import Iterator
from itertools import chain

from onceql.lsp.index import Index
from onceql.lsp.outline import Entry
from onceql.lsp.questions.renames import Renaming
from onceql.lsp.renaming.statements import own_entries
from onceql.model.findings import collected, error
from onceql.model.traits import settings_prefixes
from onceql.project.options import option_lists
from onceql.project.source import SETTINGS_FILE

_NAMING_NO_COLUMN = re.compile(
    r"connector|topic|path|url|table-name|database-name|(.*\.)?format|.*\.mode|properties\..*"
)


def require_no_mention(index: Index, renaming: Renaming) -> None:
    for file, what in _mentions(index, renaming):
        raise error("rename", f"In {file}, {what} names `{renaming.old}` in its text.", "rename it by hand.")


def holds_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?i)(?<![\w-]){re.escape(word)}(?![\w-])", text))


def _mentions(index: Index, renaming: Renaming) -> Iterator[tuple[str, str]]:
    def names_it(text: str) -> bool:
        return holds_word(text, renaming.table.object) and holds_word(text, renaming.old)

    settings = index.files.settings
    for key, value in chain(settings.set.items(), *(own.set.items() for own in settings.env.values())):
        if key.startswith(settings_prefixes()) and names_it(f"{key} {value}"):
            yield SETTINGS_FILE, f"the setting `{key}`"
    own = own_entries(index, index.declarations["table", renaming.table])
    for entry in (entry for outline in index.files.outlines.values() for entry in outline.entries):
        statement = entry.statement
        if statement.has("CALL") and names_it(statement.sql):
            yield entry.file, "a CALL"
        elif (
            statement.has("SET") and statement.tokens[1:] and statement.tokens[1].value.startswith(settings_prefixes())
        ):
            if names_it(statement.sql):
                yield entry.file, "a SET"
        elif renaming.column and (entry in own or renaming.table in entry.scoped.references):
            yield from ((entry.file, f"the option `{key}`") for key in _options_naming(entry, renaming.column))


def _options_naming(entry: Entry, column: str) -> list[str]:
    keys = []
    with collected([]):
        for option in (option for options in option_lists(entry.statement) for option in options):
            in_key = option.key.startswith("fields.") and holds_word(option.key.rpartition(".")[0][7:], column)
            words = f"{option.value} {option.value.replace('-', ' ')}"  # as in the pattern $year-01-01
            if in_key or (holds_word(words, column) and not _NAMING_NO_COLUMN.fullmatch(option.key)):
                keys.append(option.key)
    return keys
