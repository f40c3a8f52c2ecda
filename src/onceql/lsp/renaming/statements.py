"""The edits to SQL files. The table's own statements keep the old name, and an ALTER after them gives the new one."""

import re
from collections import defaultdict
from dataclasses import replace

from onceql.lsp.completion import spelling
from onceql.lsp.index import Index
from onceql.lsp.navigation import Occurrence, occurrences_of
from onceql.lsp.outline import Entry, is_temporary
from onceql.lsp.questions.renames import Renaming
from onceql.lsp.symbols import Symbol
from onceql.model.findings import Patch, error
from onceql.model.names import identifier, literal
from onceql.project.declarations import Declaration
from onceql.project.lexer import split
from onceql.project.script import ObjectStatement
from onceql.project.source import Source
from onceql.seams.dialect import SETTING as DIALECT

# The `;`, and a comment that ends its line.
_END_OF_STATEMENT = re.compile(r"(?s)(?:\s|--[^\n]*+|/\*.*?\*/)*+;(?:[ \t]*+(?:--[^\n]*+)?(?=\n|\Z))?")


def table_of(index: Index, symbol: Symbol) -> Declaration:
    """The one that is renamed, or whose column is. Nothing else can be."""
    declaration = index.declarations.get(("table", symbol.owner)) if symbol.owner and not symbol.temporary else None
    if symbol.kind == "function" or not declaration or declaration.kind != "table":
        message = f"`{symbol.name}` is no table that the project declares for every file, and no column of one."
        raise error("rename", message, "edit its name by hand: only those have an ALTER … RENAME.")
    return declaration


def renaming_of(index: Index, symbol: Symbol, typed: str) -> Renaming:
    """The new name may be typed in backticks."""
    declaration, new = table_of(index, symbol), typed.strip()
    if re.fullmatch("`([^`]|``)+`", new):
        new = new[1:-1].replace("``", "`")
    elif re.search("[.`]", new):
        raise error("rename", f"`{new}` is not one name.", "leave out the database: a rename can't move a table.")
    if not new.strip() or not new.isprintable() or "${" in new:
        raise error("rename", "A name can't be empty, or hold a control character or a variable.")
    if symbol.kind == "table":
        name = declaration.first.context.table_name(replace(declaration.name, object=new).parts)
        new = name.object
    if new == symbol.name:
        raise error("rename", f"It is called `{new}` already.")
    renaming = Renaming(declaration.name, symbol.name if symbol.kind == "column" else "", new)
    if taken := index.declared(("table", renaming.table_after)):
        if not renaming.column:
            raise error("rename", f"{renaming.table_after} is declared already.", "pick another name.")
        if new in taken.columns:
            raise error("rename", f"{renaming.table} has a column `{new}` already.", "pick another name.")
    return renaming


def statement_patches(index: Index, symbol: Symbol, renaming: Renaming) -> dict[str, list[Patch]]:
    declaration, patches = table_of(index, symbol), defaultdict[str, list[Patch]](list)
    for occurrence in occurrences_of(index, symbol):
        scoped = occurrence.entry.scoped
        is_about_it = isinstance(scoped, ObjectStatement) and index.declaration_of(scoped) is declaration
        if not is_about_it or is_temporary(scoped):
            patches[occurrence.entry.file].append(_use(index, occurrence, renaming))
    last = own_entries(index, declaration)[-1]  # ALTERs apply in this order
    patches[last.file].append(_alter_after(index, last, renaming))
    return patches


def own_entries(index: Index, declaration: Declaration) -> list[Entry]:
    """The CREATEs and ALTERs of a table, in the order of their files."""
    statements = (scoped for scoped in index.objects if scoped.ddl.verb != "DROP")
    return [index.entry_of(scoped) for scoped in statements if index.declaration_of(scoped) is declaration]


def _use(index: Index, occurrence: Occurrence, renaming: Renaming) -> Patch:
    entry, (file, start, end) = occurrence.entry, occurrence.span
    token = entry.statement.tokens[occurrence.at]
    if index.files.outlines[file].text[start:end] != token.text:
        raise error("rename", f"In {file}, `{renaming.old}` comes from a variable.", "write the name there instead.")
    if not renaming.column:
        captor = index.relation(renaming.table_after.parts, entry)
        if captor and captor.temporary:
            raise error(
                "rename", f"{file} has a temporary {captor.kind} called `{renaming.new}`.", "pick another name."
            )
    spell = {"string": literal, "quoted": identifier}.get(token.kind)
    new = spell(renaming.new) if spell else spelling(index, renaming.new)
    # A view, or a table that a query declares, keeps the name of its column.
    declares = isinstance(entry.scoped, ObjectStatement) and not is_temporary(entry.scoped)
    if declares and any(output.at == occurrence.at for output in occurrence.names.outputs):
        new += f" AS {token.text}"
    return Patch(start, end, new)


def _alter_after(index: Index, last: Entry, renaming: Renaming) -> Patch:
    """It names the table as that statement does, so that the same USE and the same variables apply."""
    text, ddl, dialect = index.files.outlines[last.file].text, last.definition.ddl, last.statement.dialect
    own_name = last.span(ddl.name_end - 1)
    table = text[last.span(ddl.name_start).start : own_name.start]
    table += (
        text[own_name.start : own_name.end]
        if last.definition.name == renaming.table
        else spelling(index, renaming.table.object)
    )
    column = f"{spelling(index, renaming.column)} " if renaming.column else ""
    alter = f"ALTER TABLE {table} RENAME {column}TO {spelling(index, renaming.new)};"
    if dialect and renaming.column:
        alter = f"SET '{DIALECT}' = 'default';\n{alter}\nSET '{DIALECT}' = {literal(dialect)};"
    end = last.start + next(split(Source(last.file, text[last.start :]), [], dialect)).tokens[-1].end
    if ending := _END_OF_STATEMENT.match(text, end):
        return Patch(ending.end(), ending.end(), f"\n{alter}")
    return Patch(end, end, f";\n{alter}")
