"""onceql alone, at the usual size and at ten times that."""

import json
from collections.abc import Iterator

from bench.figures import Run, fact
from bench.servers import Servers
from bench.warehouse import Warehouse


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    small, large = (dict(_runs(Warehouse(servers, int(1000 * size), int(200 * size)))) for size in (scale, 10 * scale))
    for work, one in small.items():
        ten = large[work]
        note = f"{ten.seconds / one.seconds:.1f} times its {one.seconds:.1f} s; peak {ten.peak_mb:,} MB, from {one.peak_mb} MB"
        yield fact(f"ten times the size: {work}", f"{ten.seconds:.1f} s", note)


def _runs(warehouse: Warehouse) -> Iterator[tuple[str, Run]]:
    yield "`check`, cold", warehouse.cold_check()
    warehouse.edit_a_job()
    yield "`check` after one edit", warehouse.check()
    for job in warehouse.root.glob("job_*.sql"):
        job.unlink()
    yield "`apply` of the checked tables", warehouse.onceql("apply", "--yes")
    yield "`plan` with nothing to do", (planned := warehouse.onceql("plan"))
    assert json.loads(planned.output)["changes"] == []
