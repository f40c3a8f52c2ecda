"""Some connectors read many an option only once a job runs, and Flink takes a key twice without a word."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.flink.connector_options import validate_option
from onceql.flink.errors import FlinkError
from onceql.model.findings import Finding, Place
from onceql.project.options import Option
from onceql.project.script import ObjectStatement
from onceql.project.statement import Statement


def check(subject: Subject) -> Iterator[Finding]:
    failed = {finding.place for finding in subject.resolution.findings}
    objects = (scoped for script in subject.project.scripts for scoped in script.objects)
    already_said = {
        scoped.statement
        for scoped in objects
        if failed and scoped.ddl.verb == "CREATE" and _first(subject, scoped) in failed
    }
    for connector, statement, options in subject.option_lists:
        yield from _contradicted(statement, options)
        for option in options:
            if "${" not in option.value and statement not in already_said:
                try:
                    validate_option(connector, option.key, option.value)
                except FlinkError as failure:
                    message = f"`{option.key}` can't be '{option.value}'. {str(failure).rpartition(': ')[2]}"
                    yield Finding("option-value", message, "correct the value.", statement.place(option.value_at))


def _first(subject: Subject, create: ObjectStatement) -> Place:
    """Where an error in its declaration is shown."""
    declaration = subject.project.declarations.by_key.get(create.key)
    return (declaration.first if declaration else create).place


def _contradicted(statement: Statement, options: list[Option]) -> Iterator[Finding]:
    first: dict[str, str] = {}
    for option in options:
        if first.setdefault(option.key, option.value) != option.value:
            message = f"`{option.key}` is given twice with different values, and only the last counts."
            yield Finding("option-value", message, "remove one.", statement.place(option.key_at))
