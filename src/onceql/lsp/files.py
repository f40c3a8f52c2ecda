"""A project's SQL files, lexed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from onceql.lsp.outline import Outline
from onceql.model.findings import OnceqlError, collected
from onceql.model.objects import DEFAULT_CATALOG
from onceql.project.preparing import prepared
from onceql.project.script import Context
from onceql.project.settings import Settings, read_settings
from onceql.project.source import project_files, read_source
from onceql.project.statement import Statement
from onceql.project.variables import Variables, variable_values


@dataclass(frozen=True, eq=False)
class Files:
    settings: Settings = field(default_factory=Settings)
    values: Mapping[str, str] = field(default_factory=dict, repr=False)  # of variables, which may be parts of names
    outlines: Mapping[str, Outline] = field(default_factory=dict)  # in path order
    start: Context = field(default_factory=lambda: Context({DEFAULT_CATALOG.name.catalog: DEFAULT_CATALOG}, {}))

    def with_settings_of(self, root: Path, environment: str) -> "Files":
        """It starts afresh if they have changed. While they can't be read, the last ones stay."""
        with suppress(OnceqlError):
            settings = read_settings(root)
            values = dict(variable_values(root, environment, settings.environment(environment).vars))
            if (settings, values) != (self.settings, self.values):
                return Files(settings, values)
        return self

    def on_disk(self, root: Path) -> dict[str, str]:
        """The text of each. It is empty for one that can't be read, which the check reports."""
        texts: dict[str, str] = {}
        with suppress(OSError):  # a folder went away meanwhile, and we will hear of that
            texts = dict.fromkeys(project_files(root, self.settings.exclude), "")
        for file in texts:
            with collected([]):
                texts[file] = read_source(root, file, self.settings.encoding).text
        return texts

    def with_texts(self, texts: Mapping[str, str]) -> "Files":
        outlines = {file: self.outline(file, text) for file, text in texts.items()}
        if outlines == self.outlines:
            return self
        declared = (catalog for outline in outlines.values() for catalog in outline.catalogs)
        catalogs = {catalog.name.catalog: catalog for catalog in (*declared, DEFAULT_CATALOG)}
        if catalogs == self.start.catalogs:
            return replace(self, outlines=outlines)
        start = Context(catalogs, {})
        return replace(self, outlines={file: outlines[file].starting_in(start) for file in outlines}, start=start)

    def outline(self, file: str, text: str) -> Outline:
        return (self.outlines.get(file) or Outline(file)).edited(text, self._prepared, self.start)

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self.values, self.settings.secrets, sandboxed=True)

    def _prepared(self, statement: Statement) -> Statement:
        return prepared(statement, self._variables, [])
