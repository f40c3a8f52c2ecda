"""A project's texts: the editor's for an open file, and else the disk's."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onceql.lsp.files import Files
from onceql.lsp.text import Text
from onceql.model.findings import collected
from onceql.project.source import is_left_out, read_source


@dataclass(frozen=True)
class Document:
    uri: str  # as the editor spells it
    version: int
    text: Text
    newline: str


class Texts:
    def __init__(self, root: Path, environment: str, encoding: str) -> None:
        """`root` is as the editor spells it, and `encoding` that of its positions."""
        self.root, self._environment, self._encoding = root, environment, encoding
        self.documents: dict[str, Document] = {}
        self._on_disk: dict[str, str] = {}  # the SQL files
        self._files = Files()

    @property
    def unsaved(self) -> dict[str, str]:
        """Of each open SQL file, since the disk may have changed under one that the user hasn't."""
        return {file: document.text.content for file, document in self.documents.items() if is_sql(file)}

    @property
    def contents(self) -> dict[str, str]:
        """Of the project's SQL files. An open one counts even before it is on disk."""
        exclude = self._files.settings.exclude
        return self._on_disk | {file: text for file, text in self.unsaved.items() if not is_left_out(file, exclude)}

    @property
    def files(self) -> Files:
        self._files = self._files.with_texts(self.contents)
        return self._files

    def of(self, file: str) -> Text:
        return document.text if (document := self.documents.get(file)) else self.saved(file)

    def saved(self, file: str) -> Text:
        content = self._on_disk.get(file)
        return Text(self._read(file) if content is None else content, self._encoding)

    def uri(self, file: str) -> str:
        return document.uri if (document := self.documents.get(file)) else (self.root / file).as_uri()

    def version(self, file: str) -> int | None:
        return document.version if (document := self.documents.get(file)) else None

    def newline(self, file: str) -> str:
        if document := self.documents.get(file):
            return document.newline
        with suppress(OSError):
            return "\r\n" if b"\r" in (self.root / file).read_bytes() else "\n"
        return "\n"

    async def read(self, changed: Collection[str] | None = None) -> bool:
        """Read what is at these paths again, or all. Returns whether a check would now see other SQL."""
        before, paths = self._on_disk, [path for path in changed or () if self._may_hold_sql(path)]
        if changed is None or not all(path in before and (self.root / path).is_file() for path in paths):
            self._files, self._on_disk = await asyncio.to_thread(self._read_all, self._files)
        else:
            self._on_disk = before | await asyncio.to_thread(lambda: {file: self._read(file) for file in paths})
        return before.keys() != self._on_disk.keys() or before | self.unsaved != self._on_disk | self.unsaved

    def _may_hold_sql(self, path: str) -> bool:
        """Or may have held some, if it is gone."""
        if is_left_out(path, self._files.settings.exclude):
            return False
        return is_sql(path) or (self.root / path).is_dir() or any(file.startswith(f"{path}/") for file in self._on_disk)

    def _read_all(self, known: Files) -> tuple[Files, dict[str, str]]:
        files = known.with_settings_of(self.root, self._environment)
        texts = files.on_disk(self.root)
        return files.with_texts(texts), texts

    def _read(self, file: str) -> str:
        with collected([]):
            return read_source(
                self.root, file, "utf-8" if file.endswith(".toml") else self._files.settings.encoding
            ).text
        return ""


def is_sql(file: str) -> bool:
    return file.lower().endswith(".sql")
