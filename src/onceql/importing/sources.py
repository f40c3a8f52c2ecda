"""The files that `import` is given, each as SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from onceql.importing.calls import script_of
from onceql.importing.java_calls import java_program
from onceql.importing.python_calls import python_program
from onceql.model.findings import Finding, OnceqlError, collected, error
from onceql.project.source import Source, project_files, read_source

_PROGRAMS = {".java": java_program, ".py": python_program}
_SCRIPTS = (".sql", ".hql", ".fql", ".ddl")


@dataclass(frozen=True)
class Found:
    path: Path
    source: Source


def read_scripts(paths: Sequence[Path], encoding: str, findings: list[Finding]) -> list[Found]:
    """A file that is named is SQL unless its name says otherwise. Each is called by its path from a common folder."""
    if missing := [each for each in paths if not each.exists()]:
        raise error("import", f"There is no file or folder {missing[0]}.", "name your scripts, or their folder.")
    root = Path(commonpath([each if each.is_dir() else each.parent for each in paths]))
    files = [
        file
        for each in paths
        for file in (
            [each / name for name in project_files(each, (), (*_SCRIPTS, *_PROGRAMS))] if each.is_dir() else [each]
        )
    ]
    found, unreadable = [], list[Finding]()
    for path in dict.fromkeys(files):
        with collected(unreadable):
            source: Source | None = read_source(root, path.relative_to(root).as_posix(), encoding)
            if source and (read := _PROGRAMS.get(path.suffix.lower())):
                mentions_sql = "sql" in source.text.lower()
                source = script_of(source, read(source), findings) if mentions_sql else None
            found += [Found(path, source)] if source else []
    if wrongly_encoded := [each for each in unreadable if each.rule == "encoding"]:
        fix = "save it as UTF-8, or name the scripts' encoding, as in --encoding gbk."
        raise OnceqlError(*(Finding(each.rule, each.message, fix, each.place) for each in wrongly_encoded))
    findings += unreadable
    return found
