"""Where a project runs. The laptop and the cluster differ in this alone."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Protocol

from onceql.flink import settings as flink_settings
from onceql.flink.cluster import Cluster
from onceql.model.findings import Place, error
from onceql.model.jobs import JobStatus
from onceql.model.objects import Options, Table
from onceql.project.settings import Environment
from onceql.project.source import SETTINGS_FILE


class Target(Protocol):
    """`Sandbox` says what each of these is for."""

    redirects: bool
    checkpoint_interval: str

    def start(self, option_lists: Iterable[Options], classpath: Sequence[Path]) -> None: ...
    def left_as_found(self) -> AbstractContextManager[None]: ...
    def noting_addresses(self) -> AbstractContextManager[bool]: ...
    def services(self) -> dict[str, str | None]: ...
    def admit(self, options: Options, settings: Options) -> None: ...
    def admit_write(self, table: Table) -> None: ...
    def redirect(self, options: Options) -> dict[str, str]: ...
    def job_settings(self, settings: Options) -> Options: ...
    def provision(self, tables: Iterable[Table]) -> None: ...
    def cluster(self) -> Cluster | None: ...
    def archived(self, job_id: str) -> JobStatus | None: ...
    def savepoint_folder_of(self, job_id: str) -> str: ...
    def latest_checkpoint(self, job_id: str) -> str | None: ...


class Remote:
    """A team's own servers. It starts nothing, redirects nothing and creates nothing outside the catalogs."""

    redirects = False
    checkpoint_interval = "30 s"

    def __init__(self, name: str, settings: Environment) -> None:
        self._name, self._settings = name, settings

    def start(self, option_lists: Iterable[Options], classpath: Sequence[Path]) -> None:
        if cluster := self.cluster():
            cluster.jobs()

    def left_as_found(self) -> AbstractContextManager[None]:
        return nullcontext()

    def noting_addresses(self) -> AbstractContextManager[bool]:
        return nullcontext(False)

    def services(self) -> dict[str, str | None]:
        return {}

    def admit(self, options: Options, settings: Options) -> None:
        if self._settings.gravitino:
            message = f"This release of onceql can't use the `gravitino` of [env.{self._name}]."
            raise error("settings", message, "remove it, and declare the catalogs.", Place(SETTINGS_FILE))

    def admit_write(self, table: Table) -> None:
        """Only a project with a job needs a cluster."""
        self._required("flink")
        self._required("savepoints")

    def redirect(self, options: Options) -> dict[str, str]:
        return dict(options)

    def job_settings(self, settings: Options) -> Options:
        folder = self._required("savepoints").rstrip("/")
        return {
            flink_settings.CHECKPOINT_FOLDER: f"{folder}/checkpoints",
            flink_settings.SAVEPOINT_FOLDER: folder,
            **settings,
        }

    def provision(self, tables: Iterable[Table]) -> None:
        pass

    def cluster(self) -> Cluster | None:
        return Cluster(self._settings.flink) if self._settings.flink else None

    def archived(self, job_id: str) -> JobStatus | None:
        return None

    def savepoint_folder_of(self, job_id: str) -> str:
        return self._required("savepoints")

    def latest_checkpoint(self, job_id: str) -> str | None:
        return Cluster(self._required("flink")).latest_checkpoint(job_id)

    def _required(self, key: str) -> str:
        if not (value := getattr(self._settings, key)):
            raise error(
                "settings", f"[env.{self._name}] has no `{key}`.", "add it; see docs/projects.md.", Place(SETTINGS_FILE)
            )
        return str(value)
