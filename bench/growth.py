"""onceql alone, at the usual size and at ten times that."""

import json
from collections.abc import Callable, Iterator
from statistics import median

from bench.figures import fact, in_seconds
from bench.servers import Servers
from bench.warehouse import Warehouse, daemon_mb, end_daemons

_EDITS = 5


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    small, large = (_runs(Warehouse(servers, int(1000 * size), int(200 * size))) for size in (scale, 10 * scale))
    for (work, one, small_mb), (_, ten, large_mb) in zip(list(small), large, strict=True):
        note = f"{ten / one:.1f} times its {in_seconds(one)} s; peak {large_mb:,} MB, from {small_mb} MB"
        yield fact(f"ten times the size: {work}", f"{in_seconds(ten)} s", note)


def _runs(warehouse: Warehouse) -> Iterator[tuple[str, float, int]]:
    def after(edit: Callable[[], None]) -> float:
        edit()
        return warehouse.check().seconds

    def with_peak(work: str, seconds: float) -> tuple[str, float, int]:
        return work, seconds, daemon_mb(warehouse.root, "VmHWM")

    yield with_peak("`check`, cold", warehouse.cold_check().seconds)
    for what, edit in (("job", warehouse.edit_a_job), ("table", warehouse.edit_a_table)):
        yield with_peak(f"`check` after an edit of a {what}", median(after(edit) for _ in range(_EDITS)))
    for job in warehouse.root.glob("job_*.sql"):
        job.unlink()
    yield with_peak("`apply` of the checked tables", warehouse.onceql("apply", "--yes").seconds)
    yield with_peak("`plan` with nothing to do", (planned := warehouse.onceql("plan")).seconds)
    assert json.loads(planned.output)["changes"] == []
    end_daemons(warehouse.root)
