"""Answers Flink's planner when it asks for a Python function.

Flink's own answer comes from one Python process for the whole JVM, behind a port that any user may call. That process
imports a module once, and so can't tell an old snapshot's code from today's.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from onceql.disk import replacing
from onceql.flink.jvm import Java, load_late
from onceql.flink.python.descriptions import built, describe
from onceql.flink.python.environments import PythonEnvironments
from onceql.flink.python.packing import archive_of
from onceql.flink.versions import flink_version
from onceql.jars.cache import JarCache
from onceql.model.findings import OnceqlError, Place, error, located
from onceql.model.jobs import Json
from onceql.model.objects import Options
from onceql.model.python_code import CodeByModule, PythonCode, module_in
from onceql.project.python_modules import PythonModules

T = TypeVar("T")
EXECUTABLE, FILES = "python.executable", "python.files"

_asking: ContextVar["SessionFunctions"] = ContextVar("asking")
_described: dict[tuple[str, str, Path], Json] = {}


class PythonLibrary:
    """The Python code behind some catalogs: that which it is given, and else the project's files."""

    def __init__(self, modules: PythonModules, jars: JarCache, given: CodeByModule | None = None) -> None:
        self._modules, self._environments, self._given = modules, PythonEnvironments(jars), given or {}
        # A fault is shown where its function is declared, so that all the statements which meet it make one finding.
        self._places: dict[str, Place] = {}
        self._failures: dict[object, OnceqlError] = {}
        if given:
            _answer_for_flink()

    def note(self, function: str, place: Place) -> None:
        self._places.setdefault(function, place)

    def code_of(self, function: str) -> PythonCode:
        with located(self._places.get(function)):
            return self._given.get(module_in(function)) or self._modules.code_of(function)

    def interpreter(self, code: PythonCode) -> Path:
        first = next(iter(self._places.values()), None)
        return self._once(code.requirements, first, partial(self._environments.interpreter, code.requirements))

    def description(self, function: str, code: PythonCode) -> Json:
        if (key := (function, code.digest, python := self.interpreter(code))) not in _described:
            ask = partial(describe, function, code, python, partial(self._modules.place_of, function))
            _described[key] = self._once(key, self._places.get(function), ask)
        return _described[key]

    def _once(self, key: object, place: Place | None, action: Callable[[], T]) -> T:
        """It is slow, and would only fail again."""
        if key not in self._failures:
            try:
                with located(place):
                    return action()
            except OnceqlError as failure:
                self._failures[key] = failure
        raise self._failures[key]


class SessionFunctions:
    """Those that one session calls. It sets the session up to run them, as the planner asks for each."""

    def __init__(self, configure: Callable[[Options], None]) -> None:
        self._configure = configure
        self.library: PythonLibrary | None = None
        self._pinned: dict[str, PythonCode] = {}
        self._failure: BaseException | None = None
        self.used: dict[str, PythonCode] = {}  # by module
        self.cluster_python: Callable[[], str] | None = None  # names that of a cluster which is not on this machine

    @property
    def _library(self) -> PythonLibrary:
        if self.library is None:
            raise error("python", "This command can't load a Python function.")
        return self.library

    def pin(self, modules: CodeByModule) -> None:
        """Keep it on this code, whatever the files have come to hold. The first that a module is given counts."""
        self._pinned = {**modules, **self._pinned}
        if modules:
            _answer_for_flink()

    def require(self, function: str, place: Place) -> PythonCode:
        """Raise unless it can be loaded. Flink looks at a Python function only when that is called."""
        _answer_for_flink()
        self._library.note(function, place)
        self._use(function)
        return self.used[module_in(function)]

    @contextmanager
    def answering(self) -> Iterator[None]:
        """For a block of calls into Flink. What goes wrong in an answer comes out of it as it was raised."""
        token = _asking.set(self)
        try:
            yield
        except Exception:
            if self._failure is None:
                raise
            raise self._failure from None
        finally:
            self._failure = None
            _asking.reset(token)

    def answer(self, function: str) -> Java:
        try:
            return built(self._use(function))
        except BaseException as failure:
            self._failure = failure
            raise

    def _use(self, function: str) -> Json:
        """Return its description."""
        description = self._library.description(function, code := self._code_of(function))
        used = self.used | {module_in(function): code}
        if used != self.used:
            whole = PythonCode.joined(used.values())
            python = self.cluster_python() if self.cluster_python else str(self._library.interpreter(whole))
            self._configure({FILES: str(archive_of(whole)), EXECUTABLE: python})
            self.used = dict(sorted(used.items()))
        return description

    def _code_of(self, function: str) -> PythonCode:
        module = module_in(function)
        return self.used.get(module) or self._pinned.get(module) or self._library.code_of(function)


@cache
def _answer_for_flink() -> None:
    pyflink = flink_version().python
    jars = JarCache.of_user()
    mended = jars.folder.with_name("compiled") / "mended-beam" / pyflink.jar().name
    if not jars.holds_compiled(mended):
        with replacing(mended) as partial_jar:
            pyflink.write_mended_jar(partial_jar)
    load_late(mended)  # Flink sends a job the jar that it finds its own classes in
    pyflink.answer_with(lambda module, name: _asking.get().answer(f"{module}.{name}"))
