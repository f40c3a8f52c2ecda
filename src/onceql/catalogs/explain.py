"""For a name that Flink doesn't know or won't take, what was probably meant."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from onceql.flink.errors import FlinkError, shown_at
from onceql.flink.grammar import reserved_names
from onceql.flink.session import Session
from onceql.model.findings import Finding, OnceqlError, Place, did_you_mean
from onceql.model.names import identifier
from onceql.project.declarations import suggest
from onceql.project.script import Scoped
from onceql.project.statement import Statement


@contextmanager
def explained(session: Session, scoped: Scoped, as_sent: Statement, otherwise: Place | None = None) -> Iterator[None]:
    try:
        with shown_at(as_sent, otherwise):
            yield
    except FlinkError as failure:
        if failure.finding.rule == "syntax" and (words := reserved_names(session, as_sent)):
            raise OnceqlError(*(_reserved(as_sent, at) for at in words)) from failure
        if failure.finding.rule == "unknown-table":
            raise FlinkError(_unknown_table(failure.finding, session, scoped)) from failure
        if failure.finding.rule == "unknown-column":
            columns = list(dict.fromkeys(column for name in scoped.references for column in session.columns_of(name)))
            subject = failure.subject or ""
            if (
                bare := [at for at, token in enumerate(as_sent.tokens) if token.text.upper() == subject != token.text]
            ) and (as_sent.tokens[bare[0]].text in columns):  # USER, say, which the parser takes for a call
                raise OnceqlError(*(_reserved(as_sent, at) for at in bare)) from failure
            listing = f"the tables here have {', '.join(columns)}." if 0 < len(columns) <= 12 else "correct the name."
            fix = did_you_mean(subject, columns) or listing
            raise FlinkError(replace(failure.finding, fix=fix)) from failure
        raise


def _reserved(statement: Statement, at: int) -> Finding:
    word = statement.tokens[at].text
    message, patches = f"{word} is a reserved word of Flink SQL.", statement.patch(at, at + 1, identifier(word))
    return Finding("reserved-word", message, f"put it in backticks: `{word}`.", statement.place(at), patches=patches)


def _unknown_table(finding: Finding, session: Session, scoped: Scoped) -> Finding:
    known = session.relations()
    missing = min(scoped.references.keys() - known, key=lambda name: scoped.references[name].start, default=None)
    if missing is None:
        return replace(finding, fix="use the name or alias of a table in the FROM clause.")
    reference = scoped.references[missing]
    return replace(
        finding,
        message=f"There is no table or view {missing.object} in {missing.parent}.",
        fix=suggest(missing, known),
        place=scoped.statement.place(reference.start, reference.end),
    )
