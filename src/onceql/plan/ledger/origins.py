"""Which flow each INSERT of a job goes on with: one that runs, or one that stopped when it was removed or replaced."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onceql.model.jobs import Job
from onceql.model.ledger import Flow, FlowHistory, Ledger
from onceql.model.names import Name
from onceql.model.objects import Definitions
from onceql.model.plan import JobState, Origin
from onceql.plan.ledger.flows import flows_of, table_of
from onceql.plan.ledger.lookout import Lookout
from onceql.plan.state.verdict import judge

_Group: TypeAlias = tuple[str, int]  # a deployment, and the INSERTs in it that share their readers
_DISTANCE = {"unchanged": 0, "exact": 0, "forward": 1, "rebuild": 2}


@dataclass(frozen=True, eq=False)
class _Position:
    flow: Flow
    state: JobState

    @property
    def group(self) -> _Group:
        return self.state.deployment.flink_id, self.flow.group

    def is_namesake_of(self, flow: Flow) -> bool:
        return flow.table == self.flow.table or flow.sink == self.flow.sink


def origins_of(job: Job, definitions: Definitions, state: JobState | None, lookout: Lookout) -> tuple[Origin, ...]:
    """`state` is that of its latest deployment, unless it was removed."""
    ledger, wanted = lookout.ledger, flows_of(job, definitions)
    current = [_Position(flow, state) for flow in ledger.flows_of(state.deployment)] if state else []
    running = {position.flow.id for position in current}
    earlier = [history for history in reversed(ledger.flows_by(job.name)) if history.flow.id not in running]
    into_its_sinks = [history for history in earlier if history.flow.sink in {flow.sink for flow in wanted}]
    # A flow that a rebuild has taken the place of comes back only for want of any other, and only as it was.
    replaced = [
        history for history in into_its_sinks if any(other.job == job.name for other in successors_of(history, ledger))
    ]
    removed = _positions((history for history in into_its_sinks if history not in replaced), lookout)

    matching = _Matching(job, definitions, wanted)
    if removed or replaced or len({position.group for position in current}) > 1:
        matching.pair([*current, *removed], up_to="forward")
        if matching.unpaired:
            matching.pair(_positions(replaced, lookout), up_to="exact")
        sinks = {use.node: table_of(use, definitions) for use in job.sinks}
        for flow in matching.unpaired:  # edited past carrying while it was away
            kin = [position for position in removed if position.flow.shares_a_source(flow)]
            is_unwritten = flow.sink not in {position.flow.sink for position in current}
            if kin and is_unwritten and lookout.has_rows(sinks[flow.node]) is not False:
                matching.pair(kin, up_to="rebuild", among=[flow])
    return matching.origins(current, {history.flow.table for history in earlier})


def origins_in(job: Job, definitions: Definitions, state: JobState, flows: Sequence[Flow]) -> tuple[Origin, ...]:
    """For going on from one deployment alone, which has these flows."""
    current = [_Position(flow, state) for flow in flows]
    matching = _Matching(job, definitions, flows_of(job, definitions))
    if len({position.group for position in current}) > 1:
        matching.pair(current, up_to="forward")
    return matching.origins(current, ())


def origins_after_replay(job: Job, definitions: Definitions, lookout: Lookout) -> tuple[Origin, ...]:
    """Of a rebuilt job: its shadow for the tables which that has filled, and nothing for the rest."""
    matching = _Matching(job, definitions, flows_of(job, definitions))
    sinks = {flow.sink for flow in matching.unpaired}
    shadows = (
        history
        for history in lookout.ledger.flows_by(job.name)
        if history.flow.sink in sinks and history.stints[-1].deployment.draft
    )
    matching.pair(_positions(shadows, lookout), up_to="exact")
    return matching.origins([], ())


def successors_of(history: FlowHistory, ledger: Ledger) -> list[FlowHistory]:
    """The flows into its sink that began after it, and may have written its next rows.

    Those of its own job count whatever they read, since a rebuilt source is another table.
    """
    return [
        other
        for other in ledger.flows_into(history.flow.sink)
        if other.began_after(history) and (other.job == history.job or other.flow.shares_a_source(history.flow))
    ]


def _positions(histories: Iterable[FlowHistory], lookout: Lookout) -> list[_Position]:
    """Where each stopped. A deployment that never got going left it where the one before did."""
    positions = []
    for history in histories:
        for stint in reversed(history.stints):
            if state := lookout.kept_state(stint.deployment):
                positions.append(_Position(stint.flow, state))
            if state or not stint.deployment.is_unproven:
                break
    return positions


class _Matching:
    def __init__(self, job: Job, definitions: Definitions, wanted: list[Flow]) -> None:
        self._job, self._definitions, self._wanted = job, definitions, wanted
        self._paired: dict[int, _Position] = {}  # by sink node

    @property
    def unpaired(self) -> list[Flow]:
        return [flow for flow in self._wanted if flow.node not in self._paired]

    def pair(self, positions: Sequence[_Position], up_to: str, among: Sequence[Flow] = ()) -> None:
        """The closest first, and of those the first in `positions`. `up_to` is the worst verdict that will do."""
        pairs = [
            (self._distance(position, flow), flow, position)
            for position in positions
            for flow in among or self.unpaired
            if flow.sink == position.flow.sink
        ]
        for distance, flow, position in sorted(pairs, key=lambda pair: pair[0]):
            if distance <= _DISTANCE[up_to] and flow.node not in self._paired and position not in self._paired.values():
                self._paired[flow.node] = position

    def origins(self, current: Sequence[_Position], once_written: Collection[Name]) -> tuple[Origin, ...]:
        """What is still unpaired is left to the verdict, as an edit of the current deployment."""
        taken = list(self._paired.values())
        # A flow whose table gives way to that of one which returns is not dropped: it may return in its turn.
        returning = {flow.table for flow in self._wanted if self._paired.get(flow.node) not in (None, *current)}
        staying = [position for position in current if position in taken or position.flow.table not in returning]
        unclaimed = [position for position in staying if position not in taken]
        drops_any = any(not any(map(position.is_namesake_of, self._wanted)) for position in unclaimed)

        def group_of(flow: Flow) -> _Group | None:
            namesakes = (position for position in unclaimed if position.is_namesake_of(flow))
            if partner := self._paired.get(flow.node) or next(namesakes, None):
                return partner.group
            if flow.table in once_written and not drops_any:
                return None  # a table that was dropped, and is declared again, is to get all that it once had
            return staying[0].group if staying else None

        sinks: dict[_Group | None, list[int]] = defaultdict(list)
        for flow in self._wanted:
            sinks[group_of(flow)].append(flow.node)
        groups: dict[_Group, list[_Position]] = defaultdict(list)
        for position in dict.fromkeys((*staying, *taken)):
            groups[position.group].append(position)
        origins = [
            Origin(tuple(sinks[group]), positions[0].state, tuple(position.flow.node for position in positions))
            for group, positions in groups.items()
        ]
        return (*origins, Origin(tuple(sinks[None]))) if sinks[None] else tuple(origins)

    def _distance(self, position: _Position, flow: Flow) -> int:
        old, new = position.state.planned.part([position.flow.node]), self._job.part([flow.node])
        return _DISTANCE[judge(old, position.state.definitions, new, self._definitions).verdict]
