"""The user's jar cache. A jar enters it only whole and verified."""

import hashlib
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

import httpx
from filelock import FileLock
from platformdirs import user_cache_path
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from onceql.jars.bundles import Jar, shipped
from onceql.jars.repository import find_repository
from onceql.model.findings import error
from onceql.model.progress import Progress

_PARALLEL_DOWNLOADS = 8
# A verified jar is given this modification time. Any later write changes it, so the rest need no hashing.
_VERIFIED_AT = 1_000_000_000


class _WrongContentError(Exception):
    pass


@dataclass(frozen=True)
class JarCache:
    folder: Path
    mirror: str | None = None
    offline: bool = False
    progress: Progress = field(default_factory=Progress)
    pinned: Mapping[str, Sequence[Jar]] = field(default_factory=dict)  # a project's, in the place of those that ship

    @classmethod
    def of_user(cls, mirror: str | None = None, progress: Progress | None = None) -> "JarCache":
        return cls(
            folder=Path(os.environ.get("ONCEQL_CACHE") or user_cache_path("onceql")).absolute() / "jars",
            mirror=os.environ.get("ONCEQL_MAVEN_MIRROR") or mirror,
            offline=os.environ.get("ONCEQL_OFFLINE", "").lower() not in ("", "0", "false"),
            progress=progress or Progress(),
        )

    def jars_of(self, bundles: Collection[str]) -> list[Jar]:
        """In classpath order."""
        chosen = (self.pinned.get(name, jars) for name, jars in shipped().items() if name in bundles)
        return list(dict.fromkeys(jar for jars in chosen for jar in jars))

    def classpath(self, bundles: Collection[str]) -> list[Path]:
        return self.fetch(self.jars_of(bundles))

    def fetch(self, jars: Sequence[Jar]) -> list[Path]:
        """The jars' files, downloading those that are missing or damaged."""
        if missing := [jar for jar in jars if not self._holds(jar)]:
            if self.offline:
                raise error(
                    "download",
                    f"ONCEQL_OFFLINE is set, and {self.folder} lacks {len(missing)} of the jars, "
                    f"such as {missing[0].path}.",
                    "run the command once with a network, or copy in the cache of a machine that did.",
                )
            self._download_all(missing)
        return [self.folder / jar.path for jar in jars]

    def _holds(self, jar: Jar) -> bool:
        path = self.folder / jar.path
        if not path.is_file() or path.stat().st_size != jar.size:
            return False
        if path.stat().st_mtime != _VERIFIED_AT:
            with path.open("rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != jar.sha256:
                    return False
            with suppress(OSError):  # a read-only cache is merely hashed each time
                os.utime(path, (_VERIFIED_AT, _VERIFIED_AT))
        return True

    def _download_all(self, jars: list[Jar]) -> None:
        repository = find_repository(self.mirror)
        given_up = Event()
        with (
            repository.client() as client,
            self.progress.step(f"Downloading {len(jars)} jars", sum(jar.size for jar in jars)) as advance,
            ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool,
        ):
            largest_first = sorted(jars, key=lambda jar: -jar.size)
            downloads = {pool.submit(self._download, jar, client, advance, given_up): jar for jar in largest_first}
            try:
                for download in as_completed(downloads):
                    download.result()
            except (httpx.HTTPError, _WrongContentError) as fault:
                raise error(
                    "download",
                    f"Could not download {downloads[download].path} from {repository}: {why_download_failed(fault)}.",
                    "check the network and try again, or name a mirror with `maven_mirror` in onceql.toml.",
                ) from fault
            finally:
                given_up.set()

    def _download(self, jar: Jar, client: httpx.Client, advance: Callable[[int], None], given_up: Event) -> None:
        path = self.folder / jar.path
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if self._holds(jar):  # another process fetched it while we waited
                advance(jar.size)
                return
            partial = path.with_suffix(".part")
            try:
                _transfer(jar, client, partial, advance, given_up)
                os.utime(partial, (_VERIFIED_AT, _VERIFIED_AT))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


def _may_pass(fault: BaseException) -> bool:
    if isinstance(fault, httpx.HTTPStatusError):
        return fault.response.is_server_error or fault.response.status_code == httpx.codes.TOO_MANY_REQUESTS
    return isinstance(fault, httpx.TransportError | _WrongContentError)


@retry(retry=retry_if_exception(_may_pass), stop=stop_after_attempt(3), wait=wait_exponential(0.3), reraise=True)
def _transfer(jar: Jar, client: httpx.Client, target: Path, advance: Callable[[int], None], given_up: Event) -> None:
    if given_up.is_set():
        raise InterruptedError
    digest, received = hashlib.sha256(), 0
    try:
        with client.stream("GET", jar.path) as response, target.open("wb") as file:
            for chunk in response.raise_for_status().iter_bytes():
                if given_up.is_set():
                    raise InterruptedError
                file.write(chunk)
                digest.update(chunk)
                received += len(chunk)
                advance(len(chunk))
                if received > jar.size:
                    break
            file.flush()
            os.fsync(file.fileno())
        if digest.hexdigest() != jar.sha256:
            raise _WrongContentError("its checksum is not the one that is pinned")
    except BaseException:
        advance(-received)
        raise


def why_download_failed(fault: Exception) -> str:
    if isinstance(fault, httpx.HTTPStatusError):  # its own text quotes the URL, with any password in it
        return f"HTTP {fault.response.status_code} {fault.response.reason_phrase}"
    return str(fault).rstrip(".") or type(fault).__name__
