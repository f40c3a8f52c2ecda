"""Looks for a history on which a job's sinks differ from the batch answer."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from onceql.check.checking import Checked, declared
from onceql.check.discovery import locked_project
from onceql.environment.environment import Environment
from onceql.flink.test_tables import load_test_tables
from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import Job
from onceql.model.names import Name
from onceql.model.reports import Outcome
from onceql.plan.state.answers import why_unjudged
from onceql.project.script import Script
from onceql.project.variables import Variables
from onceql.testing.bench import Bench
from onceql.testing.changes import may_repeat
from onceql.testing.comparing import without_secrets
from onceql.testing.connectors import RealConnectors
from onceql.testing.generating.cells import Cells, constants_in
from onceql.testing.generating.histories import Change, Source, as_given, made_up, possible
from onceql.testing.generating.printing import as_test_file
from onceql.testing.generating.shrinking import shrunk
from onceql.testing.generating.trials import Trials

# Changes for each table, and how many keys they share. Short ones come first, since those are soon shrunk.
_SIZES = ((10, 3), (30, 8), (60, 4), (80, 20))


def generate_tests(environment: Environment, paths: Sequence[Path], seed: int, histories: int) -> Iterator[Outcome]:
    project = locked_project(environment)
    scripts = [
        job for job in project.jobs if not paths or any(map((environment.root / job.file).is_relative_to, paths))
    ]
    with declared(environment, project, scripts, remembering=True) as check:
        check.require_no_errors()
        if not scripts:
            raise error("test", "There is no job here.", "name the files of jobs, or none for all.")
        load_test_tables(environment.jars)
        for script in scripts:
            started = time.monotonic()
            with environment.progress.step(f"Trying {script.job_name} on rows that are made up"):
                outcome = _outcome(environment.variables, check, script, seed, histories)
            yield without_secrets(replace(outcome, seconds=time.monotonic() - started), environment.variables.secrets)


def _outcome(variables: Variables, check: Checked, script: Script, seed: int, histories: int) -> Outcome:
    outcome = Outcome(script.file, f"{script.job_name} equals its batch answer", 0)
    job = next((job for job in check.resolution.jobs if job.name == script.job_name), None)
    if job is None:
        return replace(outcome, unjudged="it is a batch job")
    if reason := why_unjudged(job, check.resolution.definitions):
        return replace(outcome, unjudged=reason)
    secrets, real = variables.secrets, RealConnectors(check)
    try:
        with Bench(check, script, secrets, real) as stream, Bench(check, script, secrets, real, as_batch=True) as batch:
            return _search(Trials(job, stream, batch), outcome, seed, histories)
    except OnceqlError as failure:
        return replace(outcome, unjudged=str(failure).splitlines()[0])


def _search(trials: Trials, outcome: Outcome, seed: int, histories: int) -> Outcome:
    sources, constants = _sources(trials.job, trials.stream), constants_in(trials.job.plan)
    with_rows, voids = set[Name](), list[str]()
    for number in range(histories):
        length, variety = _SIZES[number // 2 % len(_SIZES)]
        history = made_up(sources, Cells(Random(f"{seed} {number}"), constants, variety, harsh=number % 2 == 1), length)
        trial = trials.run(history)
        if not trial.fails:
            with_rows |= {name for name, rows in trial.expected.items() if rows}
            if trial.void:
                voids.append(trial.void)
        elif trials.has_one_answer(history, trial) and (failure := _smallest(trials, sources, history, outcome)):
            return failure
        else:
            voids.append("rows tie, so that its batch answer depends on their order")
    if unreached := sorted(trials.stream.sinks - with_rows):
        return replace(outcome, unjudged=voids[0] if voids else f"no row that was made up reached {unreached[0]}")
    if voids:
        judged = f"on {histories - len(voids)} of {histories} histories"
        return replace(outcome, name=f"{outcome.name} {judged}. The others can't be judged: {voids[0]}")
    return outcome


def _sources(job: Job, bench: Bench) -> dict[Name, Source]:
    updating = {use.table.name for use in job.sources if use.updates}
    return {
        name: Source(bench.columns_of(name), name in updating, may_repeat(bench.tables[name]), bench.streams.get(name))
        for name in {use.table.name for use in job.uses if not use.writes}
    }


def _smallest(trials: Trials, sources: dict[Name, Source], history: list[Change], outcome: Outcome) -> Outcome | None:
    """The failure on as few of these changes as show it. None if those have no one batch answer."""

    def fails(changes: Sequence[Change]) -> bool:
        return trials.run(list(possible(changes, sources))).fails

    history = list(possible(shrunk(history, fails), sources))
    if fails(untimed := [replace(change, at=None) for change in history]):  # it reads better with no times
        history = untimed
    trial = trials.run(history)
    if not trials.has_one_answer(history, trial):
        return None
    test = as_test_file(trials.job.name, trials.stream, as_given(history), trial.expected)
    return replace(outcome, differences=trial.differences, findings=trial.refusals, reproduction=test)
