"""A catalog stores a view's `*` as it is, beside columns that are frozen."""

from collections.abc import Iterator

from onceql.check.rules.stars import growing_stars
from onceql.check.rules.subject import Subject
from onceql.model.findings import Finding
from onceql.model.names import identifier
from onceql.model.objects import Table, View
from onceql.project.syntax import query_start


def check(subject: Subject) -> Iterator[Finding]:
    definitions = subject.resolution.definitions
    for view in filter(definitions.is_stored, subject.definitions.views):
        create = subject.declarations["table", view.name].first
        statement = create.statement
        start = query_start(statement) or 0
        if not (stars := growing_stars(statement, start)):
            continue
        at = stars[0]
        renamed = statement.has("(", create.ddl.name_end)
        first = set(statement.words[start:at]) <= {"(", "SELECT", "ALL", "DISTINCT"}
        alone = len(stars) == 1 and first and statement.has("* FROM", at)
        source = [definitions.by_key.get(("table", name)) for name in create.references]
        plain = alone and not renamed and len(source) == 1 and _names(source[0]) == _names(view)
        patches = statement.patch(at, at + 1, ", ".join(map(identifier, _names(view)))) if plain else ()
        message = (
            f"When a table under {view.name.object} gains a column, the stored view breaks for every reader until "
            "this project is applied again."
        )
        yield Finding("view-star", message, "list the columns.", statement.place(at), "warning", patches)


def _names(relation: object) -> list[str]:
    return [column.name for column in relation.columns] if isinstance(relation, Table | View) else []
