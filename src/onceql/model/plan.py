"""The value that `plan` shows and `apply` executes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias, get_args

from onceql.model.findings import Finding
from onceql.model.jobs import Deployment, Job
from onceql.model.objects import Definition, Definitions, Key
from onceql.model.snapshot import Goal, JournalEntry, TrashedTable

Verdict: TypeAlias = Literal["new", "unchanged", "exact", "forward", "rebuild", "removed"]
Hazard: TypeAlias = Literal["data-loss", "mixed-history", "drift", "breaks-readers"]
HAZARDS: tuple[Hazard, ...] = get_args(Hazard)
RELEASED = "released"  # in the place of an owner


@dataclass(frozen=True)
class Held:
    """An object as a catalog holds it now."""

    definition: Definition
    owner: str | None = None


@dataclass(frozen=True)
class Baseline:
    """What we last made true: the latest snapshot, and the steps of any apply that was cut short since."""

    snapshot_id: str | None = None
    definitions: Definitions = field(default_factory=Definitions)
    borrowed: frozenset[Key] = frozenset()
    journal: tuple[JournalEntry, ...] = ()


@dataclass(frozen=True)
class World:
    """All that a plan depends on, besides its goal."""

    baseline: Baseline
    held: Mapping[Key, Held]  # of the names in the baseline and in the goal
    owner: str | None = None  # our mark; None before the first apply
    trash: tuple[TrashedTable, ...] = ()
    jobs: Mapping[str, "JobState"] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    action: Literal["create", "alter", "drop"]
    definition: Definition  # what is wanted, or what is dropped
    live: Definition | None  # what the catalog holds now, under another name if this renames it
    details: tuple[str, ...] = ()
    hazards: tuple[Hazard, ...] = ()
    restores: TrashedTable | None = None
    touches: tuple[str, ...] = ()  # the jobs and views that use it


@dataclass(frozen=True)
class JobState:
    """Where the latest deployment of a job stands."""

    deployment: Deployment
    planned: Job  # as it was deployed
    definitions: Definitions  # that it was planned with
    phase: Literal["running", "finished", "stopped", "cancelled", "interrupted", "lost"]  # cancelled: by someone else
    checkpoint: str | None = None  # that a job which isn't running goes on from
    rotated_secrets: tuple[str, ...] = ()
    moves_to: str | None = None  # the address of another cluster
    out_of_sight: bool = False  # its cluster is no longer the environment's, and doesn't answer


@dataclass(frozen=True)
class Foreign:
    """A job that someone else started: one that the cluster knows, or else what it left."""

    flink_id: str | None = None
    savepoint: str | None = None
    ran_on: bool = False  # after that savepoint

    @property
    def doubts(self) -> tuple[str, ...]:
        if not self.flink_id:
            return ("a savepoint doesn't show its SQL, which must be this very query, nor whether its job ran on",)
        return ("rows that its job wrote after that savepoint are written again",) * self.ran_on


@dataclass(frozen=True)
class JobChange:
    name: str
    verdict: Verdict
    job: Job | None
    state: JobState | None
    reasons: tuple[str, ...] = ()
    hazards: tuple[Hazard, ...] = ()
    may_rebuild: bool = False
    adopts: Foreign | None = None
    starts_at: datetime | None = None  # in its Kafka topics

    @property
    def tuned(self) -> list[str]:
        return list(dict.fromkeys(self.job.tuned.values())) if self.job else []

    @property
    def resumes(self) -> bool:
        return (
            self.verdict == "unchanged" and self.state is not None and self.state.phase in ("interrupted", "cancelled")
        )


@dataclass(frozen=True)
class Plan:
    goal: Goal
    world: World
    changes: tuple[Change, ...]
    jobs: tuple[JobChange, ...]
    borrowed: frozenset[Key]
    refusals: tuple[Finding, ...]
    only: frozenset[Key] | None = None  # what `--only` came to

    @property
    def changes_nothing(self) -> bool:
        """Resuming a job is no change: it was declared to run."""
        return not self.changes and all(job.verdict == "unchanged" and not job.hazards for job in self.jobs)

    def hazards_beyond(self, allowed: Collection[str]) -> list[tuple[Hazard, str]]:
        """Each hazard, with its object, that no `HAZARD` or `HAZARD:OBJECT` in `allowed` consents to."""
        named = [(str(change.definition.name), change.hazards) for change in self.changes]
        named += [(job.name, job.hazards) for job in self.jobs]
        return [
            (hazard, name)
            for name, hazards in named
            for hazard in hazards
            if hazard not in allowed and f"{hazard}:{name}" not in allowed
        ]
