"""A rename, from the cursor to edits that Flink has confirmed."""

import asyncio

from onceql.lsp.index import Index
from onceql.lsp.navigation import Occurrence, occurrence_at
from onceql.lsp.project import OpenProject
from onceql.lsp.questions.renames import confirmed
from onceql.lsp.renaming.cases import case_patches
from onceql.lsp.renaming.mentions import require_no_mention
from onceql.lsp.renaming.statements import renaming_of, statement_patches, table_of
from onceql.model.findings import Patch, error
from onceql.project.source import patched, project_files
from onceql.testing.cases import ENDING


def renamable_at(index: Index, file: str, offset: int) -> Occurrence:
    if not (occurrence := occurrence_at(index, file, offset)):
        raise error("rename", "There is no table or column of the project here.")
    table_of(index, occurrence.symbol)
    return occurrence


async def rename(
    project: OpenProject, file: str, offset: int, new_name: str
) -> tuple[dict[str, list[Patch]], tuple[str, ...]]:
    """Returns the edits by file, and the risks that `plan` will name."""
    texts, asked_in = project.texts, project.texts.of(file)
    index = await project.exact_index()
    contents, symbol = texts.contents, renamable_at(index, file, offset).symbol
    renaming = renaming_of(index, symbol, new_name)
    require_no_mention(index, renaming)
    patches = statement_patches(index, symbol, renaming)
    edited = {name: patched(texts.of(name).content, own) for name, own in patches.items()}
    outcome = await project.ask(confirmed, edited, renaming)
    case_files = await asyncio.to_thread(project_files, texts.root, index.files.settings.exclude, (ENDING,))
    if (contents, asked_in) != (texts.contents, texts.of(file)):
        raise error("rename", "The project has changed meanwhile.", "try again.")
    for name in case_files:
        if own := case_patches(name, lambda path: texts.of(path).content, renaming, outcome.jobs):
            patches[name] = own
    return patches, outcome.risks
