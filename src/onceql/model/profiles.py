"""The cluster that a job gets to itself, on Kubernetes or YARN."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from onceql.model.objects import Options
from onceql.model.plan_graph import Json


@dataclass(frozen=True)
class Resources:
    cpu: float = 1
    memory: str = "1600m"


@dataclass(frozen=True)
class Profile:
    """It is stored with each deployment, so that a job can be put back on a cluster like the one that it had."""

    job_manager: Resources = Resources()
    task_manager: Resources = Resources(memory="2048m")
    slots: int = 1  # of each TaskManager
    config: Options = field(default_factory=dict)
    # YARN's
    queue: str = ""
    # Kubernetes'
    image: str = ""  # by default the stock one of the job's version
    service_account: str = ""
    high_availability: bool = False
    pod_template: Json = field(default_factory=dict)
    autoscaler: Options = field(default_factory=dict)

    def differences_from(self, other: "Profile") -> tuple[str, ...]:
        """Return the names of the settings in which they differ."""
        ours, theirs = asdict(self), asdict(other)
        return tuple(name for name in ours if ours[name] != theirs[name])


@dataclass(frozen=True)
class Obstacle:
    """Why a job's own cluster doesn't start, or gets no TaskManager."""

    cause: str  # with no full stop
    fix: str
    patience: float  # the seconds for which it may yet pass by itself

    def __str__(self) -> str:
        return f"{self.cause}. To mend that, {self.fix}"


class Patience:
    """Tells when an obstacle has lasted too long. One with another patience has a clock of its own."""

    def __init__(self) -> None:
        self._since: dict[float, float] = {}

    def is_spent_on(self, obstacle: Obstacle | None) -> bool:
        if obstacle is None:
            self._since.clear()
            return False
        now = time.monotonic()
        return now - self._since.setdefault(obstacle.patience, now) > obstacle.patience


def leaves(document: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each plain value in nested objects and lists, with its path."""
    if isinstance(document, Mapping | list):
        for key, inner in document.items() if isinstance(document, Mapping) else enumerate(document):
            yield from leaves(inner, f"{path}.{key}" if path else str(key))
    elif document is not None:
        yield path, document
