"""A project that the editor has a file of. It decides when Flink is asked what.

A check starts at each edit. All else waits for a pause, so that it seldom stands in the way of the next one.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from onceql.daemon.calls import call_in_daemon
from onceql.lsp.index import Index
from onceql.lsp.questions.checking import changed_relations, findings_in, vocabulary_for
from onceql.lsp.questions.verdicts import Committed, Verdict, verdict_on
from onceql.lsp.questions.view import EditorView
from onceql.lsp.texts import Document, Texts, is_sql
from onceql.lsp.watching import changed_paths, is_surrounding, last_commit, new_commits
from onceql.lsp.worker import Worker
from onceql.model.findings import Finding, OnceqlError, error
from onceql.model.names import Name
from onceql.model.objects import Options
from onceql.project.script import ObjectStatement
from onceql.project.source import SETTINGS_FILE

P = ParamSpec("P")
T = TypeVar("T")

_PAUSE_SECONDS = 0.5


class Editor(Protocol):
    def show_findings(self, texts: Texts, findings: Sequence[Finding]) -> None: ...
    def refresh_verdicts(self) -> None: ...
    def warn(self, message: str) -> None: ...


class OpenProject:
    def __init__(self, texts: Texts, environment: str, worker: Worker, editor: Editor) -> None:
        self.texts, self._environment, self._worker, self._editor = texts, environment, worker, editor
        self._root: Path = texts.root.resolve()
        self._edition = 0  # counts the changes of its texts and of their surroundings
        self._edited_at = time.monotonic()
        self._is_read, self._is_edited, self._is_checked = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._reading, self._in_pause = asyncio.Lock(), asyncio.Lock()
        self._findings: Sequence[Finding] = ()
        self._index = Index()
        self._fingerprints: dict[Name, int] = {}  # of the index's definitions
        self._known_objects: list[ObjectStatement] | None = None  # the statements that those are from
        self._vocabulary: tuple[Options, asyncio.Task[None]] | None = None  # its last fetch
        self._committed: dict[str, Committed | None] = {}
        self._verdicts: dict[str, asyncio.Task[tuple[int, str | None, Verdict | None]]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        for work in (self._keep_checked(), self._keep_read(), self._follow_commits()):
            self._start(work)
        self._note_edit()

    def change(self, file: str, document: Document | None) -> None:
        """None closes it."""
        if document:
            self.texts.documents[file] = document
        else:
            self.texts.documents.pop(file, None)
        if is_sql(file):
            self._note_edit()

    async def index(self) -> Index:
        await self._is_read.wait()
        self._index.take_files(self.texts.files)
        return self._index

    async def findings(self) -> Sequence[Finding]:
        """Of the texts as they are now."""
        while not self._is_checked.is_set():
            await self._is_checked.wait()
        return self._findings

    async def exact_index(self) -> Index:
        """With the disk as it is now, and with all that Flink knows."""
        await self._read()
        await self.findings()
        await self._learn()
        return await self.index()

    async def learn_options(self, options: Options) -> None:
        """Fetch Flink's words, with those of this connector and these formats."""

        async def fetch() -> None:
            try:
                self._index.take_vocabulary(await self.ask(vocabulary_for, options))
            except OnceqlError:
                self._vocabulary = None  # so that it is asked for again

        if not self._vocabulary or self._vocabulary[0] != options:
            self._vocabulary = options, self._start(fetch())
        await asyncio.shield(self._vocabulary[1])

    async def verdict(self, file: str) -> Verdict | None:
        commit, task = await last_commit(self._root), self._verdicts.get(file)
        if not task or (task.done() and task.result()[:2] != (self._edition, commit)):
            task = self._verdicts[file] = self._start(self._judge(file))
        return (await asyncio.shield(task))[2]  # the next request can use what a cancelled one began

    async def ask(self, question: Callable[Concatenate[EditorView, P], T], *given: P.args, **named: P.kwargs) -> T:
        view = EditorView(self._root, self._environment, self.texts.unsaved)
        call = partial(call_in_daemon, self._root, self._environment, partial(question, view, *given, **named))
        try:
            return await self._worker.result_of(call)
        except OnceqlError:
            raise
        except Exception as failure:  # whose own words may hold a secret
            message = f"onceql failed where it should not, with a {type(failure).__name__}."
            raise error("internal", message, "run `onceql check --debug`, and report what that prints.") from failure

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _note_edit(self) -> None:
        self._edition, self._edited_at = self._edition + 1, time.monotonic()
        self._is_checked.clear()
        self._is_edited.set()

    async def _keep_checked(self) -> None:
        """Edits that come during a check share the next one, and the findings of the old text are dropped."""
        learning = None
        while await self._is_edited.wait():
            self._is_edited.clear()
            try:
                is_there = (self._root / SETTINGS_FILE).exists()  # another branch may not have the project
                findings = await self.ask(findings_in) if is_there else ()
            except OnceqlError as failure:
                findings = failure.findings
            await self._is_read.wait()
            if not self._is_edited.is_set():
                self._findings = findings
                self._is_checked.set()
                self._editor.show_findings(self.texts, findings)
                self._editor.refresh_verdicts()
                if not learning or learning.done():
                    learning = self._start(self._learn_in_pause())

    async def _keep_read(self) -> None:
        await self._read()
        try:
            async for changed in changed_paths(self._root):
                await self._read(changed)
        except OSError as failure:
            self._editor.warn(f"onceql can't watch {self._root}, and will miss changes on disk: {failure}")

    async def _read(self, changed: set[str] | None = None) -> None:
        has_other_surroundings = any(map(is_surrounding, changed or ()))
        async with self._reading:
            has_changed = await self.texts.read(None if has_other_surroundings else changed)
        if has_other_surroundings:
            self._known_objects, self._vocabulary, self._committed, has_changed = None, None, {}, True
        if has_changed and self._is_read.is_set():
            self._note_edit()
        self._is_read.set()

    async def _follow_commits(self) -> None:
        async for _ in new_commits(self._root):
            self._editor.refresh_verdicts()

    async def _pause(self) -> None:
        """Wait until the findings are out, and the user has stopped typing."""
        edition = None
        while edition != self._edition:
            await self.findings()
            edition = self._edition
            await asyncio.sleep(self._edited_at + _PAUSE_SECONDS - time.monotonic())

    async def _learn_in_pause(self) -> None:
        edition = None
        while edition != self._edition:
            async with self._in_pause:
                await self._pause()
                edition = self._edition
                await self._learn()

    async def _learn(self) -> None:
        """Fetch Flink's words once, and the tables and views if a declaration may have changed."""
        await self.learn_options(self._vocabulary[0] if self._vocabulary else {})
        if (objects := (await self.index()).objects) is not self._known_objects:
            with suppress(OnceqlError):
                changed = await self.ask(changed_relations, dict(self._fingerprints))
                kept = {name: (self._fingerprints[name], known) for name, known in self._index.definitions.items()}
                present = {name: pair for name, pair in (kept | changed).items() if pair}
                self._fingerprints = {name: fingerprint for name, (fingerprint, _) in present.items()}
                self._index.take_definitions({name: known for name, (_, known) in present.items()})
                self._known_objects = objects

    async def _judge(self, file: str) -> tuple[int, str | None, Verdict | None]:
        while True:
            async with self._in_pause:
                await self._pause()
                edition, commit, verdict = self._edition, await last_commit(self._root), None
                known = self._committed  # which other surroundings may replace meanwhile
                if commit and edition == self._edition:
                    with suppress(OnceqlError):  # it is among the findings
                        verdict, known[file] = await self.ask(verdict_on, file, commit, known.get(file))
            if edition == self._edition:
                return edition, commit, verdict
