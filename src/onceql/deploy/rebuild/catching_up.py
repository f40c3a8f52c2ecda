"""Waits until a shadow's checkpoints show that it has read all that its sources hold."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from tenacity import Retrying, retry_if_result, wait_exponential

from onceql.catalogs.connection import Connection
from onceql.deploy.environment import Environment
from onceql.flink import topics
from onceql.flink.errors import FlinkError
from onceql.flink.positions import SourceState, SourceStates
from onceql.flink.settings import seconds
from onceql.model.findings import error
from onceql.model.jobs import SHADOW, Deployment, TableUse, as_it_runs
from onceql.model.names import Name
from onceql.model.plan import JobState, Plan
from onceql.plan.ledger.flows import ledger_key
from onceql.plan.ledger.sources import KAFKA, ends

_RESTARTS_ALLOWED = 5
_SECONDS_STALLED = 600  # as long as Flink gives a checkpoint
_SECONDS_BEHIND = 60  # a round that takes longer is followed by another, for the rows that came meanwhile

# How much of a source is left to read from a position: records, snapshots, or 1 where there is nothing to count.
_Left: TypeAlias = Callable[[SourceState], int]
_failure = partial(error, "job", fix="mend that, and apply again. Nothing was replaced.")


def catch_up(
    environment: Environment, connection: Connection, plan: Plan, shadow: Deployment, renamed: Mapping[Name, Name]
) -> bool:
    """Returns whether it still runs: it ends if all its sources do. `renamed` are the new tables that it reads."""
    replay, longest = _Replay(environment, connection, plan, shadow, renamed), float("inf")
    while True:
        start = time.monotonic()
        runs = replay.run_one_round()
        took = time.monotonic() - start
        if not runs or not _SECONDS_BEHIND < took < longest * 0.9:  # it has caught up, or comes no closer
            return runs
        longest = took


@dataclass
class _Replay:
    environment: Environment
    connection: Connection
    plan: Plan
    shadow: Deployment
    renamed: Mapping[Name, Name]

    def __post_init__(self) -> None:
        self._name = self.shadow.job.removesuffix(SHADOW)
        job, _ = as_it_runs(self.plan.goal.job(self._name), self.plan.goal.definitions, self.shadow.as_run)
        self._sources, self._cluster = job.sources, self.environment.cluster_of(self.shadow)
        self._started = time.monotonic()

    def run_one_round(self) -> bool:
        """Up to what the sources hold now. Returns whether it still runs."""
        goals = {use.node: self._goal_in(use) for use in self._sources}
        nothing_read = SourceState(finished=False, splits=(), enumerator=b"")
        total = shown = sum(left(nothing_read) for left in goals.values())
        seen, moved_at, runs = None, time.monotonic(), True
        with self.environment.progress.step(
            f"Replaying into the new tables of {self._name}", total, "records"
        ) as advance:

            def is_behind() -> bool:
                nonlocal shown, seen, moved_at, runs
                if not (runs := self._runs()):
                    return False
                if positions := self._positions():
                    states = {node: positions.of(node, self.shadow.operators) for node in goals}
                    left = {node: 0 if state.finished else goals[node](state) for node, state in states.items()}
                    advance(shown - (shown := min(shown, sum(left.values()))))
                    if not (behind := [node for node in goals if left[node]]):
                        return False
                    if seen != (seen := self._signs_of_life(behind, states)):
                        moved_at = time.monotonic()
                if time.monotonic() - moved_at > _SECONDS_STALLED:
                    raise _failure(
                        f"The rebuild of {self._name} has not caught up, and has read nothing for {_SECONDS_STALLED} s."
                    )
                return True

            Retrying(retry=retry_if_result(bool), wait=wait_exponential(0.25, max=15, exp_base=1.5))(is_behind)
        return runs

    def _runs(self) -> bool:
        status = self._cluster.job(self.shadow.flink_id)
        if status and status.state == "FINISHED":
            return False
        if not status or not status.active or status.restarts > _RESTARTS_ALLOWED:
            raise _failure(f"The rebuild of {self._name} failed: {status.cause if status else 'the cluster lost it'}")
        if status.tasks_running and not status.checkpoints_in_progress:
            self._cluster.ask_for_checkpoint(status.id)
        return True

    def _positions(self, deployment: Deployment | None = None) -> SourceStates | None:
        deployment = deployment or self.shadow
        with suppress(FlinkError):  # the checkpoint was discarded while it was read
            folder = f"{deployment.checkpoint_folder}/{deployment.flink_id}"
            return self.environment.errands(self._name).sources_in(folder, is_folder=True)
        return None

    def _signs_of_life(self, behind: list[int], states: Mapping[int, SourceState]) -> object:
        """A query or a chunk of a snapshot notes no position until it has ended, so there the records count."""
        has_position = all(use.table.connector in (*KAFKA, "") for use in self._sources if use.node in behind)
        return [states[node] for node in behind], has_position or self._cluster.records_read(self.shadow.flink_id)

    def _goal_in(self, use: TableUse) -> _Left:
        table = use.table
        if ends(table):
            return lambda _: 1  # until it has finished
        if table.connector in KAFKA:
            return self._goal_in_kafka(use)
        if table.connector == "":
            name = self.renamed.get(table.name, table.name)
            history = self.connection[name].history(name)
            latest = history.latest() if history else 0
            return lambda state: latest and max(latest + 1 - (state.paimon_snapshot() or 1), 0)
        if table.connector == "mysql-cdc":  # its snapshot is of a moment since the replay began
            return lambda state: int(state.binlog_offset() is None)
        if table.connector in ("filesystem", "hive"):
            # Hive's partitions are first looked for once the interval is over.
            interval = (
                table.options.get("streaming-source.monitor-interval", "1 min") if table.partition_keys else "0 s"
            )
            found_by = self._started + (2 * seconds(interval) if table.connector == "hive" else 0)
            return lambda state: int(time.monotonic() < found_by or state.has_files_left())
        return lambda _: 0  # it makes its rows up

    def _goal_in_kafka(self, use: TableUse) -> _Left:
        if self.environment.own.preflight:
            options = self.connection.usable(use.table).options
            firsts, goals = topics.offsets(options, end=False), topics.readable_ends(options)
        else:
            firsts, goals = {}, self._reached_by(self.plan.world.jobs.get(self._name), use)

        def left(state: SourceState) -> int:
            reached = state.kafka_offsets()
            return sum(max(goal - max(reached.get(name, 0), firsts.get(name, 0)), 0) for name, goal in goals.items())

        return left

    def _reached_by(self, old: JobState | None, source: TableUse) -> dict[str, int]:
        """Where this machine can't ask Kafka, the shadow must come as far as the job that it replaces."""
        if old is None:
            return {}
        errands = self.environment.errands(self._name)
        positions = errands.sources_in(old.checkpoint) if old.checkpoint else self._positions(old.deployment)
        job, _ = as_it_runs(old.planned, old.definitions, old.deployment.as_run)
        same = (use for use in job.sources if ledger_key(use.table) == ledger_key(source.table))
        offsets = (positions.of(use.node, old.deployment.operators).kafka_offsets() for use in same if positions)
        return next(offsets, {})
