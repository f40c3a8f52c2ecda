"""The one JVM of this process."""

import atexit
import gc
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import jpype

from onceql.flink.distribution import SAME_EVERYWHERE, add_opens, flink_jars, given_options
from onceql.flink.java_choice import java_to_start, library_of
from onceql.flink.versions.reflection import private_method
from onceql.jars.choice import chosen_flink
from onceql.model.findings import error

Java: TypeAlias = Any  # an object or a class of the JVM

_LAST_OPTIONS = "_JAVA_OPTIONS"

_classpath: dict[Path, int | None] = {}  # with the time at which each was written
_frozen = False
_flink: str | None = None  # the version that it was started with
_home: Path | None = None  # and the Java


class OtherJarsError(Exception):
    """A frozen JVM was asked for other jars than it has, for one that has been rewritten, or for another Java."""


def load(jars: Iterable[Path] = ()) -> None:
    """Start the JVM if need be, and put the jars on its classpath.

    They join the system class loader, as in Flink's `lib/`, even when a second project or a statement in the shell
    asks for them later: Flink looks for Hadoop nowhere else.
    """
    asked = {jar: _written_at(jar) for jar in (*flink_jars(), *jars)}
    if _frozen and (list(asked.items()) != list(_classpath.items()) or java_to_start() != _home):
        raise OtherJarsError
    _keep_to(chosen_flink())
    wanted = [jar for jar in asked if jar not in _classpath]
    if not jpype.isJVMStarted():
        _start(wanted)
    else:
        for jar in wanted:
            _append(jar)
    _classpath.update({jar: asked[jar] for jar in wanted})


def running_java() -> Path | None:
    return _home


def _keep_to(version: str) -> None:
    global _flink
    if _flink not in (None, version):
        message = f"This process has loaded Flink {_flink}, and can't load {version} too."
        raise error("flink-version", message, "work with each version in a process of its own.")
    _flink = version


def load_late(jar: Path) -> None:
    """For a jar of Flink's own that bears only on those who ask for it, so that even a frozen JVM may take it."""
    java("java.lang.Object")  # starts the JVM
    _append(jar)


def holds_stale_jars(folder: Path, listed: Collection[Path]) -> bool:
    """It keeps the classes that it first loaded, even of a jar in `folder` that has changed or is no longer listed."""
    own = (jar for jar in _classpath if jar in listed or jar.is_relative_to(folder))
    return any(jar not in listed or _written_at(jar) != _classpath[jar] for jar in set(own) - set(flink_jars()))


def freeze() -> bool:
    """From now on it answers as a new JVM would, or `load` raises. Returns whether there is one."""
    global _frozen
    return (_frozen := bool(_classpath))


def _written_at(jar: Path) -> int | None:
    return jar.stat().st_mtime_ns if jar.exists() else None


@cache
def java(class_name: str) -> Java:
    if not jpype.isJVMStarted():
        load()
    return jpype.JClass(class_name)


def _start(classpath: list[Path]) -> None:
    global _home
    _home = java_to_start()
    temporary = tempfile.mkdtemp(prefix="onceql-")  # private: Flink leaves its files there open to every user
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    gc.freeze()  # JPype runs Python's collector after each of Java's, and it need not go through all that is imported
    with _having_the_last_word():
        jpype.startJVM(
            f"-Djava.io.tmpdir={temporary}",
            *add_opens("jdk.internal.loader"),
            *SAME_EVERYWHERE,
            "-XX:TieredStopAtLevel=1",  # we plan, and run no job: compiling fast beats compiling well
            "-XX:ReservedCodeCacheSize=256m",  # that option leaves 48, which the generated code of many tests fills
            "-XX:+UseSerialGC",
            "-XX:MetaspaceSize=256m",  # else loading Flink's classes sets off one full collection after another
            "-Xss8m",  # the planner recurses once for each OR
            "-Xrs",  # signals stay Python's
            "-Dlog4j2.statusLoggerLevel=OFF",
            "-Dlog4j2.level=" + ("INFO" if os.environ.get("ONCEQL_JAVA_LOG") else "OFF"),
            *_realm_options(),
            *given_options("ONCEQL_JAVA_OPTIONS"),
            jvmpath=str(library_of(_home)),
            classpath=[str(jar) for jar in classpath],
            convertStrings=True,
        )
    # Again, since a locale has more parts than our options name.
    java("java.util.Locale").setDefault(java("java.util.Locale").US)
    # Standard output belongs to the command, and some connectors print.
    system = java("java.lang.System")
    system.setOut(system.err)


def _realm_options() -> list[str]:
    """Java doesn't know the variable by which `kinit` finds its realm, and takes only one file."""
    listed = os.environ.get("KRB5_CONFIG", "").split(os.pathsep)
    return [f"-Djava.security.krb5.conf={file}" for file in listed if Path(file).is_file()][:1]


@contextmanager
def _having_the_last_word() -> Iterator[None]:
    """This variable outranks a JVM's own options, and the character set can't be changed once it runs."""
    if theirs := os.environ.get(_LAST_OPTIONS):
        os.environ[_LAST_OPTIONS] = " ".join((theirs, *SAME_EVERYWHERE))
    try:
        yield
    finally:
        if theirs:
            os.environ[_LAST_OPTIONS] = theirs


def _append(jar: Path) -> None:
    loader = java("java.lang.ClassLoader").getSystemClassLoader()
    append = private_method(loader, "appendToClassPathForInstrumentation", java("java.lang.String"))
    append.invoke(loader, str(jar))
