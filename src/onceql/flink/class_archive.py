"""An archive of Flink's classes, which a JVM maps instead of loading and verifying them: Java's class-data sharing.

It is made from the list of those that a daemon has loaded. A JVM passes over one that is damaged or outdated.
"""

import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from onceql.cache_folder import cache_folder
from onceql.disk import replacing
from onceql.model.digests import digest

_KEPT = 4  # each takes over 100 MB
_WORTH_ANOTHER = 1.2  # times the length of the list that it was made from


class ClassArchive:
    def __init__(self, java_home: Path, flink_jars: Sequence[Path]) -> None:
        self._java_home, self._jars = java_home, flink_jars
        states = [(file, file.stat().st_mtime_ns) for file in (java_home / "release", *flink_jars)]
        self._file = cache_folder() / "classes" / f"{digest(states)}.jsa"
        self._list = self._file.with_suffix(".txt")

    @property
    def options(self) -> list[str]:
        """For a JVM whose classpath starts with Flink's jars. It would print its remarks on standard output."""
        if not self._file.exists():
            return []
        return [f"-XX:SharedArchiveFile={self._file}", "-XX:+VerifySharedSpaces", "-Xlog:cds*=off"]

    def improve(self, loaded: Path) -> None:
        """Start a process that makes it anew, if this list of classes is clearly longer than its own."""
        with suppress(OSError):
            if self._list.exists() and loaded.stat().st_size < _WORTH_ANOTHER * self._list.stat().st_size:
                return
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._list) as partial:
                partial.write_bytes(loaded.read_bytes().rpartition(b"\n")[0])  # the JVM may be writing a line
            arguments = [self._file, self._list, self._java_home, *self._jars]
            silent = subprocess.DEVNULL
            command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
            subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, start_new_session=True)


def write_archive(archive: Path, loaded: Path, java_home: Path, flink_jars: Sequence[Path]) -> None:
    with TemporaryDirectory() as folder, replacing(archive) as partial:
        listed = Path(folder, "classes.txt")
        listed.write_text("".join(f"{line}\n" for line in _of_flink(loaded, flink_jars, Path(folder))))
        options = [f"-XX:SharedClassListFile={listed}", f"-XX:SharedArchiveFile={partial}", "-Xlog:disable"]
        classpath = os.pathsep.join(map(str, flink_jars))
        subprocess.run([java_home / "bin" / "java", "-Xshare:dump", *options, "-cp", classpath], check=True, cwd=folder)


def _of_flink(loaded: Path, flink_jars: Sequence[Path], folder: Path) -> list[str]:
    """Flink runs its planner from a temporary copy of a jar within a jar. The classes of other loaders are left out."""
    [loader] = (jar for jar in flink_jars if "planner-loader" in jar.name)
    with zipfile.ZipFile(loader) as outer:
        planner = outer.extract("flink-table-planner.jar", folder)
    lines = (re.split(r" source: ", line) for line in loaded.read_text(errors="replace").splitlines())
    return [
        f"{entry} source: {planner}" if source else entry
        for entry, *source in lines
        if not source or "flink-table-planner_" in source[0]
    ]


def _in_the_background(archive: Path, loaded: Path, java_home: Path, *flink_jars: Path) -> None:
    os.nice(19)
    with FileLock(archive.with_name("lock")):
        write_archive(archive, loaded, java_home, flink_jars)
        for old in sorted(archive.parent.glob("*.jsa"), key=lambda file: -file.stat().st_mtime)[_KEPT:]:
            old.unlink()
            old.with_suffix(".txt").unlink(missing_ok=True)


if __name__ == "__main__":
    _in_the_background(*map(Path, sys.argv[1:]))
