"""The two output streams. Results go to standard output; progress and errors to standard error."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any

from rich import progress as bars
from rich.console import Console, RenderableType
from rich.text import Text

from onceql.model.progress import Progress

_UNLIMITED = 100_000
# Controls but the line feed, what reorders or breaks a line, and the bytes of a file's name that are no UTF-8.
_UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class _Sideline(Console):
    """A command goes on when nobody reads its progress any more: Ctrl-C also ends `tee`, while a job may be down."""

    def _check_buffer(self) -> None:
        try:
            super()._check_buffer()
        except OSError:  # the terminal has hung up
            self.quiet = True

    def on_broken_pipe(self) -> None:
        self.quiet = True


_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True}  # text stays text
out = Console(**_PLAIN)
err = _Sideline(**_PLAIN, stderr=True)


def look_at_streams() -> None:
    """Find out again whether they are terminals, and of what kind. In a daemon each command has others."""
    for console in (out, err):
        Console.__init__(console, **_PLAIN, stderr=console is err)


def text(*parts: str | tuple[str, str]) -> Text:
    """Each part is a string, or a string and its style. Control characters are shown, and never obeyed."""
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((_UNSAFE.sub(_visible, words), style) for words, style in pairs))


def one_line(words: str) -> str:
    """For a name, which must not pass for a line of ours."""
    return _UNSAFE.sub(_visible, words).replace("\n", "\N{REPLACEMENT CHARACTER}")


def write(console: Console, line: RenderableType) -> None:
    """A pipe has no width, so a table is not folded to fit one."""
    if console.is_terminal:
        console.print(line)
    elif isinstance(line, Text):  # which rich would take a hundred times as long to print
        console.file.write(f"{line.plain}\n")
        console.file.flush()
    else:
        Console(file=console.file, width=_UNLIMITED, soft_wrap=True).print(line)


def print_json(document: object) -> None:
    print_verbatim(json.dumps(document, indent=2) + "\n")


def print_verbatim(document: str) -> None:
    sys.stdout.write(document)
    sys.stdout.flush()  # now, while a closed pipe still ends the command quietly


def _visible(control: re.Match[str]) -> str:
    return " " if control[0] == "\t" else "\N{REPLACEMENT CHARACTER}"


class TerminalProgress(Progress):
    """Spinners and bars on a terminal. A log gets a line for each download and server."""

    def __init__(self) -> None:
        self._bars = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", markup=False),
            _Transfer(),
            bars.TimeElapsedColumn(),
            console=err,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not err.is_terminal,
        )
        self._lock = Lock()

    @contextmanager
    def step(self, doing: str, total: int | None = None, unit: str = "bytes") -> Iterator[Callable[[int], None]]:
        task = self._bars.add_task(text(doing).plain, total=total, unit=unit)
        try:  # from before the cursor is hidden, since Ctrl-C may come at once
            with self._lock:
                if not err.is_terminal:
                    err.print(text(doing, f" ({total / 1e6:.0f} MB)" if total and unit == "bytes" else "", "…"))
                self._bars.start()
            yield lambda count: self._bars.advance(task, count)
        finally:
            with self._lock:
                self._bars.remove_task(task)
                if not self._bars.tasks and err.is_terminal:
                    self._bars.stop()

    def done(self, what: str) -> None:
        err.print(text(("✓ ", "green"), what))

    def interrupted(self) -> None:
        with suppress(OSError):
            os.write(2, b"\nStopping as soon as each job runs again.\n")  # past the buffers, which may be in use


class _Transfer(bars.DownloadColumn):
    def render(self, task: bars.Task) -> Text:
        if not task.total:
            return Text()
        return super().render(task) if task.fields["unit"] == "bytes" else Text(f"{task.percentage:.0f}%")
