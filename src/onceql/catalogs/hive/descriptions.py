"""Reads many generic tables quickly: on several connections, and resolving only those that have changed."""

import re
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from onceql.catalogs.hive import opening
from onceql.catalogs.metastore import client, tables
from onceql.flink.jvm import Java
from onceql.model.names import Name
from onceql.model.objects import Catalog, Table, View
from onceql.model.plan import LiveObject
from onceql.model.secrets import literal_secret_spans

# A metastore reads one table after another from its database, even if it is asked for many at once.
_MOST_CONNECTIONS, _TABLES_A_CONNECTION = 4, 100
_CALLS_A_DECLARED_FUNCTION = re.compile(r"`\.`(?:[^`]|``)*`\s*\(")

_resolved: dict[Name, tuple[Java, Table | View, LiveObject]] = {}  # with the record and the declaration


def records_of(names: Collection[Name], catalog: Catalog, opened: Java) -> dict[Name, Java]:
    """`opened` is Flink's catalog. A table that isn't among them may still be there."""
    wanted, settings = sorted(names), opened.getHiveConf()
    count = min(len(wanted) // _TABLES_A_CONNECTION, _MOST_CONNECTIONS) if client.addresses_in(settings) else 1
    with ExitStack() as stack:
        clients = [opening.client_of(opened)]
        while len(clients) < count:
            (another := opening.flink_catalog(catalog, settings)).open()
            stack.callback(another.close)
            clients.append(opening.client_of(another))

        def share(number: int) -> dict[Name, Java]:
            return dict(tables.tables_in(clients[number], wanted[number :: len(clients)]))

        pool = stack.enter_context(ThreadPoolExecutor())
        others = [pool.submit(share, number) for number in range(1, len(clients))]
        records = share(0) | {name: record for other in others for name, record in other.result().items()}
    for gone in [name for name in _resolved if name.catalog == catalog.name.catalog and name not in records]:
        del _resolved[gone]
    return records


def resolved(declared: Table | View, record: Java, resolve: Callable[[], LiveObject]) -> LiveObject:
    """An earlier answer is given again only for a record that is equal in every field."""
    if (known := _resolved.get(declared.name)) and known[0].equals(record) and known[1] == declared:
        return known[2]
    if _may_be_kept(held := resolve()):
        _resolved[declared.name] = record, declared, held
    return held


def _may_be_kept(held: LiveObject) -> bool:
    """The type of a column that a user's function computes may change by itself. A secret is kept nowhere."""
    if not isinstance(table := held.definition, Table):
        return False
    expressions = [column.expression or "" for column in (*table.columns, table.watermark) if column]
    has_secret = any(literal_secret_spans(key, value) for key, value in table.options.items())
    return not has_secret and not any(map(_CALLS_A_DECLARED_FUNCTION.search, expressions))
