"""The daemon on the starter project, its memory over many edits, and long chains of views."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Ratio, Run, fact, in_seconds, timed
from bench.servers import ONCEQL, Servers
from bench.warehouse import Project, Warehouse, daemon_mb, end_daemons

_TOTALS = "SELECT * FROM lake.dws.customer_totals"


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    yield from _starter(servers.home / "starter", repeat)
    yield _memory(Warehouse(servers, int(1000 * scale), int(200 * scale)), int(500 * scale))
    yield _chains(servers)


def _starter(root: Path, repeat: int) -> Iterator[Ratio]:
    def onceql(*arguments: str, resident: str = "1") -> Run:
        return timed([*ONCEQL, "-C", root, "--json", *arguments], env=os.environ | {"ONCEQL_RESIDENT": resident})

    timed([*ONCEQL, "init", root])
    try:
        onceql("apply", "--yes")
        onceql("sql", "INSERT INTO hive.ods.orders VALUES (1, 'Ann', 9.50)")
        while not json.loads(onceql("sql", _TOTALS).output):  # until the job's next checkpoint
            pass
        onceql("test")
        for command in (["test"], ["sql", _TOTALS], ["plan"]):
            ratio = Ratio(f"`{command[0]}` on the starter project, against the same with no daemon", 5)
            for _ in range(repeat):
                cold, warm = onceql(*command, resident="0"), onceql(*command)
                assert command == ["test"] or cold.output == warm.output  # that of a test has its time
                ratio.baseline.append(cold.seconds), ratio.ours.append(warm.seconds)
            yield ratio
    finally:
        onceql("down", "--wipe")


def _memory(project: Project, edits: int) -> str:
    project.cold_check()
    sizes = []
    for count in range(edits):
        project.edit_a_table() if count % 2 else project.edit_a_job()
        project.check()
        sizes.append(daemon_mb(project.root))
    end_daemons(project.root)
    fifths = (max(sizes[part * edits // 5 : (part + 1) * edits // 5]) for part in range(5))
    return fact(
        f"the daemon's memory over {edits} edits", ", ".join(map(str, fifths)) + " MB", "the most in each fifth"
    )


def _chains(servers: Servers) -> str:
    """Each is checked by a warm JVM, which knows nothing of its views."""
    project, seconds = Warehouse(servers, 2, 0), {}
    source, sink = project.names
    for turn, length in enumerate((96, 12, 96)):
        names = [source, *(f"{source}_{turn}_{n}" for n in range(length))]
        views = [f"CREATE VIEW {names[n + 1]} AS SELECT c0, c2 FROM {names[n]} WHERE c0 <> {n};" for n in range(length)]
        job = f"INSERT INTO {sink} SELECT c0, SUM(c2), COUNT(*) FROM {names[-1]} GROUP BY c0"
        (project.root / "chain.sql").write_text("\n".join([*views, job]))
        run = project.onceql("check")
        assert json.loads(run.output) == {"findings": [], "tables": 2, "views": length, "jobs": 1}
        seconds[length] = run.seconds
    end_daemons(project.root)
    note = f"{seconds[96] / seconds[12]:.1f} times as long as one of 12"
    return fact("`check` of a chain of 96 views in Hive", f"{in_seconds(seconds[96])} s", note)
