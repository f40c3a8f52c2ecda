"""The protocol's methods. Each turns positions into offsets, asks, and turns the answer back."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from onceql.logs import get_logger
from onceql.lsp.completion import completions
from onceql.lsp.findings import WRITE_ZONE, fixes, workspace_edit
from onceql.lsp.hover import about_symbol, about_verdict
from onceql.lsp.index import Index
from onceql.lsp.navigation import Occurrence, occurrence_at, occurrences_of
from onceql.lsp.outline import Span
from onceql.lsp.project import OpenProject
from onceql.lsp.renaming.rename import renamable_at, rename
from onceql.lsp.server import Server
from onceql.lsp.text import Text
from onceql.model.findings import OnceqlError
from onceql.project.time_zone import machine_zone, write_zone


def serve(environment: str) -> None:
    """Until the editor says `exit`, or hangs up."""
    # The protocol gets the two streams to itself, so that no library prints into it and no child reads from it.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    get_logger("pygls").setLevel(logging.CRITICAL)  # it would quote documents, which may hold secrets
    server = Server(environment)
    for method, handler, options in _FEATURES:
        server.feature(method, options)(handler)
    server.command(WRITE_ZONE)(_write_zone)
    server.start_io(requests, answers)


@dataclass(frozen=True)
class _Cursor:
    project: OpenProject
    index: Index
    file: str
    offset: int

    @property
    def text(self) -> Text:
        return self.project.texts.of(self.file)

    @property
    def occurrence(self) -> Occurrence | None:
        return occurrence_at(self.index, self.file, self.offset)

    def location(self, span: Span) -> types.Location:
        texts = self.project.texts
        return types.Location(texts.uri(span.file), texts.of(span.file).range(span.start, span.end))


async def _cursor(server: Server, document: types.TextDocumentIdentifier, position: types.Position) -> _Cursor | None:
    """None outside a project's SQL files."""
    if not (found := server.file_at(document.uri)):
        return None
    project, file = found
    index = await project.index()
    return (
        _Cursor(project, index, file, project.texts.of(file).offset(position)) if file in index.files.outlines else None
    )


