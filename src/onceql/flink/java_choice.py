"""The Java that this process runs on. The one that pip installs has no GSSAPI, and so Kerberos takes another."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from onceql.flink.distribution import JAVA_HOME as BUNDLED
from onceql.model.findings import OnceqlError, Place, error
from onceql.project.source import SETTINGS_FILE

_VERSIONS = range(17, 22)  # from 23 on, Hadoop 3.3 can't ask Java who is logged in
_GSSAPI = "jdk.security.jgss"
_USUAL_FOLDERS = ("/usr/lib/jvm/*", "/usr/java/*", "/opt/java/*", "/Library/Java/JavaVirtualMachines/*/Contents/Home")
HOW_TO_GET_ONE = (
    "install one, as with `apt-get install openjdk-17-jre-headless` or `micromamba create --prefix FOLDER "
    "--channel conda-forge openjdk=17`. Name it with JAVA_HOME, or with `java_home` in onceql.toml."
)


@dataclass(frozen=True)
class JavaNeeds:
    home: Path | None = None  # the one that the user named
    kerberos: bool = False


_needs: Callable[[], JavaNeeds] = JavaNeeds


def choose_java(needs: Callable[[], JavaNeeds] = JavaNeeds) -> None:
    """They are asked for only when a JVM is wanted."""
    global _needs
    _needs = cache(needs)


def java_to_start() -> Path:
    """Work that is offline needs no other Java, so the lack of one is left for `require_java` to report."""
    try:
        return _java_for(_needs())
    except (OnceqlError, OSError):
        return BUNDLED


def require_java(needs: JavaNeeds, running: Path | None) -> None:
    """Raise unless the running Java meets these needs, or there is one to start that does."""
    if running and not needs.home and not (needs.kerberos and _flaw(running, kerberos=True)):
        return
    wanted = _java_for(needs)
    if running and running.resolve() != wanted.resolve():
        message = f"This process already runs the Java in {running}, and this environment needs the one in {wanted}."
        raise error("java", message, "work with this environment first, or in a process of its own.")


def java_for_kerberos() -> Path:
    flaws = {home: _flaw(home, kerberos=True) for home in _installed()}
    if found := next((home for home, flaw in flaws.items() if not flaw), None):
        return found
    others = "".join(f" {home} {flaw}." for home, flaw in flaws.items())
    message = f"Kerberos takes a full Java of version 17 to 21, and none was found.{others}"
    raise error("java", message, HOW_TO_GET_ONE)


def library_of(home: Path) -> Path | None:
    return next(home.glob("*/server/*jvm.*"), None)


def _java_for(needs: JavaNeeds) -> Path:
    if not needs.home:
        return java_for_kerberos() if needs.kerberos else BUNDLED
    home = _home_in(needs.home)
    if flaw := _flaw(home, needs.kerberos):
        fix = "name the folder of a full Java of version 17 to 21, or leave `java_home` out."
        raise error("java", f"`java_home` is {needs.home}, which {flaw}.", fix, Place(SETTINGS_FILE))
    return home


def _installed() -> Iterator[Path]:
    if named := os.environ.get("JAVA_HOME"):
        yield _home_in(Path(named))
    if program := shutil.which("java"):
        yield Path(program).resolve().parent.parent
    for pattern in _USUAL_FOLDERS:
        yield from sorted(home.resolve() for home in Path("/").glob(pattern[1:]) if library_of(home))


def _home_in(folder: Path) -> Path:
    """conda and macOS keep it further down."""
    homes = (folder / part for part in ("", "lib/jvm", "Contents/Home"))
    return next(filter(library_of, homes), folder).resolve()


def _flaw(home: Path, kerberos: bool) -> str | None:
    """Its `release` file tells, which is quicker than starting it."""
    try:
        release = dict(re.findall(r'(\w+)="(.*)"', (home / "release").read_text(errors="replace")))
    except OSError:
        release = {}
    if not (version := re.match(r"(?:1\.)?(\d+)", release.get("JAVA_VERSION", ""))):
        return "holds no Java"
    if int(version[1]) not in _VERSIONS:
        return f"is Java {version[1]}"
    if not library_of(home):
        return "holds no Java"
    if kerberos and _GSSAPI not in release.get("MODULES", _GSSAPI).split():
        return f"lacks the module {_GSSAPI}"
    return None
