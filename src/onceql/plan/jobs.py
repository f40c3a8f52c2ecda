"""What becomes of each job."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from onceql.model.jobs import Job
from onceql.model.objects import Definitions
from onceql.model.plan import JobChange, JobState
from onceql.plan.state.verdict import is_stateful, judge, targets

_RESTING = {"finished": "it has finished", "stopped": "it was stopped on purpose"}


def job_changes(
    jobs: tuple[Job, ...], definitions: Definitions, states: Mapping[str, JobState], rebuilt: Collection[str]
) -> Iterator[JobChange]:
    return map(_with_drift, _changes(jobs, definitions, states, rebuilt))


def _with_drift(change: JobChange) -> JobChange:
    state = change.state
    if state and state.out_of_sight and state.phase not in _RESTING:
        drift = f"{state.deployment.cluster} doesn't answer; if it still runs the job, that goes on as well"
    elif state and state.phase == "cancelled" and change.verdict not in ("rebuild", "removed"):
        drift = f"someone else stopped it; to leave it so, run `onceql job stop {change.name}`"
    else:
        return change
    return replace(change, reasons=(f"! {drift}", *change.reasons), hazards=(*change.hazards, "drift"))


def _changes(
    jobs: tuple[Job, ...], definitions: Definitions, states: Mapping[str, JobState], rebuilt: Collection[str]
) -> Iterator[JobChange]:
    removed = [states[name] for name in sorted(states.keys() - {job.name for job in jobs})]
    for job in jobs:
        state = states.get(job.name)
        if state is None:
            yield _new(job, definitions, removed)
        elif job.name in rebuilt:
            yield JobChange(job.name, "rebuild", job, state, tuple(_what_a_replay_leaves(job)), may_rebuild=True)
        else:
            yield _edited(job, definitions, state)
    for state in removed:
        stateful = state.phase != "finished" and is_stateful(state.planned, state.definitions)
        reasons = ("its state is given up",) if stateful else ()
        yield JobChange(state.planned.name, "removed", None, state, reasons, ("data-loss",) if stateful else ())


def _new(job: Job, definitions: Definitions, removed: list[JobState]) -> JobChange:
    ours = targets(job, definitions) if removed else {}
    reasons = tuple(
        f"it starts from nothing, and writes to {title}, as {state.planned.name} did. "
        f"If it is that job, SET 'pipeline.name' = '{state.planned.name}'"
        for state in removed
        for place, title in targets(state.planned, state.definitions).items()
        if place in ours
    )
    return JobChange(job.name, "new", job, None, reasons, ("mixed-history",) if reasons else ())


def _edited(job: Job, definitions: Definitions, state: JobState) -> JobChange:
    judgement = judge(state.planned, state.definitions, job, definitions)
    for name in state.rotated_secrets:
        judgement.exact("secret", f"${{{name}}} has a new value")
    if state.moves_to:
        judgement.exact("cluster", f"it moves from {state.deployment.cluster} to {state.moves_to}")
    if state.phase == "lost":
        judgement.rebuild("it isn't running, and none of its checkpoints can be found")
    if state.phase == "finished" and (judgement.verdict == "forward" or judgement.adds_operators):
        judgement.rebuild("it has finished, so the edit would hold for no row")
    change = JobChange(job.name, judgement.verdict, job, state, judgement.reasons, tuple(judgement.hazards))
    if change.verdict == "rebuild":
        return replace(change, hazards=())
    if state.phase in _RESTING:
        waits = (
            "; `onceql job start` takes the edit up"
            if state.phase == "stopped" and change.verdict != "unchanged"
            else ""
        )
        return replace(change, verdict="unchanged", reasons=(_RESTING[state.phase] + waits,), hazards=())
    return replace(change, reasons=("resumes from its latest checkpoint",)) if change.resumes else change


def _what_a_replay_leaves(job: Job) -> Iterator[str]:
    yield "it starts again, from the earliest rows of its sources"
    for table in (use.table for use in job.uses if use.writes and use.table.generic):
        if table.primary_key:
            yield f"{table.name} keeps every key that only the old job wrote"
        elif table.connector not in ("blackhole", "print"):
            yield f"{table.name} keeps the old job's rows, and gets the replayed ones as well"
