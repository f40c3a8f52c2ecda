"""From test files to their outcomes."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onceql.check.checking import Checked, declared
from onceql.check.discovery import locked_project
from onceql.environment.environment import Environment
from onceql.flink.test_tables import load_test_tables
from onceql.model.findings import Finding, OnceqlError, Place, collected, did_you_mean, error, located
from onceql.model.names import Name
from onceql.model.reports import Outcome, RowDifference
from onceql.plan.selection import match_name
from onceql.project.script import Script
from onceql.testing.bench import Bench
from onceql.testing.cases import Case, CaseFile, case_files
from onceql.testing.comparing import difference, without_secrets
from onceql.testing.connectors import RealConnectors
from onceql.testing.rows import RowReader


def run_tests(base: Environment, paths: Sequence[Path]) -> Iterator[Outcome]:
    by_variables: dict[str, list[CaseFile]] = {}
    for file in case_files(base.root, base.settings.exclude, paths):
        by_variables.setdefault(repr(sorted(file.variables.items())), []).append(file)
    for files in by_variables.values():
        environment = Environment(base.root, base.name, base.progress, files[0].variables)
        project = locked_project(environment)
        jobs = {script.job_name: script for script in project.jobs}
        tested = [jobs[name] for name in sorted({case_file.job for case_file in files} & jobs.keys())]
        with declared(environment, project, tested, remembering=True) as check:
            check.require_no_errors()
            load_test_tables(environment.jars)
            real = RealConnectors(check)
            yield from (_outcome(environment, check, real, jobs, file, case) for file in files for case in file.cases)


def _outcome(
    environment: Environment, check: Checked, real: RealConnectors, jobs: dict[str, Script], file: CaseFile, case: Case
) -> Outcome:
    started, findings, differences = time.monotonic(), list[Finding](), tuple[RowDifference, ...]()
    with collected(findings), located(Place(file.file)), environment.progress.step(f"Testing {file.job}: {case.name}"):
        if file.job not in jobs:
            fix = did_you_mean(file.job, jobs) or 'name the file after its job, or start it with job = "…".'
            raise error("unknown-job", f"The project has no job `{file.job}`.", fix)
        job = jobs[file.job]
        if unset := [
            f for f in check.findings if f.rule == "missing-variable" and f.place and f.place.file == job.file
        ]:
            raise OnceqlError(*(replace(finding, fix="set it under `vars` in the test's file.") for finding in unset))
        with Bench(check, job, environment.variables.secrets, real, case.parallelism) as bench:
            differences = _compared(
                bench, case, RowReader(environment.root, environment.settings.encoding, file.file, bench.zone)
            )
    errors = tuple(replace(finding, severity="error") for finding in findings)
    outcome = Outcome(file.file, case.name, time.monotonic() - started, differences, errors)
    return without_secrets(outcome, environment.variables.secrets)


def _compared(bench: Bench, case: Case, rows: RowReader) -> tuple[RowDifference, ...]:
    spelt: dict[Name, str] = {}
    for typed in case.given:
        if spelt.setdefault(name := _table_called(typed, list(bench.tables)), typed) != typed:
            raise error("test", f"`{spelt[name]}` and `{typed}` are the same table.", "give all its rows in one place.")
    given = {name: rows.given(case.given[typed], bench.columns_of(name)) for name, typed in spelt.items()}
    sinks = {typed: _table_called(typed, list(bench.sinks)) for typed in case.expect}
    expected = {typed: rows.expected(case.expect[typed], bench.columns_of(name)) for typed, name in sinks.items()}
    contents = bench.run(given, rows.moment(case.until, Place(rows.case_file)) if case.until else None).contents
    differences = []
    for typed, (columns, wanted) in expected.items():
        names = [column.name for column in bench.columns_of(sinks[typed]).physical_columns]
        found = [[row.values[names.index(column)] for column in columns] for row in contents[sinks[typed]]]
        differences.append(difference(sinks[typed], columns, wanted, found))
    return tuple(filter(None, differences))


def _table_called(typed: str, names: list[Name]) -> Name:
    by_text = {str(name): name for name in names}
    try:
        [found] = match_name(typed, [(text, text) for text in by_text])
    except OnceqlError as failure:
        fix = f"write one of {', '.join(sorted(by_text))}, or the end of one."
        raise error("test", str(failure), fix) from failure
    return by_text[found]
