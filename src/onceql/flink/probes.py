"""Small jobs that look at a cluster's file systems. Their code is in `java/cluster/`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from onceql.flink.compiler import own_jar
from onceql.flink.errors import flink_errors
from onceql.flink.jvm import java, load
from onceql.flink.own_jobs import run_own_job
from onceql.flink.positions import SourceStates
from onceql.jars.cache import JarCache
from onceql.model.progress import Progress
from onceql.seams.runner import Runner


def cluster_jar(jars: JarCache) -> Path:
    load([jar := own_jar("cluster", jars)])
    return jar


class Probes:
    def __init__(self, jars: JarCache, cluster: Runner | None, progress: Progress | None = None) -> None:
        """With no cluster they run in this process, which is for files that are on this machine."""
        self._jars, self._cluster, self._progress = jars, cluster, progress

    @property
    def can_run(self) -> bool:
        standing = self._cluster.standing if self._cluster else None
        return standing is None or standing.free_slots() != 0

    def find_checkpoint(self, folders: Sequence[str]) -> str | None:
        """The latest checkpoint or savepoint in these folders, which are those of one job."""
        return next(iter(self.run("looking for checkpoints", "Probe$FindCheckpoint", list(folders))), None)

    def has_data(self, folder: str) -> bool:
        return bool(self.run("looking at a sink", "Probe$FindData", folder))

    def exists(self, path: str) -> bool:
        return bool(self.run("looking for a folder", "Probe$Exists", path))

    def delete(self, folder: str) -> None:
        self.run("cleaning up", "Probe$Delete", folder)

    def names_in(self, folder: str) -> list[str]:
        return self.run("looking for jars", "Shelve$Names", folder)

    def shelve(self, folder: str, files: Mapping[str, Path]) -> None:
        """Copy files of this machine there, under these names."""
        self.run("storing jars", "Shelve", folder, {name: f"file:{file}" for name, file in files.items()})

    def claim(
        self, folders: Sequence[str], signature: str, files: Collection[str], taken_over: Collection[str]
    ) -> list[str]:
        """Try the folders, and sign the files. If any of `files` has another signature, it only returns those."""
        return self.run(
            "trying the savepoint folder", "Probe$Claim", list(folders), signature, list(files), list(taken_over)
        )

    def sources_in(self, location: str, is_folder: bool = False) -> SourceStates | None:
        """Of a savepoint or a checkpoint, or of the latest in a folder. None if there is none."""
        lines = self.run("reading positions", "ReadSources", location, is_folder)
        return SourceStates(lines) if lines else None

    def run(self, doing: str, name: str, *arguments: object, jars: Sequence[Path] = ()) -> list[str]:
        """The answers of the probe with that class name. `jars` are what it needs besides, and are loaded by now."""
        jar, cluster = cluster_jar(self._jars), self._cluster
        with flink_errors():
            probe = java(f"onceql.{name}")(*arguments)
            if cluster is None:
                return [str(answer) for answer in probe.answers()]
            outcome = run_own_job(probe, f"onceql ({doing})", cluster, [jar, *jars], self._progress)
            return [str(answer) for answer in outcome.getAccumulatorResult(java("onceql.Probe").ANSWERS) or ()]
