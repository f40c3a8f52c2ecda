"""An editor for tests: pygls's client, talking to `onceql lsp` in a fresh process."""

import asyncio
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlparse

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from support import eventually

CAPABILITIES = types.ClientCapabilities(
    workspace=types.WorkspaceClientCapabilities(
        workspace_edit=types.WorkspaceEditClientCapabilities(document_changes=True),
        code_lens=types.CodeLensWorkspaceClientCapabilities(refresh_support=True),
    )
)


class Editor:
    """Paths are relative to its folder. It counts positions in UTF-16, and leaves line ends as they are."""

    def __init__(self, folder, loop):
        self.folder, self._loop, self.client = folder, loop, LanguageClient("test", "1")
        self.buffers, self.versions, self.published, self.messages, self.refreshes = {}, {}, [], [], 0
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.append(params))
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))
        self.client.feature(types.WORKSPACE_CODE_LENS_REFRESH)(
            lambda *_: setattr(self, "refreshes", self.refreshes + 1)
        )

    def wait_for(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    def ask(self, method, params):
        async def request():
            return await self.client.protocol.send_request_async(method, params)

        return self.wait_for(request())

    def tell(self, method, params):
        self._loop.call_soon_threadsafe(self.client.protocol.notify, method, params)

    def document(self, file):
        return types.TextDocumentIdentifier((self.folder / file).as_uri())

    def file_of(self, uri):
        return Path(unquote(urlparse(uri).path)).relative_to(self.folder).as_posix()

    def text(self, file):
        return self.buffers[file] if file in self.buffers else (self.folder / file).read_bytes().decode("utf-8-sig")

    def type(self, file, text=None):
        """Opens the file if need be."""
        uri, text = self.document(file).uri, self.text(file) if text is None else text
        version = self.versions[file] = self.versions.get(file, 0) + 1
        if file in self.buffers:
            change = types.TextDocumentContentChangeWholeDocument(text)
            name = types.VersionedTextDocumentIdentifier(version, uri)
            self.tell(types.TEXT_DOCUMENT_DID_CHANGE, types.DidChangeTextDocumentParams(name, [change]))
        else:
            item = types.TextDocumentItem(uri, "sql", version, text)
            self.tell(types.TEXT_DOCUMENT_DID_OPEN, types.DidOpenTextDocumentParams(item))
        self.buffers[file] = text

    def replace(self, file, old, new):
        assert old in self.text(file)
        self.type(file, self.text(file).replace(old, new))

    def close_all(self):
        for file in list(self.buffers):
            self.tell(types.TEXT_DOCUMENT_DID_CLOSE, types.DidCloseTextDocumentParams(self.document(file)))
            del self.buffers[file]

    def latest(self, file):
        return next((sent for sent in self.published[::-1] if self.file_of(sent.uri) == file), None)

    def diagnostics(self, file):
        """Of an open file's present version."""

        def arrived():
            sent = self.latest(file)
            assert sent
            assert sent.version == self.versions[file]
            return list(sent.diagnostics)

        return eventually(arrived, 120, pause=0.02)

    def at(self, file, marked):
        """The document and the position of the `|` in this piece of it."""
        if file not in self.buffers:
            self.type(file)
        lines = self.text(file)[: self.text(file).index(marked.replace("|", "")) + marked.index("|")].split("\n")
        position = types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        return {"text_document": self.document(file), "position": position}

    def offset(self, file, position):
        lines = re.findall(".*\n?", self.text(file))
        before = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
        return len("".join(lines[: position.line]) + before)

    def covered(self, file, part):
        return self.text(file)[self.offset(file, part.start) : self.offset(file, part.end)]

    def apply(self, edit):
        """Returns the files that it changed, which are then open and unsaved."""
        for change in edit.document_changes:
            file = self.file_of(change.text_document.uri)
            assert change.text_document.version == (self.versions[file] if file in self.buffers else None)
            text = self.text(file)
            for part in change.edits[::-1]:
                start, end = (self.offset(file, position) for position in (part.range.start, part.range.end))
                text = text[:start] + part.new_text + text[end:]
            self.type(file, text)
        return sorted(self.file_of(change.text_document.uri) for change in edit.document_changes)

    def save_all(self):
        for file, text in self.buffers.items():
            (self.folder / file).write_bytes(text.encode())


@contextmanager
def editing(folder):
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    editor = Editor(folder, loop)
    editor.wait_for(editor.client.start_io(sys.executable, "-m", "onceql", "lsp"))
    process = editor.client._server
    try:
        editor.ask(types.INITIALIZE, types.InitializeParams(CAPABILITIES, root_uri=folder.as_uri()))
        editor.tell(types.INITIALIZED, types.InitializedParams())
        yield editor
        assert "libjvm" not in Path(f"/proc/{process.pid}/maps").read_text()
        editor.ask(types.SHUTDOWN, None)
        editor.tell(types.EXIT, None)
        editor.wait_for(editor.client.stop())
        assert process.returncode == 0
        assert editor.wait_for(process.stderr.read()).decode() == ""
    finally:
        if process.returncode is None:
            process.kill()
        loop.call_soon_threadsafe(loop.stop)
