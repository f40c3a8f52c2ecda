"""The jars that ship pinned with onceql, in named bundles."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple


class Jar(NamedTuple):
    path: str  # in a Maven repository, and in our cache
    size: int
    sha256: str


_HIVE = ("hadoop", "hive")
_BY_CONNECTOR = {
    "kafka": ("kafka",),
    "upsert-kafka": ("kafka",),
    "hbase-2.2": ("hadoop", "hbase"),
    "hive": _HIVE,
    "paimon": ("hadoop", "paimon"),
    "jdbc": ("jdbc",),
    "mysql-cdc": ("mysql-cdc",),
}
# Flink's ORC and Parquet formats come inside its Hive connector. With this on its classpath, the planner finds them.
HIVE_FORMATS = Path(__file__).with_name("hive_formats")
_BY_FORMAT = {"avro": ("avro",), "orc": _HIVE, "parquet": _HIVE}
_BY_OPTION: dict[str, Mapping[str, tuple[str, ...]]] = {
    "connector": _BY_CONNECTOR,
    "type": _BY_CONNECTOR,
    "metastore": {"hive": _HIVE},
    "module": {"hive": _HIVE},
    "format": _BY_FORMAT,
    "key.format": _BY_FORMAT,
    "value.format": _BY_FORMAT,
}


def bundles_for(option_lists: Iterable[Mapping[str, str]]) -> set[str]:
    """The bundles that catalogs, tables and hints with these options need."""
    bundles = set()
    for options in option_lists:
        bundles |= {bundle for key, by_value in _BY_OPTION.items() for bundle in by_value.get(options.get(key, ""), ())}
        bundles |= {"hadoop"} if options.get("path", "").startswith(("hdfs:", "viewfs:")) else set()
    return bundles


@cache
def shipped() -> dict[str, list[Jar]]:
    """In classpath order."""
    lock = tomllib.loads((files(__package__) / "bundles.lock").read_text())
    return {name: [Jar(*entry) for entry in entries] for name, entries in lock.items()}