def _opened(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    ls.take(params.text_document.uri, params.text_document.version, params.text_document.text)


def _changed(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    for change in params.content_changes[-1:]:
        ls.take(params.text_document.uri, params.text_document.version, change.text)


def _closed(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.close(params.text_document.uri)


async def _complete(ls: Server, params: types.CompletionParams) -> types.CompletionList | None:
    if not (cursor := await _cursor(ls, params.text_document, params.position)):
        return None
    text, found = cursor.text, completions(cursor.index, cursor.file, cursor.offset)
    if found.lacks:
        await cursor.project.learn_options(found.lacks)
        if cursor.text != text:
            return types.CompletionList(is_incomplete=True, items=[])
        found = completions(await cursor.project.index(), cursor.file, cursor.offset)
    replaced = text.range(found.start, found.end)
    items = [
        types.CompletionItem(
            label=offer.label,
            kind=offer.kind,
            detail=offer.detail or None,
            documentation=offer.documentation or None,
            sort_text=f"{rank:03}",
            filter_text=offer.matches or None,
            text_edit=types.TextEdit(replaced, offer.text),
        )
        for rank, offer in enumerate(found.offers)
    ]
    return types.CompletionList(is_incomplete=found.is_cut, items=items)


async def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    if not (cursor := await _cursor(ls, params.text_document, params.position)):
        return None
    if occurrence := cursor.occurrence:
        return _markdown(about_symbol(occurrence.symbol), cursor.location(occurrence.span).range)
    start = cursor.index.files.outlines[cursor.file].job_start
    if start and start.start <= cursor.offset <= start.end:
        marked = cursor.location(start).range
        if verdict := await cursor.project.verdict(cursor.file):
            return _markdown(about_verdict(verdict), marked)
    return None


def _markdown(text: str, marked: types.Range) -> types.Hover:
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), marked)


async def _declaration(ls: Server, params: types.DefinitionParams) -> types.Location | None:
    cursor = await _cursor(ls, params.text_document, params.position)
    if cursor and (occurrence := cursor.occurrence) and occurrence.symbol.declared:
        return cursor.location(occurrence.symbol.declared)
    return None


async def _references(ls: Server, params: types.ReferenceParams) -> list[types.Location] | None:
    cursor = await _cursor(ls, params.text_document, params.position)
    if not (cursor and (occurrence := cursor.occurrence)):
        return None
    declared = [occurrence.symbol.declared] if occurrence.symbol.declared else []
    uses = [use.span for use in occurrences_of(cursor.index, occurrence.symbol) if use.span not in declared]
    return list(map(cursor.location, [*declared, *uses] if params.context.include_declaration else uses))


async def _fixes(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    if not (found := ls.file_at(params.text_document.uri)):
        return []
    (project, file), lines = found, range(params.range.start.line, params.range.end.line + 1)
    return list(fixes(project.texts, await project.findings(), file, lines, ls.takes_versioned_edits))


def _write_zone(ls: Server, uri: str) -> None:
    if found := ls.file_at(uri):
        with _refusing():
            write_zone(found[0].texts.root, machine_zone())


async def _verdicts(ls: Server, params: types.CodeLensParams) -> list[types.CodeLens]:
    cursor = await _cursor(ls, params.text_document, types.Position(0, 0))
    if not (cursor and cursor.index.files.outlines[cursor.file].job_start):
        return []
    verdict = await cursor.project.verdict(cursor.file)
    return [types.CodeLens(cursor.text.range_of(verdict.place), types.Command(verdict.title, ""))] if verdict else []


async def _prepare_rename(ls: Server, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
    if not (cursor := await _cursor(ls, params.text_document, params.position)):
        return None
    with _refusing():
        occurrence = renamable_at(cursor.index, cursor.file, cursor.offset)
    return types.PrepareRenamePlaceholder(cursor.location(occurrence.span).range, occurrence.symbol.name)


async def _rename(ls: Server, params: types.RenameParams) -> types.WorkspaceEdit | None:
    if not (cursor := await _cursor(ls, params.text_document, params.position)):
        return None
    with _refusing():
        patches, risks = await rename(cursor.project, cursor.file, cursor.offset, params.new_name)
    if risks:
        ls.warn(f"To apply this rename will take consent. {'; '.join(risks)}")
    return workspace_edit(cursor.project.texts, patches, ls.takes_versioned_edits)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except OnceqlError as refusal:
        first = refusal.findings[0]
        message = f"{first.message} To go on, {first.fix}" if first.fix else first.message
        raise JsonRpcException(message, types.LSPErrorCodes.RequestFailed.value) from refusal


_FEATURES = (
    (types.TEXT_DOCUMENT_DID_OPEN, _opened, None),
    (types.TEXT_DOCUMENT_DID_CHANGE, _changed, None),
    (types.TEXT_DOCUMENT_DID_CLOSE, _closed, None),
    (types.TEXT_DOCUMENT_COMPLETION, _complete, types.CompletionOptions(trigger_characters=[".", "'", "`"])),
    (types.TEXT_DOCUMENT_HOVER, _hover, None),
    (types.TEXT_DOCUMENT_DEFINITION, _declaration, None),
    (types.TEXT_DOCUMENT_DECLARATION, _declaration, None),
    (types.TEXT_DOCUMENT_REFERENCES, _references, None),
    (types.TEXT_DOCUMENT_CODE_ACTION, _fixes, types.CodeActionOptions([types.CodeActionKind.QuickFix])),
    (types.TEXT_DOCUMENT_CODE_LENS, _verdicts, types.CodeLensOptions()),
    (types.TEXT_DOCUMENT_PREPARE_RENAME, _prepare_rename, None),
    (types.TEXT_DOCUMENT_RENAME, _rename, None),
)
