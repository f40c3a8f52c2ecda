"""The jars that a project brings itself, by path or by Maven coordinate."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from onceql.disk import sha256_of
from onceql.jars.cache import JarCache
from onceql.jars.lock import LOCK_FILE, read_lock
from onceql.model.findings import Finding, OnceqlError, Place, collected, located
from onceql.project.jar_paths import jar_path
from onceql.project.source import SETTINGS_FILE

_COORDINATE = re.compile(r"\w[\w.-]*(:\w[\w.+-]*){2,3}(?<!\.jar)")
_FROM_MAVEN = "maven:"


class ProjectJars:
    """A job's record calls each by its path from the project, or by `maven:` and its path in a repository."""

    def __init__(self, root: Path, listed: Sequence[str], cache: JarCache) -> None:
        self._root, self.lock = root, read_lock(root)
        self.coordinates = [entry for entry in listed if _COORDINATE.fullmatch(entry)]
        self.paths = [entry for entry in listed if entry not in self.coordinates]
        self.cache = replace(cache, pinned=self.lock.connectors_for(cache.flink))
        self._hashes: dict[Path, str] = {}

    @cached_property
    def files(self) -> list[Path]:
        """Those that onceql.toml lists, with all that they depend on."""
        with located(Place(SETTINGS_FILE)):
            problems: list[Finding] = []
            if unlocked := [listed for listed in self.coordinates if listed not in self.lock.maven]:
                message = f"{', '.join(unlocked)} {'are' if unlocked[1:] else 'is'} not in {LOCK_FILE}."
                problems.append(Finding("jar", message, "run `onceql lock`."))
            paths = []
            for path in self.paths:
                with collected(problems):
                    paths.append(jar_path(path, self._root))
            if problems:
                raise OnceqlError(*problems)
            fetched = self.cache.fetch([jar for locked in self.coordinates for jar in self.lock.maven[locked]])
            return list(dict.fromkeys([*paths, *fetched]))

    def hashes(self, more: Iterable[Path] = ()) -> dict[str, str]:
        return {self.label(path): self.sha256(path) for path in (*more, *self.files)}

    def label(self, path: Path) -> str:
        if path.is_relative_to(self.cache.folder):
            return _FROM_MAVEN + path.relative_to(self.cache.folder).as_posix()
        return (path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix()

    def file(self, label: str) -> Path:
        from_maven = label.startswith(_FROM_MAVEN)
        return self.cache.folder / label.removeprefix(_FROM_MAVEN) if from_maven else self._root / label

    def sha256(self, path: Path) -> str:
        if path not in self._hashes:
            self._hashes[path] = sha256_of(path)
        return self._hashes[path]
