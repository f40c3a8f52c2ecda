"""Completes the keys and values of a SET, a WITH clause and an OPTIONS hint."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from lsprotocol.types import CompletionItemKind as Kind

from onceql.lsp.index import Index
from onceql.lsp.offers import Offer
from onceql.lsp.outline import Entry
from onceql.model.formats import format_traits
from onceql.model.objects import Options
from onceql.model.traits import known_traits
from onceql.model.vocabulary import KnownOption, KnownOptions, Vocabulary
from onceql.project.script import ObjectStatement
from onceql.project.statement import Statement


@dataclass(frozen=True)
class OptionPlace:
    value_of: str | None  # the key before the cursor, or None if a key is being typed
    chosen_by: str = ""  # the key that says which options there are: `connector` or `type`. A SET has none.
    given: Options = field(default_factory=dict)
    columns: tuple[str, ...] = ()  # of its table

    def offers(self, vocabulary: Vocabulary) -> Iterator[Offer]:
        known = self._known(vocabulary)
        if self.value_of is not None:
            choices = known.get(self.value_of, KnownOption()).choices
            yield from (Offer(choice, Kind.EnumMember) for choice in choices)
            return
        for key, option in sorted(known.items(), key=lambda pair: (not pair[1].required, pair[0].count("."), pair[0])):
            if key not in self.given:
                yield Offer(key, Kind.Property, "required" if option.required else "", (), option.description)

    def lacks(self, vocabulary: Vocabulary) -> Options:
        """Its connector and formats, if we bring jars for one that Flink hasn't loaded."""
        reader, formats = self.given.get(self.chosen_by, ""), self._formats
        lacks_reader = reader in known_traits() and reader not in self._readers(vocabulary)
        lacks_format = any(format_traits(name).package and name not in vocabulary.formats for name in formats.values())
        return {self.chosen_by: reader, **formats} if lacks_reader or lacks_format else {}

    @property
    def _formats(self) -> Options:
        return {key: value for key, value in self.given.items() if _names_a_format(key)}

    def _readers(self, vocabulary: Vocabulary) -> Mapping[str, KnownOptions]:
        return vocabulary.catalogs if self.chosen_by == "type" else vocabulary.connectors

    def _known(self, vocabulary: Vocabulary) -> KnownOptions:
        if not self.chosen_by:
            return vocabulary.settings
        readers, ours = self._readers(vocabulary), known_traits()
        if self.chosen_by == "type":
            names = {*readers, *(name.removesuffix("-catalog") for name in ours if name.endswith("-catalog"))}
        else:
            names = {*readers, *(name for name in ours if not name.endswith("-catalog"))}
        known = {self.chosen_by: KnownOption(choices=tuple(sorted(names)), required=True)}
        for key, option in readers.get(self.given.get(self.chosen_by, ""), {}).items():
            if _names_a_format(key) and not option.choices:
                option = KnownOption(option.description, tuple(sorted(vocabulary.formats)), option.required)
            for spelt in (key.replace("#", column) for column in self.columns) if "#" in key else [key]:
                known.setdefault(spelt, option)
        for key, name in self._formats.items():
            prefix = f"{key.removesuffix('format')}{name}."
            known |= {prefix + own: option for own, option in vocabulary.formats.get(name, {}).items()}
        return known


def option_place(index: Index, entry: Entry, at: int) -> OptionPlace | None:
    """Of a token, if it is a key or a value."""
    statement = entry.statement
    value_of = statement.tokens[at - 2].value if at > 2 and statement.has("=", at - 1) else None
    if statement.words[0] in ("SET", "RESET"):
        return OptionPlace(value_of) if at in (1, 3) else None
    bracket = next((before for before in range(at, 0, -1) if statement.words[before] in ("(", ")")), 0)
    opening = statement.words[bracket - 1] if statement.has("(", bracket) else ""
    scoped, given = entry.scoped, _pairs(statement, bracket, at)
    if statement.words[at - 1] not in ("(", ",", "="):
        return None
    if opening == "OPTIONS":
        names = index.names_in(entry)
        table = names.symbols.get(max((named for named in names.tables if named < at), default=0))
    elif opening in ("WITH", "SET") and isinstance(scoped, ObjectStatement) and scoped.ddl.kind == "catalog":
        return OptionPlace(value_of, "type", given)
    elif opening in ("WITH", "SET") and isinstance(scoped, ObjectStatement) and scoped.ddl.kind == "table":
        table = index.subject(entry)
    else:
        return None
    implied = {"connector": table.connector} if table and table.connector else {}
    return OptionPlace(value_of, "connector", implied | given, tuple(table.columns) if table else ())


def _pairs(statement: Statement, bracket: int, cursor: int) -> dict[str, str]:
    """The whole ones of a list that may be broken, less the one at the cursor."""
    tokens, words = statement.tokens, (*statement.words, ")")
    signs = (at for at in range(bracket, min(words.index(")", bracket), len(tokens) - 1)) if words[at] == "=")
    return {tokens[at - 1].value: tokens[at + 1].value for at in signs if abs(at - cursor) != 1}


def _names_a_format(key: str) -> bool:
    return key in ("format", "key.format", "value.format")
