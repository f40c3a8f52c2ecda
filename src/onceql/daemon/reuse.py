"""What lets one process serve many commands, and answer each as a new one would."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onceql.catalogs.stand_in import clear_spent_stand_ins
from onceql.check.resolve.fingerprints import installed_files
from onceql.environment import logins
from onceql.flink import jvm
from onceql.flink.java_choice import choose_java
from onceql.jars.choice import choose_flink
from onceql.model.digests import digest
from onceql.model.findings import OnceqlError
from onceql.model.redaction import forget_secrets
from onceql.model.traits import known_traits

_CALLS_BETWEEN_COLLECTIONS = 50


class Reuse:
    def __init__(self) -> None:
        self._made_for: str | None = None
        self._calls = 0

    @contextmanager
    def as_if_new(self) -> Iterator[None]:
        """For one call. It raises `OtherJvmNeeded`, before anything is changed, where that can't be."""
        now = _installed_and_read_once()
        if self._made_for not in (None, now):
            raise jvm.OtherJvmNeeded
        self._made_for = now
        jvm.reuse()
        jvm.set_variables(os.environ)
        try:
            yield
        finally:
            jvm.set_variables({})
            choose_java()  # the last choice refers to its environment, with all its variables
            choose_flink(None)
            forget_secrets()

    def tidy_up(self, until: Callable[[], bool]) -> None:
        """Between calls, so that memory stays level."""
        gc.collect()
        gc.freeze()  # what is left is the project, which each collection would otherwise go through again
        with suppress(OnceqlError):  # it is only memory, which `make_room` keeps an eye on
            clear_spent_stand_ins(until)
        self._calls += 1
        if self._calls % _CALLS_BETWEEN_COLLECTIONS == 0:
            jvm.collect_garbage()

    def may_go_on(self) -> bool:
        """A client library keeps what it logged in with, in more places than we can know of."""
        return not logins.has_logged_in()


def _installed_and_read_once() -> str:
    """A folder of packages changes when one is installed or removed."""
    prefixes = tuple(traits.variables for traits in known_traits().values() if traits.variables)
    variables = sorted(pair for pair in os.environ.items() if pair[0].startswith(prefixes))
    packages = [Path(folder).stat().st_mtime_ns for folder in sys.path if folder.endswith("-packages")]
    return digest(installed_files(), packages, variables)
