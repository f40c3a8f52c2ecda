"""Where a command starts. It hands the frequent ones to the project's daemon, and so imports next to nothing."""

import io
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from onceql.daemon.addresses import address_for
from onceql.daemon.client import Call, is_wanted

_SERVED = ("check", "test", "lineage", "plan", "apply", "sql")
# These would keep the daemon for as long as they run, or are about this very process.
_RUN_HERE = {"--watch", "--follow", "-f", "--fix", "--debug", "--help", "--version"}
_WITH_A_VALUE = ("-C", "--env", "--flink-version", "--allow")
_WRITES = r"(?i)\b(INSERT|UPSERT|UPDATE|DELETE|TRUNCATE|CALL)\b"
_INTERRUPTED = 130


def main() -> None:
    arguments = sys.argv[1:]
    try:
        code = _in_daemon(arguments) if is_wanted() else None
    except KeyboardInterrupt:
        code = _INTERRUPTED
    if code is None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
        if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # else it runs under nohup
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        code = _run(arguments)
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    from onceql.cli.main import run_command

    return run_command(arguments)


def _in_daemon(arguments: list[str]) -> int | None:
    """Returns the exit code, or None if the command is still to be run."""
    options, words = _parsed(arguments)
    root = Path(options.get("-C", "")).resolve()
    is_shell = words == ["sql"] and os.isatty(0)
    names_own_stream = any(re.search(r"/dev/|/proc/self/", argument) for argument in arguments)  # as `<(…)` does
    has_closed_stream = None in (sys.stdin, sys.stdout, sys.stderr)  # its number would go to a file of ours
    needs_this_process = is_shell or names_own_stream or has_closed_stream or _RUN_HERE & options.keys()
    if not words or words[0] not in _SERVED or needs_this_process or not root.is_dir():
        return None
    call = Call(partial(_run, arguments), Path.cwd(), has_terminal=True)
    with suppress(OSError), _passing_signals(call) as passed:
        address = address_for(root, options.get("--env", "local"), options.get("--flink-version"), Path.cwd())
        word, outcome = call.through(address)
        if word == "raised":
            raise outcome
        return int(outcome)
    if passed:
        return _INTERRUPTED
    typed = " ".join([*words, call.input.decode(errors="replace")])
    if call.has_begun and words[0] == "sql" and re.search(_WRITES, typed):
        print("onceql's daemon died. See whether the statement took effect before you run it again.", file=sys.stderr)
        return 1
    if call.input and not os.isatty(0):
        sys.stdin = io.TextIOWrapper(io.BytesIO(call.input + sys.stdin.buffer.read()), sys.stdin.encoding)
    return None


def _parsed(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """The options and the other words, well enough to choose a daemon. That reads them all again."""
    options, words, rest = {}, [], iter(arguments)
    for argument in rest:
        if not argument.startswith("-") or "\n" in argument:
            words.append(argument)
        elif argument in _WITH_A_VALUE:
            options[argument] = next(rest, "")
        elif argument.startswith("--"):
            name, _, options[name] = argument.partition("=")
        else:
            options[argument[:2]] = argument[2:]
    return options, words


@contextmanager
def _passing_signals(call: Call) -> Iterator[list[int]]:
    """Yields those that were meant to end the command, as they come."""
    passed: list[int] = []

    def interrupt(number: int, _: object) -> None:
        passed.append(number)
        if not call.signal(number):
            raise KeyboardInterrupt

    def suspend(number: int, _: object) -> None:
        call.signal(number)
        os.kill(os.getpid(), signal.SIGSTOP)
        call.signal(signal.SIGCONT)

    handlers = {signal.SIGINT: interrupt, signal.SIGTERM: interrupt, signal.SIGHUP: interrupt, signal.SIGTSTP: suspend}
    heeded = (number for number in handlers if signal.getsignal(number) is not signal.SIG_IGN)  # as under nohup
    before = {number: signal.signal(number, handlers[number]) for number in heeded}
    try:
        yield passed
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
