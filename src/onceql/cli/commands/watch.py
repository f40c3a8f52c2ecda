"""`check --watch`: has the daemon check at each save."""

from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import watchfiles

from onceql.cli.invocation import Invocation
from onceql.cli.output import render
from onceql.cli.output.terminal import TerminalProgress, out
from onceql.daemon.calls import Daemon
from onceql.model.findings import OnceqlError
from onceql.model.progress import Progress

_READ = (".sql", ".toml", ".lock", ".jar", ".py", ".txt")


def check_at_each_save(invocation: Invocation, paths: list[Path], flink_version: str | None) -> None:
    workspace = invocation.workspace(Progress())
    check = partial(workspace.check, [path.resolve() for path in paths], flink_version=flink_version)

    def is_read(_: object, path: str) -> bool:
        file = Path(path)
        return (file.suffix.lower() in _READ or not file.suffix or file.name.startswith(".env")) and not (
            {".onceql", ".git"} & {*file.relative_to(workspace.root).parts}
        )

    # With a time-out it yields at once, and is then already watching while the first check runs.
    saves = watchfiles.watch(
        workspace.root, watch_filter=is_read, rust_timeout=200, yield_on_timeout=True, raise_interrupt=False
    )
    with suppress(KeyboardInterrupt), closing(Daemon(workspace.root, invocation.environment, flink_version)) as daemon:
        for turn, changes in enumerate(saves):
            if changes or not turn:
                try:
                    with TerminalProgress().step("Checking with Flink's planner"):
                        lines = [*render.check(daemon.call(check))]
                except OnceqlError as failure:
                    lines = [*render.findings(failure.findings)]
                out.clear()
                invocation.say(lines)
