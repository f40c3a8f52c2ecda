"""From a statement as it was typed to one that Flink can take."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from onceql.model.findings import Finding, OnceqlError, collected
from onceql.model.names import Name
from onceql.model.objects import Catalog
from onceql.project.dialects import in_flinks_dialect
from onceql.project.options import as_dict, option_lists
from onceql.project.statement import Statement
from onceql.project.syntax import creates_catalog, ddl_of, in_quoted_form
from onceql.project.variables import Variables


def prepared(statement: Statement, variables: Variables, findings: list[Finding]) -> Statement:
    statement = in_flinks_dialect(statement, findings)
    if not statement.broken:
        with collected(findings):
            list(option_lists(statement))  # reports a list that can't be read, once
            return variables.fill(in_quoted_form(statement), findings)
    return replace(statement, broken=True)


def catalogs_in(statements: Iterable[Statement]) -> Iterator[Catalog]:
    for statement in statements:
        with suppress(OnceqlError):  # reported where the statement is read
            if creates_catalog(statement) and (ddl := ddl_of(statement)):
                yield Catalog(Name(*ddl.parts), as_dict(next(option_lists(statement), [])))
