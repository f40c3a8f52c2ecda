"""Notices what changes behind the editor's back. Not every editor would tell us."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import watchfiles

from onceql.deploy.history.revisions import git
from onceql.project.source import is_left_out

_SURROUNDINGS = re.compile(r"\.env.*|(.*/)?onceql\.(toml|lock)|.*\.(jar|py|txt)")
_SECONDS_BETWEEN_LOOKS = 1


def is_surrounding(path: str) -> bool:
    """Whether it is no SQL, and still bears on a check."""
    return bool(_SURROUNDINGS.fullmatch(path))


async def changed_paths(root: Path) -> AsyncIterator[set[str] | None]:
    """First None, which stands for any, as soon as no later change can be missed."""

    def relative(path: str) -> str:
        return Path(os.path.relpath(path, root)).as_posix()

    def is_visible(_: object, path: str) -> bool:
        return relative(path).startswith(".env") or not is_left_out(relative(path), ())

    is_first = True
    saves = watchfiles.awatch(
        root, watch_filter=is_visible, rust_timeout=500, yield_on_timeout=True, ignore_permission_denied=True
    )
    async for changes in saves:
        if is_first:
            is_first = False
            yield None
        if changes:
            yield {relative(path) for _, path in changes}


async def last_commit(root: Path) -> str | None:
    return await asyncio.to_thread(git, root, "rev-parse", "--verify", "--quiet", "HEAD")


async def new_commits(root: Path) -> AsyncIterator[None]:
    """Git touches its folder whenever HEAD moves, so it is asked only then."""
    folder = await asyncio.to_thread(git, root, "rev-parse", "--absolute-git-dir")
    touched, commit = 0, await last_commit(root)
    while folder:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        with suppress(OSError):
            if touched != (touched := Path(folder).stat().st_mtime_ns) and commit != (
                commit := await last_commit(root)
            ):
                yield
