"""The words that Flink knows, for an editor to offer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True)
class KnownOption:
    description: str = ""
    choices: tuple[str, ...] = ()
    required: bool = False


KnownOptions: TypeAlias = Mapping[str, KnownOption]  # by key


@dataclass(frozen=True)
class Vocabulary:
    reserved: frozenset[str] = frozenset()  # in capitals. As a name, each needs backticks.
    functions: tuple[str, ...] = ()
    settings: KnownOptions = field(default_factory=dict)
    connectors: Mapping[str, KnownOptions] = field(default_factory=dict)
    catalogs: Mapping[str, KnownOptions] = field(default_factory=dict)  # by type
    formats: Mapping[str, KnownOptions] = field(default_factory=dict)  # their keys have no prefix
