"""What starts and ends Flink clusters."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from onceql.model.findings import Finding
from onceql.model.jobs import Json
from onceql.model.objects import Options
from onceql.model.profiles import Obstacle, Profile
from onceql.service import Service

MAIN_CLASS = "onceql.Application"
LEASE_SECONDS = 300
SHORT_PATIENCE = 20  # for an obstacle that seldom passes by itself


@dataclass(frozen=True)
class JobOrder:
    id: str
    parallelism: int
    state: str | None
    record: bytes  # it holds secrets
    digest: str  # of the record
    main_jar: Path | None  # None in an order that is only shown or tried


@dataclass(frozen=True)
class Order:
    """A cluster that is to be started: for one job, or else for the short jobs of one command."""

    name: str
    title: str
    flink: str
    profile: Profile
    config: Options
    job: JobOrder | None = None
    holder: str = ""  # that command's process


@dataclass(frozen=True)
class Application:
    """A cluster as its platform lists it."""

    id: str  # the platform's
    title: str
    uid: str = ""  # if a successor may have the same id
    name: str = ""  # as it was ordered; none if onceql didn't start it
    job_id: str = ""  # of another's, as far as the platform knows it
    holder: str = ""
    has_expired: bool = False  # its holder has not renewed it
    has_ended: bool = False  # nothing will start its job again
    failure: str | None = None  # if that is how it ended
    edits: tuple[str, ...] = ()  # by someone else, since it was ordered
    url: str = ""  # of its REST API, while it has one

    @property
    def is_ours(self) -> bool:
        return bool(self.name)


class Platform(Protocol):
    patience: float  # the seconds that a cluster may take to start

    @property
    def address(self) -> str:
        """The same on every machine that deploys."""

    def manifest(self, order: Order) -> Json | None:
        """Return the document that it would be sent, if it takes one. This asks no server."""

    def refusals(self, order: Order) -> Iterator[Finding]:
        """Yield why it would not take an order, and start nothing."""

    def start(self, order: Order) -> None:
        """Once this returns, the cluster comes up without this process. If it raises, nothing is left of it."""

    def applications(self) -> list[Application]:
        """Return ours, and those of others that run a job."""

    def find(self, job_id: str) -> Application | None:
        """Return the one that we started for that job."""

    def rest_api(self, application: Application) -> Service:
        """Return the way to its `url`."""

    def obstacle(self, application: Application) -> Obstacle | None:
        """Return why a process of it doesn't run, if that is known."""

    def renew(self, application: Application) -> None:
        """Give one with a holder another `LEASE_SECONDS`."""

    def has_settled(self, application: Application) -> bool:
        """Whether its JobManager has been up for longer than it takes to start a job."""

    def remove(self, application: Application, waits: bool = True) -> None:
        """If it `waits`, none of its processes runs when this returns."""

    def retire(self, application: Application) -> None:
        """Keep someone else's from starting its job again, now that we have stopped that."""
