"""The jars that ship pinned with onceql, in named bundles."""

import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from onceql.jars.choice import chosen_flink
from onceql.model.endpoints import metastore_of
from onceql.model.formats import formats_in
from onceql.model.traits import Traits, connector_folders, known_traits
from onceql.model.versions import DEFAULT_VERSION


class Jar(NamedTuple):
    path: str  # in a Maven repository, and in our cache
    size: int
    sha256: str


_LOCK = "bundles.lock"
VERSIONS_FOLDER = Path(__file__).with_name("flink")


def connectors_needed(options: Mapping[str, str]) -> Iterator[Traits]:
    """Yield those whose jars a catalog, a table or a hint with these options needs."""
    named = {options[key] for key in ("connector", "type") if options.get(key)}
    if metastore_of(options) is not None:
        named |= {traits.name for traits in known_traits().values() if traits.has_metastore_client}
    for traits in known_traits().values():
        if traits.name in named or any(options.get(key) in values for key, values in traits.jars_also_for.items()):
            yield traits


def bundles_for(option_lists: Iterable[Mapping[str, str]]) -> set[str]:
    """The bundles that catalogs, tables and hints with these options need."""
    bundles: set[str] = set()
    for options in option_lists:
        pairs = [f"{key}={value}" for key, value in options.items()]
        for traits in connectors_needed(options):
            bundles.update(traits.jars)
            bundles.update(name for name, form in traits.jars_if.items() if any(map(re.compile(form).fullmatch, pairs)))
        bundles.update(*(traits.jars for traits in formats_in(options)))
        if options.get("path", "").startswith(("hdfs:", "viewfs:")):
            bundles.add("hadoop")
    return bundles


def jars_needed_by(options: Mapping[str, str]) -> str:
    """Return a text that is equal for any two lists of options which need the same jars."""
    connectors = [traits.name for traits in connectors_needed(options)]
    return sys.intern(repr((connectors, sorted(bundles_for([options])))))


def lacking_for(options: Mapping[str, str]) -> list[str]:
    """Name the bundles that these options need, and that the chosen version of Flink doesn't have."""
    return sorted(bundle for bundle in bundles_for([options]) if shipped().get(bundle) == [])


def needing(file_names: Collection[str]) -> set[str]:
    """Name the jars that load classes from any of these, and so must be on the same class loader."""

    def files_of(*bundles: str) -> set[str]:
        return {jar.path.rpartition("/")[2] for bundle in bundles for jar in shipped()[bundle]}

    pairs = (pair for traits in known_traits().values() for pair in traits.add_ons.items())
    return files_of(*(host for host, add_ons in pairs if not files_of(*add_ons).isdisjoint(file_names)))


def shipped(version: str | None = None) -> dict[str, list[Jar]]:
    """In classpath order, for this version of Flink or the chosen one. A bundle that it lacks has no jars."""
    return _shipped_for(version or chosen_flink())


@cache
def _shipped_for(version: str) -> dict[str, list[Jar]]:
    """Ours, and then those that connectors' packages pin."""
    if version != DEFAULT_VERSION:
        own = tomllib.loads((VERSIONS_FOLDER / f"{version}.lock").read_text(encoding="utf-8"))["bundles"]
        return _shipped_for(DEFAULT_VERSION) | {name: [Jar(*entry) for entry in jars] for name, jars in own.items()}
    bundles: dict[str, list[Jar]] = {}
    for folder in (Path(__file__).parent, *connector_folders().values()):
        if (folder / _LOCK).exists():
            for name, entries in tomllib.loads((folder / _LOCK).read_text(encoding="utf-8")).items():
                bundles.setdefault(name, [Jar(*entry) for entry in entries])
    return bundles
