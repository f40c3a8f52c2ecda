"""Flink 2.2, as it differs from 1.20."""

from dataclasses import replace

from onceql.flink.versions import v1_20
from onceql.flink.versions.v1_20.python import PyFlink
from onceql.flink.versions.v2_2.api import Api
from onceql.flink.versions.v2_2.mends import MEMBERS, MENDS
from onceql.flink.versions.v2_2.operator_members import OPERATOR_MEMBERS

_SETTINGS = v1_20.VERSION.settings.differing(
    more=[f"state.rocksdb.RocksDB{name}Options" for name in ("", "Configurable")],
    less=[f"contrib.streaming.state.RocksDB{name}Options" for name in ("", "Configurable")],
    renamed={"table.exec.async-scalar.buffer-capacity": "table.exec.async-scalar.max-concurrent-operations"},
)

VERSION = replace(
    v1_20.VERSION,
    number="2.2",
    api=Api(),
    operator_members=OPERATOR_MEMBERS,
    members=MEMBERS,
    mends=MENDS,
    settings=_SETTINGS,
    python=PyFlink(("3.9", "3.10", "3.11", "3.12")),
    takes_state_cache=False,
)
