"""`job start` and `job adopt`, as plans."""

from dataclasses import replace
from datetime import datetime

from onceql.model.findings import error
from onceql.model.plan import Foreign, Hazard, JobChange, JobState, Plan
from onceql.plan.jobs import job_changes
from onceql.plan.state.verdict import is_stateful


def with_job_started(plan: Plan, name: str, origin: JobState | datetime | None = None) -> Plan:
    """From where it was stopped; or from an older savepoint; or, with no state, from a moment in its Kafka topics."""
    state, job, definitions = plan.world.jobs.get(name), plan.goal.job(name), plan.goal.definitions
    if origin and state and state.phase == "running":
        raise error("job", f"The job {name} is running.", f"first run `onceql job stop {name}`.")
    if isinstance(origin, datetime):
        reasons = ["rows before that moment that it hasn't read are lost, and later ones that it has are written again"]
        hazards: list[Hazard] = ["mixed-history"]
        if is_stateful(job, definitions):
            reasons.append("its state starts empty")
            hazards.append("data-loss")
        return _with(plan, JobChange(name, "new", job, state, tuple(reasons), tuple(hazards), starts_at=origin))
    if not origin and (state is None or state.phase not in ("stopped", "cancelled")):
        return plan
    resting = origin or state
    assert resting
    [started] = job_changes((job,), definitions, {name: replace(resting, phase="interrupted")}, ())
    if origin:
        reason = "rows that it wrote after that savepoint are written again"
        started = replace(
            started, reasons=(*started.reasons, reason), hazards=tuple({*started.hazards, "mixed-history"})
        )
    return _with(plan, started)


def with_job_adopted(plan: Plan, name: str, foreign: Foreign) -> Plan:
    change = next((each for each in plan.jobs if each.name == name), None)
    if change is None or (change.state and change.state.phase != "lost"):
        raise error(
            "adopt", f"{name} is no job of the project that is yet to be started.", "write the job's file first."
        )
    reasons = (f"takes over from {foreign.flink_id or foreign.savepoint}, with its state",)
    hazards: tuple[Hazard, ...] = ("mixed-history",) if foreign.doubts else ()
    adopted = JobChange(name, "new", change.job, None, (*reasons, *foreign.doubts), hazards, adopts=foreign)
    refusals = tuple(each for each in plan.refusals if not (foreign.flink_id and foreign.flink_id in each.message))
    return replace(_with(plan, adopted), refusals=refusals)


def _with(plan: Plan, change: JobChange) -> Plan:
    return replace(
        plan, jobs=tuple(change if each.name == change.name and not each.may_rebuild else each for each in plan.jobs)
    )
