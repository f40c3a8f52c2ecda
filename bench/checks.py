"""`check` on two projects of many tables, cold and after an edit."""

import json
import os
import subprocess
from collections.abc import Iterator

from bench.figures import Ratio, fact, spread, timed
from bench.servers import ONCEQL, Servers
from bench.warehouse import Generated, Project, Warehouse, end_daemons

_NO_JVM = {"ONCEQL_RESIDENT": "0", "JAVA_TOOL_OPTIONS": "-XX:+NoSuchOption"}  # with which none can start
_EDITS = 3  # of each kind, after each cold check


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    tables, jobs = int(1000 * scale), int(200 * scale)
    for kind, title, warm_target in ((Warehouse, "Kafka tables in Hive", 100), (Generated, "`datagen` tables", 50)):
        cold = Ratio(f"`check` of {tables:,} {title} and {jobs} jobs, cold", 1)
        of_job = Ratio("the same after an edit of a job", warm_target, cold.baseline)
        of_table = Ratio("the same after an edit of a table that a job reads", warm_target, cold.baseline)
        alone, unchanged = [], []
        for _ in range(repeat):
            project = kind(servers, tables, jobs)
            bare = servers.bare_flink([*project.ddl, *(f"EXPLAIN {insert}" for insert in project.jobs)])
            assert bare.output.count("== Optimized Execution Plan") == jobs
            first = project.cold_check()
            for ratio, edit in ((of_job, project.edit_a_job), (of_table, project.edit_a_table)) * _EDITS:
                edit()
                ratio.ours.append(project.check().seconds)
            unchanged.append(project.check().seconds)
            _require_that_it_finds_a_slip(project)
            end_daemons(project.root)
            project.edit_a_job()
            alone.append(project.check(ONCEQL_RESIDENT="0").seconds)
            project.check(**_NO_JVM)
            cold.baseline.append(bare.seconds), cold.ours.append(first.seconds)
            cold.note = f"peak {first.peak_mb} MB; the baseline's {bare.peak_mb} MB"
        yield from (cold, of_job, of_table, fact("the same with nothing changed", spread(unchanged), ""))
        yield fact("the same after an edit, with no daemon", spread(alone), "")
    helps = [timed([*ONCEQL, "--help"], env=os.environ | _NO_JVM).seconds for _ in range(repeat)]
    yield fact("`--help`", spread(helps), "no JVM")


def _require_that_it_finds_a_slip(project: Project) -> None:
    (project.root / "job_0.sql").write_text(project.jobs[0].replace("c3", "nope"))
    command = [*ONCEQL, "--env", "bench", "--json", "check"]
    broken = subprocess.run(command, capture_output=True, cwd=project.root, env=os.environ | {"ONCEQL_RESIDENT": "1"})
    errors = [finding for finding in json.loads(broken.stdout)["findings"] if finding["severity"] == "error"]
    assert [finding["rule"] for finding in errors] == ["unknown-column"]
