"""The connection to an editor, and the projects that its files are in."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from onceql.lsp.findings import diagnostics_by_file
from onceql.lsp.project import OpenProject
from onceql.lsp.text import Text
from onceql.lsp.texts import Document, Texts
from onceql.lsp.worker import Worker
from onceql.model.findings import Finding
from onceql.project.source import SETTINGS_FILE


class Server(LanguageServer):
    def __init__(self, environment: str) -> None:
        # Whole texts, since pygls counts a form feed and the like as line ends when it applies a part.
        super().__init__("onceql", version("onceql"), types.TextDocumentSyncKind.Full)
        self._environment, self._worker = environment, Worker()
        self._projects: dict[Path, OpenProject] = {}
        self._open: dict[str, tuple[OpenProject, str]] = {}  # by URI, with its file
        self._shown: dict[Path, dict[str, tuple[int | None, list[types.Diagnostic]]]] = {}  # by root and file

    @property
    def takes_versioned_edits(self) -> bool:
        abilities = self.client_capabilities.workspace
        return bool(abilities and abilities.workspace_edit and abilities.workspace_edit.document_changes)

    def file_at(self, uri: str) -> tuple[OpenProject, str] | None:
        """Of an open document, unless it is in no project."""
        return self._open.get(uri)

    def take(self, uri: str, number: int, sent: str) -> None:
        """A document's text. It may belong to another project than before, if an onceql.toml came or went."""
        found = self._project_of(uri)
        if found != self._open.get(uri):
            self.close(uri)
        if found:
            project, file = self._open[uri] = found
            project.change(
                file, Document(uri, number, Text.sent(sent, self._encoding), "\r\n" if "\r\n" in sent else "\n")
            )

    def close(self, uri: str) -> None:
        if found := self._open.pop(uri, None):
            found[0].change(found[1], None)

    def show_findings(self, texts: Texts, findings: Sequence[Finding]) -> None:
        """For each file whose findings are other ones, or are now about another version of it."""
        by_file, before = diagnostics_by_file(texts, findings), self._shown.get(texts.root, {})
        now = {file: (texts.version(file), by_file.get(file, [])) for file in (*texts.documents, *by_file)}
        for file, (number, diagnostics) in ({file: (None, []) for file in before} | now).items():
            if (number, diagnostics) != before.get(file):
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(texts.uri(file), diagnostics, number)
                )
        self._shown[texts.root] = now

    def refresh_verdicts(self) -> None:
        abilities = self.client_capabilities.workspace
        if abilities and abilities.code_lens and abilities.code_lens.refresh_support:
            self.workspace_code_lens_refresh(None)

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))

    @property
    def _encoding(self) -> str:
        agreed = self.workspace.position_encoding
        return str(agreed.value if isinstance(agreed, types.PositionEncodingKind) else agreed)

    def _is_in_workspace(self, path: Path) -> bool:
        """A check runs a project's jars and Python functions, and the user trusts only the folders that they opened."""
        uris = [*self.workspace.folders] or [self.workspace.root_uri]
        folders = (Path(to_fs_path(uri) or "") for uri in uris if uri)
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)

    def _project_of(self, uri: str) -> tuple[OpenProject, str] | None:
        """The nearest folder with an onceql.toml. Without one, the file may be in any dialect of SQL."""
        path = Path(to_fs_path(uri) or "")
        root = next((folder for folder in path.parents if (folder / SETTINGS_FILE).is_file()), None)
        if not root or not path.is_absolute() or not self._is_in_workspace(path):
            return None
        if root not in self._projects:
            texts = Texts(root, self._environment, self._encoding)
            self._projects[root] = OpenProject(texts, self._environment, self._worker, self)
        return self._projects[root], path.relative_to(root).as_posix()
