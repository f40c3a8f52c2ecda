"""Puts the question to every job that a plan starts, and turns the answers into hazards."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from onceql.model.jobs import Job
from onceql.model.ledger import Flow, FlowHistory, Rewind, Write
from onceql.model.objects import Table
from onceql.model.plan import Change, JobChange, Plan, Risk
from onceql.plan.ledger.flows import KEEP_NO_ROWS, flows_of, ledger_key, table_of
from onceql.plan.ledger.lookout import Lookout
from onceql.plan.ledger.origins import successors_of
from onceql.plan.ledger.sources import renamed_fields, skipped_rows


def asked(plan: Plan, lookout: Lookout) -> Plan:
    question = _Question(plan, lookout)
    jobs = tuple(map(question.about, plan.jobs))
    return replace(plan, jobs=jobs, changes=tuple(map(question.as_swap, plan.changes)), writes=tuple(question.news))


class _Question:
    def __init__(self, plan: Plan, lookout: Lookout) -> None:
        self._plan, self._definitions, self._lookout, self._ledger = (
            plan,
            plan.goal.definitions,
            lookout,
            lookout.ledger,
        )
        self._going_on = {flow for change in plan.jobs for flow in change.continues.values()}
        self._current = {
            flow.id for state in plan.world.jobs.values() for flow in self._ledger.flows_of(state.deployment)
        }
        running = (state for state in plan.world.jobs.values() if state.phase == "running")
        self._stopping = {
            flow.id for state in running for flow in self._ledger.flows_of(state.deployment)
        } - self._going_on
        self._outgoing = _outgoing_tables(plan)
        self._swapped: set[str] = set()
        self.news: list[Write] = []

    def about(self, change: JobChange) -> JobChange:
        rewinds = [rewind for rewind in self._plan.rewinds if rewind.job == change.name]
        change = change.with_risks(risk for rewind in rewinds for risk in self._lost_by(rewind))
        if not (job := change.job) or change.adopts:
            return change
        if change.is_refused or (change.verdict == "forward" and "mixed-history" in change.hazards):
            change = replace(change, replay_loses=tuple(self._lost_by_a_rebuild(change, job)))
        if not change.starts:
            return change
        tables = {use.node: table_of(use, self._definitions) for use in job.sinks}
        for flow in flows_of(job, self._definitions):
            table = tables[flow.node]
            if not table.connector:  # Paimon soon forgets who wrote what
                self.news += self._lookout.writes_to(table)
            if flow.node in change.continues:
                again = self._written_meanwhile(change, flow, table)
            else:
                again = self._already_held(change, flow, table)
            change = change.with_risks(("mixed-history", why) for why in again)
            if (outgoing := self._outgoing.get(table.id)) and (change.may_rebuild or flow.node in change.continues):
                self._swapped.add(outgoing.id)
                change = change.with_risks(("data-loss", why) for why in self._left_behind(outgoing, table))
        if change.may_rebuild:
            change = change.with_risks(("data-loss", why) for why in self._lost_by_a_replay(change, job))
        return change.with_notes(self._notes(change, job))

    def as_swap(self, change: Change) -> Change:
        """What a table would lose by giving way to one that the same flows fill is told with their jobs."""
        if not (change.action == "drop" and isinstance(change.live, Table) and change.live.id in self._swapped):
            return change
        lines = {f"! {why}" for hazard, why in change.risks if hazard == "data-loss"}
        return replace(
            change,
            hazards=tuple(hazard for hazard in change.hazards if hazard != "data-loss"),
            risks=tuple(risk for risk in change.risks if risk[0] != "data-loss"),
            details=tuple("its rows go to the trash" if line in lines else line for line in change.details),
        )

    # Would it write again what a sink holds?

    def _already_held(self, change: JobChange, flow: Flow, table: Table) -> Iterator[str]:
        """For a flow that starts with no state."""
        if self._is_empty(table):
            return
        others = [history for history in self._ledger.flows_into(flow.sink) if self._has_written(history, table)]
        # Rows that a flow beside it takes from other sources are none that this one could repeat.
        overlapping = [each for each in others if each.flow.id not in self._going_on or each.flow.shares_a_source(flow)]
        writes = self._lookout.writes_to(table)
        if writers := [*(f"the job {each.job}" for each in overlapping), *(write.writer for write in writes)]:
            holds = f"holds rows from {_listed(writers)}"
        elif others:
            return
        else:
            holds = (
                "holds rows of unknown history"
                if self._lookout.has_rows(table)
                else "can't be looked at, and may hold rows"
            )
            now = datetime.now(UTC)
            self.news.append(Write(flow.sink, f"whatever wrote to it before the job {change.name}", now, now))
        wanted = {job.name for job in self._plan.goal.jobs}
        renamed = next((each.job for each in overlapping if each.job not in wanted and change.verdict == "new"), None)
        hint = f". If it is that job, SET 'pipeline.name' = '{renamed}'" if renamed else ""
        yield f"{table.name} {holds}. The job starts from nothing, so {_outcome(table)}{hint}"

    def _written_meanwhile(self, change: JobChange, flow: Flow, table: Table) -> Iterator[str]:
        """For a flow that goes on from a position. Others may have filled in for it since it stopped."""
        state = next(origin.state for origin in change.origins if flow.node in origin.sinks)
        if not state or state.phase == "running":
            return
        [history] = (each for each in self._ledger.flows_by(change.name) if each.flow.id == change.continues[flow.node])
        others = [
            other
            for other in successors_of(history, self._ledger)
            if other.flow.id not in self._going_on and self._has_written(other, table)
        ]
        rewound_to = next((rewind.since for rewind in self._plan.rewinds if rewind.sink == flow.sink), None)
        writes = [
            write
            for write in self._lookout.writes_to(table)
            if (write.sources is None or flow.shares_a_source(write)) and not (rewound_to and write.first > rewound_to)
        ]
        if not (others or writes) or self._is_empty(table):
            return
        stopped = state.deployment.stop_time or self._lookout.time_of(state)
        writers = [
            "a later version of the job" if other.job == change.name else f"the job {other.job}"
            for other in others
            if not (stopped and other.stopped and other.stopped < stopped)
        ]
        for write in writes:
            # A job that merely fell over goes on beside an outsider that it ran beside.
            is_neighbour = write.sources is None and change.resumes and not state.deployment.stopped_at
            if stopped and (write.first if is_neighbour else write.last) > stopped:
                writers.append(write.writer)
        if writers:
            holds = f"has got rows from {_listed(writers)} since the job stopped"
            yield f"{table.name} {holds}. The job goes on from there, so {_outcome(table)}"

    def _is_empty(self, table: Table) -> bool:
        """And stays so: a flow that this plan stops may write its first rows as it does."""
        if self._lookout.has_rows(table) is not False:
            return False
        flows = {history.flow.id for history in self._ledger.flows_into(ledger_key(table))}
        return table.connector in KEEP_NO_ROWS or flows.isdisjoint(self._stopping)

    def _has_written(self, history: FlowHistory, table: Table) -> bool:
        """A Hive or Paimon table gets nothing before a first checkpoint."""
        if table.generic or history.flow.id in self._current:
            return True
        return history.got_going or any(self._lookout.kept_state(stint.deployment) for stint in history.stints)

    # Would it leave out what a sink held?

    def _left_behind(self, outgoing: Table, incoming: Table) -> Iterator[str]:
        """The rows of a table that the one which takes its place won't get."""
        if self._is_empty(outgoing):
            return
        flows = [history for history in self._ledger.flows_into(outgoing.id) if self._has_written(history, outgoing)]
        writers = [f"the job {each.job}" for each in flows if not self._is_written_anew(each, incoming)]
        writers += [write.writer for write in self._lookout.writes_to(outgoing)]
        if writers or not flows:
            holds = f"rows from {_listed(writers)}" if writers else "rows of unknown history"
            yield f"{outgoing.name} holds {holds}, which would go to the trash with it"

    def _is_written_anew(self, history: FlowHistory, incoming: Table) -> bool:
        """By an INSERT from the same sources, or by an edit of it that reads others."""
        wanted = [
            flow
            for job in self._plan.goal.jobs
            if job.name == history.job
            for flow in flows_of(job, self._definitions)
            if flow.sink == incoming.id
        ]
        beside = (each for each in self._ledger.flows_into(history.flow.sink) if each.job == history.job)
        if history.flow.id in self._current and len(wanted) >= sum(each.flow.id in self._current for each in beside):
            return True
        replaced = {table.id for table in self._outgoing.values()}
        return any(set(history.flow.sources) <= {*flow.sources, *replaced} for flow in wanted)

    def _lost_by_a_replay(self, change: JobChange, job: Job) -> Iterator[str]:
        sinks = _listed([str(use.table.name) for use in job.sinks])
        lost = (self._lookout.lost_history(table_of(use, self._definitions)) for use in job.sources)
        for why in (*skipped_rows(job, self._definitions), *filter(None, lost)):
            yield f"{why}, so {sinks} would lack what came of those rows"
        if change.state:
            for why in renamed_fields(change.state, job, self._definitions):
                yield f"{why}, and {sinks} would lose those values"

    def _lost_by_a_rebuild(self, change: JobChange, job: Job) -> Iterator[str]:
        """If one were asked for."""
        yield from self._lost_by_a_replay(change, job)
        for table in (table_of(use, self._definitions) for use in job.sinks):
            if table.id:
                yield from self._left_behind(self._outgoing.get(table.id, table), table)

    def _lost_by(self, rewind: Rewind) -> Iterator[Risk]:
        for table in (table for table in self._definitions.tables if table.id == rewind.sink):
            if writers := [write.writer for write in self._lookout.writes_to(table) if write.last > rewind.since]:
                yield (
                    "data-loss",
                    f"{table.name} has got rows from {_listed(writers)} since, which rewinding it deletes",
                )
            if tags := self._lookout.tags_after(table, rewind.snapshot):
                yield "data-loss", f"{table.name} has been tagged {_listed(tags)} since, and rewinding it deletes that"

    def _notes(self, change: JobChange, job: Job) -> Iterator[str]:
        undone = self._plan.undoing and any(each.job == change.name for each in self._plan.undoing.deployments)
        returns = any(origin.state and origin.state is not change.state for origin in change.origins)
        if change.may_rebuild or undone or returns:
            for name in dict.fromkeys(use.table.name for use in job.lookups):
                yield f"lookup   older rows get today's values from {name}, not those of their time"
        if change.may_rebuild and not self._plan.is_proven:
            shadowed = {table.id for table in self._plan.shadows.get(change.name, ())}
            for table in (table_of(use, self._definitions) for use in job.sinks):
                if table.id in shadowed:
                    yield f"swap     {table.name} is replaced once the new table has caught up"
                elif self._plan.new_tables.get(table.id):
                    yield f"swap     {table.name} is replaced at once, and fills as the job replays"


def _outgoing_tables(plan: Plan) -> dict[str, Table]:
    """Those that go to the trash, each by the id of the table that takes its place."""
    dropped = [c.live for c in plan.changes if c.action == "drop" and isinstance(c.live, Table) and not c.live.generic]
    by_id, by_name = {table.id: table for table in dropped}, {table.name: table for table in dropped}
    created = (c.definition for c in plan.changes if c.action == "create" and isinstance(c.definition, Table))
    found = {table.id: by_id.get(plan.new_tables.get(table.id) or "") or by_name.get(table.name) for table in created}
    return {incoming: outgoing for incoming, outgoing in found.items() if outgoing}


def _outcome(table: Table) -> str:
    if table.primary_key:
        return "the table gets their keys again, and keeps any that the job doesn't write"
    return "the table may get them a second time"


def _listed(names: list[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last
