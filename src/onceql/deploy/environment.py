"""One environment of one project, and all that acting on it takes."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from onceql.catalogs.connection import Connection
from onceql.deploy.target import Remote, Target
from onceql.flink import settings as flink_settings
from onceql.flink.cluster import Cluster
from onceql.flink.session import Session, load_connectors
from onceql.jars.bundles import HIVE_FORMATS, bundles_for
from onceql.jars.cache import JarCache
from onceql.jars.lock import Lock
from onceql.jars.project_jars import ProjectJars
from onceql.model.findings import Place, error
from onceql.model.jobs import Job
from onceql.model.objects import Definitions, Options
from onceql.model.progress import Progress
from onceql.model.snapshot import Tenancy
from onceql.project.loader import Project, load, start_context, variables_of
from onceql.project.script import Context
from onceql.project.settings import LOCAL, Settings, read_settings
from onceql.project.source import SETTINGS_FILE
from onceql.sandbox.sandbox import Sandbox
from onceql.store.database import busy, database_at, private_database
from onceql.store.store import Store


class Environment:
    def __init__(
        self, root: Path, name: str, progress: Progress, variables: Options, settings: Settings | None = None
    ) -> None:
        self.root, self.name, self.progress = root, name, progress
        self.settings = settings or read_settings(root)
        self.variables = variables_of(root, self.settings, name, variables)
        self.own_jars = ProjectJars(root, self.settings.jars, JarCache.of_user(self.settings.maven_mirror, progress))
        self.jars = self.own_jars.cache
        self._folder = root / ".onceql" / name
        self._own = self.settings.environment(name)
        self.shares_store = self._own.state is not None
        self.named_owner = self.settings.name and f"{self.settings.name}/{name}"
        self.target: Target = (
            Sandbox(root, self._folder, self.jars, progress, self.settings.self_contained)
            if name == LOCAL
            else Remote(name, self.settings.env[name])
        )

    @cached_property
    def store(self) -> Store:
        if self._own.state is None:
            return Store(private_database(self._folder / "state.db"))
        database = database_at(self.variables.in_setting(self._own.state), self.root)
        return Store(database, tenant=f"{self.settings.name or ''}/{self.name}")

    def tenancy(self) -> Tenancy:
        """A folder's name is not enough to tell two projects apart."""
        if not (tenancy := self.store.tenancy()):
            owner = self.named_owner or f"{self.root.name}/{self.name}/{secrets.token_hex(4)}"
            self.store.save_tenancy(tenancy := Tenancy(owner, secrets.token_hex(16)))
        return tenancy

    def job_defaults(self, lock: Lock | None = None) -> Options:
        return flink_settings.job_defaults(self.target.checkpoint_interval, (lock or self.own_jars.lock).tuning)

    def secret_hashes(self, job: Job) -> dict[str, str]:
        """Slow to compute, so that whoever reads the store can't try passwords against them in bulk."""
        used = {name: value for name, value in self.variables.secrets.values.items() if f"${{{name}}}" in repr(job)}
        key = self.tenancy().secret_key.encode() if used else b""
        return {
            name: hashlib.scrypt(value.encode(), salt=key, n=2**14, r=8, p=1).hex()[:32] for name, value in used.items()
        }

    def project(self) -> Project:
        return load(self.root, self.settings, self.name, self.variables)

    def start_context(self, definitions: Definitions) -> Context:
        return start_context(self.settings, self.name, self.variables, definitions.catalogs)

    @property
    def savepoint_folder(self) -> str:
        return self.target.job_settings({})[flink_settings.SAVEPOINT_FOLDER]

    @property
    def cluster(self) -> Cluster:
        if cluster := self.target.cluster():
            return cluster
        if not self.target.redirects:
            raise error(
                "settings", f"[env.{self.name}] has no `flink`.", "add it; see docs/projects.md.", Place(SETTINGS_FILE)
            )
        raise error("service", "The sandbox's Flink cluster has stopped.", "run `onceql apply` to bring it back.")

    def load_jars(self, option_lists: Iterable[Options], stand_in: bool = False) -> list[Path]:
        """Put what these options need on our own classpath, and return what a cluster needs of it."""
        own, bundles = self.own_jars.files, bundles_for(option_lists)
        embedded = {"metastore-server"} if stand_in and "hive" in bundles else set()
        load_connectors(
            [*self.jars.classpath(bundles | embedded), *own, *([HIVE_FORMATS] if "hive" in bundles else [])]
        )
        return [*self.jars.classpath(bundles), *own]

    def start(self, option_lists: Iterable[Options], classpath: list[Path]) -> None:
        """The project's own jars stay off the cluster's classpath: they change, and are shipped with each job."""
        self.make_folder()
        self.target.start(option_lists, [jar for jar in classpath if jar not in self.own_jars.files])

    def make_folder(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder.parent / ".gitignore").write_text("*\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.locked_here(), self.store.locked():
            yield

    def locked_here(self) -> AbstractContextManager[object]:
        """Against other commands in this folder. It needs no store."""
        self.make_folder()
        try:
            return FileLock(self._folder.with_name(f"{self.name}.lock"), blocking=False).acquire()
        except Timeout:
            raise busy() from None

    @contextmanager
    def connected(self, definitions: Definitions) -> Iterator[Connection]:
        self.make_folder()
        with closing(
            Connection(self.root, self.target.redirect, self.variables.secrets, self._own.store_secrets)
        ) as connection:
            for catalog in definitions.catalogs:
                connection.open(catalog)
            yield connection

    def session(self, connection: Connection, settings: Options, jars: list[Path]) -> Session:
        """One that submits to the cluster."""
        revealed = {key: self.variables.secrets.reveal(value) for key, value in settings.items()}
        ours = {
            key: revealed.pop(key) for key in (flink_settings.JOB_ID, flink_settings.RESTORE_PATH) if key in revealed
        }
        actual = self.target.job_settings(flink_settings.with_current_keys(revealed))
        session = connection.session({**actual, **ours, **self.cluster.submission_settings(jars)})
        if self.variables.secrets.values:
            session.hide_descriptions()
        return session
