"""Findings as diagnostics, and their fixes as code actions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from lsprotocol import types

from onceql.lsp.texts import Texts, is_sql
from onceql.model.findings import Finding, Patch, Place
from onceql.project.source import SETTINGS_FILE

WRITE_ZONE = "onceql.writeZone"
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def diagnostics_by_file(texts: Texts, findings: Iterable[Finding]) -> dict[str, list[types.Diagnostic]]:
    by_file = defaultdict(list)
    for finding in findings:
        by_file[_place_of(finding).file].append(_diagnostic(texts, finding))
    return by_file


def fixes(
    texts: Texts, findings: Iterable[Finding], file: str, lines: range, versioned: bool
) -> Iterator[types.CodeAction]:
    """Those of `check --fix`. Only SQL is checked as the editor has it, so any other file must be as it was saved."""
    is_as_checked = is_sql(file) or texts.of(file).content == texts.saved(file).content
    for finding in findings:
        if finding.is_fixable and _place_of(finding).file == file and is_as_checked:
            shown = _diagnostic(texts, finding)
            if shown.range.start.line < lines.stop and lines.start <= shown.range.end.line:
                title = f"Write this machine's time zone into {SETTINGS_FILE}"
                zone = types.Command(title, WRITE_ZONE, arguments=[texts.uri(file)]) if finding.wants_zone else None
                yield types.CodeAction(
                    title=f"Fix {finding.rule}: {finding.fix}" if finding.patches else title,
                    kind=types.CodeActionKind.QuickFix,
                    diagnostics=[shown],
                    is_preferred=True,
                    edit=workspace_edit(texts, {file: finding.patches}, versioned) if finding.patches else None,
                    command=zone,
                )


def workspace_edit(texts: Texts, patches: Mapping[str, Sequence[Patch]], versioned: bool) -> types.WorkspaceEdit:
    """With versions, an editor refuses it if an open file has changed since."""
    edits = {}
    for file, own in patches.items():
        text, newline = texts.of(file), texts.newline(file)
        edits[file] = [
            types.TextEdit(text.range(patch.start, patch.end), patch.text.replace("\n", newline))
            for patch in sorted(own)
        ]
    if not versioned:
        return types.WorkspaceEdit(changes={texts.uri(file): own for file, own in edits.items()})
    names = {
        file: types.OptionalVersionedTextDocumentIdentifier(texts.uri(file), texts.version(file)) for file in edits
    }
    return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(names[file], edits[file]) for file in edits])


def _diagnostic(texts: Texts, finding: Finding) -> types.Diagnostic:
    place = _place_of(finding)
    return types.Diagnostic(
        range=texts.of(place.file).range_of(place),
        message=finding.message + (f"\nfix: {finding.fix}" if finding.fix else ""),
        severity=_SEVERITIES[finding.severity],
        code=finding.rule,
        source="onceql",
    )


def _place_of(finding: Finding) -> Place:
    """One that is about no file, or about a text of ours such as `<discovered>`, is shown in the settings."""
    return finding.place if finding.place and not finding.place.file.startswith("<") else Place(SETTINGS_FILE)
