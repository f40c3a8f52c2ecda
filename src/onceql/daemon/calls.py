"""Calls a function in a project's daemon."""

from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def call_in_daemon(root: Path, environment: str, function: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
    """The function, its arguments and its result must be fit for `pickle`. An `OnceqlError` comes back as it is."""
    return function(*arguments, **named)
