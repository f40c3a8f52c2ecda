"""From a Maven coordinate to jars. jgo reads the POMs; only `lock` comes here."""

import re
from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
from jgo.maven import MavenContext, Model, PythonResolver

from onceql.disk import naming_if_full, sha256_of
from onceql.jars.bundles import Jar
from onceql.jars.cache import JarCache, why_download_failed
from onceql.jars.repository import find_repository
from onceql.model.findings import error

# A cluster has these, and a second copy would break it.
_PROVIDED = re.compile(
    r"org\.apache\.flink:flink-(core|java|scala|runtime|clients|streaming|table-|annotations|metrics-core|optimizer"
    r"|shaded-(?!hadoop)|connector-(base|files|datagen)|json|csv|cep|statebackend).*"
    r"|org\.slf4j:.*|org\.apache\.logging\.log4j:.*|log4j:.*|ch\.qos\..*|org\.scala-lang:.*"
)


def resolve_coordinate(coordinate: str, cache: JarCache) -> list[Jar]:
    """`group:artifact:version[:classifier]`, with what it needs to run."""
    if re.search(r"-SNAPSHOT\b|:(LATEST|RELEASE)\b", coordinate):
        raise error("jar", f"{coordinate} may change, so it can't be pinned.", "name a release, or a file by its path.")
    if cache.offline:
        raise error("download", f"ONCEQL_OFFLINE is set, so {coordinate} can't be looked up.", "unset it.")
    repository = find_repository(cache.mirror)
    with repository.client() as client, TemporaryDirectory(prefix="onceql-") as folder:
        context = MavenContext(_Resolver(client), Path(folder), local_repos=[], remote_repos={})
        try:
            return [_pinned(artifact, Path(folder)) for artifact in _closure(coordinate, context)]
        except httpx.HTTPError as fault:
            message = f"Could not get {fault.request.url.path.rpartition('/')[2]} from {repository}: "
            fix = "check the coordinate, or name a repository that has it with `maven_mirror` in onceql.toml."
            raise error("download", f"{message}{why_download_failed(fault)}.", fix) from fault


def _closure(coordinate: str, context: Any) -> Iterator[Any]:
    """Breadth first, since Maven takes the nearest version of each. jgo's own walk would also read the test scope."""
    group, name, version, *classifier = coordinate.split(":")
    first = context.project(group, name).at_version(version).artifact(*classifier)
    waiting, seen = deque([(first, tuple[str, ...]())]), {f"{group}:{name}"}
    while waiting:
        artifact, excluded = waiting.popleft()
        if artifact.packaging != "pom":
            yield artifact
        for needed in Model(artifact.component.pom(), context).deps.values():
            key = f"{needed.groupId}:{needed.artifactId}"
            runs = (needed.scope or "compile") in ("compile", "runtime") and not needed.optional
            if runs and key not in seen and not _PROVIDED.fullmatch(key) and not any(fnmatch(key, e) for e in excluded):
                seen.add(key)
                more = (f"{exclusion.groupId}:{exclusion.artifactId}" for exclusion in needed.exclusions)
                waiting.append((needed.artifact, (*excluded, *more)))


def _pinned(artifact: Any, folder: Path) -> Jar:
    file = artifact.resolve()
    return Jar(file.relative_to(folder).as_posix(), file.stat().st_size, sha256_of(file))


class _Resolver(PythonResolver):  # type: ignore[misc]
    """Through our client, which has the mirror's login and the proxy."""

    def __init__(self, client: httpx.Client) -> None:
        super().__init__()
        self._client = client

    def download(self, artifact: Any) -> Path:
        file: Path = artifact.cached_path
        if not file.resolve().is_relative_to(artifact.context.repo_cache.resolve()):
            raise error("download", f"{artifact} is no Maven coordinate.")
        with self._client.stream("GET", file.relative_to(artifact.context.repo_cache).as_posix()) as response:
            file.parent.mkdir(parents=True, exist_ok=True)
            chunks = response.raise_for_status().iter_bytes()
            with naming_if_full(file), file.open("wb") as target:
                target.writelines(chunks)
        return file
