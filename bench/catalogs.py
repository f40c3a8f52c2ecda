"""`apply` and `plan` on a warehouse of many tables."""

import json
from collections.abc import Iterator

from bench.figures import Ratio, fact, spread
from bench.servers import Servers
from bench.warehouse import Warehouse, daemon_mb, end_daemons


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    tables, alone = int(1000 * scale), []
    first, plan = Ratio(f"first `apply` of {tables:,} tables", 1.5), Ratio("`plan` with nothing to do on them", 4)
    for _ in range(repeat):
        theirs, ours = Warehouse(servers, tables, 0), Warehouse(servers, tables, 0)
        first.baseline.append(servers.sql_client(theirs.ddl).seconds)
        applied, planned = ours.onceql("apply", "--yes"), ours.onceql("plan")
        assert json.loads(planned.output)["changes"] == []
        first.note = f"with its cold check; peak {daemon_mb(ours.root, 'VmHWM')} MB"
        end_daemons(ours.root)
        alone.append(ours.onceql("plan", ONCEQL_RESIDENT="0").seconds)
        shown = servers.bare_flink([ours.catalog, *(f"SHOW CREATE TABLE {name}" for name in ours.names)])
        assert shown.output.count("CREATE TABLE") == tables
        first.ours.append(applied.seconds), plan.ours.append(planned.seconds), plan.baseline.append(shown.seconds)
    yield from (first, plan, fact("the same with no daemon", spread(alone), "as in an environment with a login"))
