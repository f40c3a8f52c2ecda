"""Jars that are named by their paths."""

import zipfile
from pathlib import Path
from urllib.parse import urlsplit

from onceql.model.findings import error, located
from onceql.model.names import literal
from onceql.project.statement import Statement


def jar_path(written: str, root: Path) -> Path:
    """A relative path starts at the project, wherever the command is run."""
    url = urlsplit(written)
    if url.scheme not in ("", "file") or url.netloc:
        message = f"The jar {written} is not a local file, so its content can't be recorded with the job."
        raise error("jar", message, "put it in the project, and name it by its path from there.")
    path = root / (written.removeprefix("file:").removeprefix("//") if url.scheme else written)
    if not path.is_file():
        raise error("jar", f"There is no jar {written}.", "name it by its path from the project's folder.")
    if not zipfile.is_zipfile(path):
        raise error("jar", f"{written} is no jar.", "build or download it again. If it is in Git LFS, pull it.")
    return path


def with_absolute_jars(statement: Statement, root: Path) -> Statement:
    for index in jars_in(statement):
        with located(statement.place(index)):
            statement = statement.splice(index, index + 1, literal(str(jar_path(statement.tokens[index].value, root))))
    return statement


def jars_in(statement: Statement) -> list[int]:
    """The literals of ADD JAR and CREATE FUNCTION … USING JAR."""
    return [
        at
        for at, token in enumerate(statement.tokens)
        if token.kind == "string" and at and statement.has("JAR", at - 1)
    ]
