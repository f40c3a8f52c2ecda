"""A project's sandbox as a whole."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from onceql.catalogs.site_files import write_site_file
from onceql.flink import settings as flink_settings
from onceql.flink.cluster import Cluster
from onceql.jars.cache import JarCache
from onceql.model.endpoints import ENDPOINTS, METASTORE_KEYS, is_access_option
from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import Deployment, JobStatus
from onceql.model.objects import Options, Table
from onceql.model.progress import Progress
from onceql.sandbox.provisions import provision
from onceql.sandbox.redirect import (
    harmless_settings,
    local_folder,
    on_mysql,
    project_data,
    servers_for,
    with_plain_path,
)
from onceql.sandbox.registry import Registry
from onceql.sandbox.servers.files import read_json, write_json
from onceql.sandbox.servers.flink import Flink
from onceql.sandbox.servers.hbase import HBase
from onceql.sandbox.servers.kafka import Kafka
from onceql.sandbox.servers.metastore import Metastore
from onceql.sandbox.servers.mysql import LOGIN, MySql
from onceql.sandbox.servers.server import Server

_SERVERS: dict[str, type[Server]] = {"kafka": Kafka, "hbase": HBase, "metastore": Metastore, "mysql": MySql}


class Sandbox:
    redirects = True
    checkpoint_interval = "2 s"

    def __init__(
        self, root: Path, folder: Path, jars: JarCache, progress: Progress, self_contained: Collection[str] = ()
    ) -> None:
        self._root, self._folder, self._jars, self._progress = root, folder, jars, progress
        self._servers_for = partial(servers_for, self_contained=self_contained)
        self._registry = Registry(folder)
        self._checkpoints = folder / "checkpoints"
        self._ready: dict[Path, Server] = {}

    # Servers

    def start(self, option_lists: Iterable[Options], classpath: Sequence[Path]) -> None:
        """Bring up, side by side, Flink and the servers that these options name."""
        needed = {endpoint for options in option_lists for endpoint in self._servers_for(options)}
        servers, flink = [self._server_for(*endpoint) for endpoint in sorted(needed)], self._flink(classpath)
        if flink.running():
            known = self._known_addresses()
            self._start(servers)
            if any(known.get(server.folder.name, server.address) != server.address for server in servers):
                self._stop([flink])  # its jobs would dial the old port for ever; they resume with the new one
        self._start([*servers, flink])

    def stop(self, wipe: bool) -> None:
        if cluster := None if wipe else self.cluster():
            with suppress(OnceqlError), self._progress.step("Saving the jobs' state"):
                for job in (job for job in cluster.jobs() if job.state == "RUNNING"):
                    # No row is then written twice. A job that can't oblige still has its checkpoints.
                    with suppress(OnceqlError):
                        cluster.savepoint(job.id, self.savepoint_folder_of(job.id), stop=True)
        with self._progress.step("Stopping the servers"):
            self._stop([self._flink()])  # first, or its jobs would fail for want of the others
            self._stop(self._declared_servers())
        if wipe and self._folder.exists():
            shutil.rmtree(self._folder)

    @contextmanager
    def left_as_found(self) -> Iterator[None]:
        """Stops the servers that the block started."""
        running = {server.folder for server in self._declared_servers() if server.running()}
        try:
            yield
        finally:
            self._stop([server for folder, server in self._ready.items() if folder not in running])

    def services(self) -> dict[str, str | None]:
        """The address of each server, or None for one that is down."""
        servers = [*self._declared_servers(), self._flink()]
        return {each.folder.name: each.address if each.running() else None for each in servers if each.folder.exists()}

    @contextmanager
    def noting_addresses(self) -> Iterator[bool]:
        """Whether a server has moved since a block last ended well."""
        addresses = {name: address for name, address in self.services().items() if address}
        known = self._known_addresses()
        yield any(known.get(name, address) != address for name, address in addresses.items())
        write_json(self._folder / "addresses.json", known | addresses)

    def _known_addresses(self) -> dict[str, str]:
        return read_json(self._folder / "addresses.json")

    def _flink(self, classpath: Sequence[Path] = ()) -> Flink:
        return Flink(self._folder / "flink", self._jars, classpath)

    def _declared_servers(self) -> list[Server]:
        return [_SERVERS[name.partition("-")[0]](self._folder / name, self._jars) for name in self._registry.servers()]

    def _server_for(self, kind: str, endpoint: str) -> Server:
        return _SERVERS[kind](self._folder / self._registry.server_for(kind, endpoint), self._jars)

    def _started_for(self, options: Options) -> dict[str, Server]:
        """By kind."""
        servers = {kind: self._server_for(kind, endpoint) for kind, endpoint in self._servers_for(options)}
        self._start(list(servers.values()))
        return servers

    def _start(self, servers: list[Server]) -> None:
        def start(server: Server) -> None:
            with nullcontext() if server.running() else self._progress.step(f"Starting {server.title}"):
                server.start()
            self._ready[server.folder] = server

        if waiting := {server.folder: server for server in servers if not self._is_ready(server)}:
            self._refuse_if_moved()
            self._jars.classpath({bundle for each in waiting.values() if not each.running() for bundle in each.bundles})
            with ThreadPoolExecutor(len(waiting)) as pool:
                try:
                    list(pool.map(start, waiting.values()))
                except KeyboardInterrupt:
                    for server in waiting.values():
                        server.interrupt()
                    raise

    def _is_ready(self, server: Server) -> bool:
        return server.folder in self._ready and server.running()

    def _stop(self, servers: list[Server]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda server: server.stop(), servers))
        for server in servers:
            self._ready.pop(server.folder, None)

    def _refuse_if_moved(self) -> None:
        """The metastore and the checkpoints hold absolute paths, so a copy would write into the original."""
        record = self._folder / "home.json"
        if (home := read_json(record).get("project", str(self._root))) != str(self._root):
            raise error(
                "service", f"This sandbox was made in {home}.", "move the project back, or run `onceql down --wipe`."
            )
        write_json(record, {"project": home})

    # Redirection

    def admit(self, options: Options, settings: Options) -> None:
        """Raises for what can't be redirected, and starts nothing."""
        list(self._servers_for(options))
        harmless_settings(settings)

    def admit_write(self, table: Table) -> None:
        if table.connector == "filesystem" and project_data(self._root, table.options.get("path", "")):
            message = f"{table.name} is read from the project's own files, and the sandbox doesn't write there."
            raise error("not-redirected", message, "write to a table with another path.")

    def redirect(self, options: Options) -> dict[str, str]:
        """Starts the servers that it points to."""
        servers = self._started_for(options)
        result = {
            key: value for key, value in options.items() if key not in METASTORE_KEYS and not is_access_option(key)
        }
        for key, value in result.items():
            if (kind := ENDPOINTS.get(key)) in servers:
                result[key] = servers[kind].address
            elif kind:
                in_place, files = kind == "source-path" and project_data(self._root, value), self._folder / "files"
                if key == "warehouse":
                    files = with_plain_path(files, self._jars.folder.with_name("links"))
                result[key] = f"file:{in_place or local_folder(files, value)}"
        if isinstance(mysql := servers.get("mysql"), MySql):
            result |= on_mysql(options, mysql.address) | LOGIN
            if "default-database" in options:  # a catalog doesn't open without it
                mysql.create_tables([options["default-database"]], ())
        if "hbase" in servers:
            result["zookeeper.quorum"] = servers["hbase"].address
        if isinstance(metastore := servers.get("metastore"), Metastore):
            # With no Hadoop settings of its own, it would take the machine's.
            write_site_file(self._folder / "hadoop" / "core-site.xml", {})
            result |= {"hive-conf-dir": str(metastore.conf_dir), "hadoop-conf-dir": str(self._folder / "hadoop")}
        return result

    def job_settings(self, settings: Options) -> Options:
        folder = f"file:{self._checkpoints}"
        return harmless_settings(settings) | {
            flink_settings.CHECKPOINT_FOLDER: folder,
            flink_settings.SAVEPOINT_FOLDER: folder,
        }

    def provision(self, tables: Iterable[Table]) -> None:
        provision(tables, lambda options: self._started_for(options).values(), self._folder / "files")

    # Jobs

    def clusters(self) -> list[Cluster]:
        return list(filter(None, [self.cluster()]))

    def cluster(self, job: str = "") -> Cluster | None:
        """The one that a job is to run on."""
        flink = self._flink()
        return Cluster.at(f"http://{flink.address}") if flink.running() else None

    def cluster_of(self, deployment: Deployment) -> Cluster | None:
        return self.cluster()

    def close(self) -> None:
        """The servers outlive the command."""

    def archived(self, job_id: str) -> JobStatus | None:
        """How a job ended that the cluster has forgotten."""
        for page in read_json(self._flink().archive / job_id).get("archive", ()):
            if page["path"] == f"/jobs/{job_id}":
                job = json.loads(page["json"])
                return JobStatus(job_id, job["name"], job["state"])
        return None

    def savepoint_folder_of(self, job_id: str) -> str:
        """Among its checkpoints, where it is found even if we die before we note it."""
        return f"file:{self._checkpoints / job_id}"

    def latest_checkpoint(self, deployment: Deployment) -> str | None:
        """Flink writes `_metadata` last, and whole. Its savepoints count too."""
        complete = (self._checkpoints / deployment.flink_id).glob("*/_metadata")
        latest = max(complete, key=lambda metadata: metadata.stat().st_mtime_ns, default=None)
        return f"file:{latest.parent}" if latest else None
