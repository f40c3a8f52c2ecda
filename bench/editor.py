"""How soon a real LSP client has a finding and a completion, beside a warm `check` after an edit."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from bench.figures import row
from bench.servers import ONCEQL, Servers
from bench.warehouse import Warehouse, end_daemons

_EDITS = 5  # for each repetition
_FILE = "job_1.sql"  # the terminal's edits are to another


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    warehouse, checks = Warehouse(servers, int(1000 * scale), max(int(200 * scale), 2)), []
    warehouse.cold_check()
    in_editor = asyncio.run(_typed(warehouse, _EDITS * repeat))
    for _ in range(_EDITS * repeat):  # last, so that the baseline has the warmer JVM
        warehouse.edit_a_job()
        checks.append(warehouse.check().seconds)
    end_daemons(warehouse.root)
    for work, seconds in in_editor.items():
        target, note = (5, "while that text is being checked") if "completion" in work else (1, "from the keystroke")
        ratio = median(checks) / median(seconds)
        yield row(f"in an editor, {work}", _spread(checks), _spread(seconds), ratio, target, note)


async def _typed(warehouse: Warehouse, edits: int) -> dict[str, list[float]]:
    editor, job, seconds = _Editor(warehouse), warehouse.jobs[1], defaultdict(list)
    await editor.start(job)
    for _ in range(edits):
        sound = job.replace("> 1", f"> {time.time_ns() % 10**9}")
        for work, slip in (("a misspelt column", "c33"), ("a name that is like no column", "nope")):
            seconds[f"the finding of {work}"].append(
                await editor.findings(sound.replace("c3", slip), ["unknown-column"])
            )
        seconds["the end of a finding"].append(await editor.findings(sound, []))
        seconds["a column's completion"].append(await editor.completion(sound.partition("3 >")[0], "c3"))
        seconds["a table's completion"].append(await editor.completion(sound.partition("FROM ")[0] + "FROM t2", "t2"))
    await editor.stop()
    return seconds


class _Editor:
    def __init__(self, warehouse: Warehouse) -> None:
        self._root, self._uri, self._version = warehouse.root, (warehouse.root / _FILE).as_uri(), 0
        self._client, self._published = LanguageClient("bench", "1"), asyncio.Queue()
        self._client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda sent: self._published.put_nowait(sent))

    async def start(self, text: str) -> None:
        """Returns once the server has Flink's functions, which it asks for after the first findings."""
        await self._client.start_io(*ONCEQL, "--env", "bench", "lsp", env=os.environ | {"ONCEQL_RESIDENT": "1"})
        await self._client.initialize_async(
            types.InitializeParams(types.ClientCapabilities(), root_uri=self._root.as_uri())
        )
        self._client.initialized(types.InitializedParams())
        item = types.TextDocumentItem(self._uri, "sql", self._version, text)
        self._client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self._rules()
        while "COUNT" not in await self._offers(text.index("COUNT") + len("COUNT")):
            await asyncio.sleep(0.1)
        await self.findings(text, [])

    async def stop(self) -> None:
        await self._client.shutdown_async(None)
        self._client.exit(None)
        await self._client.stop()

    async def findings(self, text: str, expected: list[str]) -> float:
        typed = self._type(text)
        assert await self._rules() == expected
        return time.monotonic() - typed

    async def completion(self, text: str, expected: str) -> float:
        """At the end of a text that has just been typed, and so is being checked."""
        typed = self._type(text)
        assert expected in await self._offers(len(text))
        seconds = time.monotonic() - typed
        await self._rules()
        return seconds

    def _type(self, text: str) -> float:
        self._version += 1
        typed, document = time.monotonic(), types.VersionedTextDocumentIdentifier(self._version, self._uri)
        changes = [types.TextDocumentContentChangeWholeDocument(text)]
        self._client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))
        return typed

    async def _rules(self) -> list[str]:
        while ((sent := await self._published.get()).uri, sent.version) != (self._uri, self._version):
            pass
        return [diagnostic.code for diagnostic in sent.diagnostics]

    async def _offers(self, column: int) -> list[str]:
        params = types.CompletionParams(types.TextDocumentIdentifier(self._uri), types.Position(0, column))
        return [item.label for item in (await self._client.text_document_completion_async(params)).items]


def _spread(seconds: list[float]) -> str:
    return f"{1000 * median(seconds):.0f} ms ({1000 * min(seconds):.0f} to {1000 * max(seconds):.0f})"
