"""For a name that Flink doesn't know or won't take, what was probably meant."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice

from onceql.flink.availability import newer_syntax_in, require_available
from onceql.flink.errors import FlinkError, no_place_for, shown_at
from onceql.flink.grammar import reserved_words, with_backticks
from onceql.flink.scope import aliases_in, fields_of, in_scope, tokens_at_fault
from onceql.flink.session import Session
from onceql.model.findings import Finding, OnceqlError, Place, collected
from onceql.model.names import Name, identifier
from onceql.project.declarations import suggest
from onceql.project.references import common_tables
from onceql.project.script import Scoped, ScriptStep
from onceql.project.statement import Statement

_MOST_LISTED, _MOST_TRIED = 12, 40
_FROM_CLAUSE = "use the name or alias of a table in the FROM clause."


@contextmanager
def explained(session: Session, scoped: Scoped, as_sent: Statement, otherwise: Place | None = None) -> Iterator[None]:
    require_available(as_sent, scoped.declares)
    try:
        with shown_at(as_sent, otherwise):
            yield
    except FlinkError as failure:
        if failure.finding.rule in ("syntax", "flink") and (too_new := newer_syntax_in(as_sent)):
            raise FlinkError(too_new) from failure
        if failure.finding.rule == "syntax" and _is_hives_ddl(as_sent):
            fix = "this is Hive's DDL: put SET 'table.sql-dialect' = 'hive' above it, and set 'default' again below it."
            raise FlinkError(replace(failure.finding, fix=fix)) from failure
        if failure.finding.rule == "syntax" and (findings := _syntax_findings(session, as_sent)):
            raise OnceqlError(*findings) from failure
        if as_sent.has("CALL") and "No match found" in str(failure):
            fix = "check its catalog, name and arguments. SHOW PROCEDURES IN catalog.sys lists those that there are."
            raise FlinkError(replace(failure.finding, fix=fix)) from failure
        if as_sent.has("CALL") and "getProcedure is not implemented" in str(failure):
            message = "The catalog in which this procedure is sought has none."
            fix = "name the catalog that has it, as in CALL catalog.sys.name(…)."
            raise FlinkError(replace(failure.finding, message=message, fix=fix)) from failure
        if failure.finding.rule == "unknown-table":
            raise FlinkError(_unknown_table(failure, session, scoped, as_sent)) from failure
        if failure.finding.rule == "unknown-column":
            columns = [column for name in scoped.references for column in session.columns_of(name)]
            subject = failure.subject or ""
            bare = [at for at, token in enumerate(as_sent.tokens) if token.text.upper() == subject != token.text]
            # USER, say, which the parser takes for a call and puts in capitals.
            if bare and as_sent.tokens[bare[0]].text in columns and _token_of(failure, as_sent) is None:
                raise OnceqlError(*(_reserved(as_sent, at) for at in bare)) from failure
            raise FlinkError(_unknown_column(failure, session, scoped, as_sent)) from failure
        raise


def unquoted_names(session: Session, statement: Statement) -> list[Finding]:
    """The reserved words that need backticks, in a statement that an error elsewhere keeps from being checked."""
    return [] if statement.broken else [_reserved(statement, at) for at in reserved_words(session, statement).names]


def _is_hives_ddl(statement: Statement) -> bool:
    clauses = ("STORED AS", "TBLPROPERTIES (", "ROW FORMAT")
    is_ddl = statement.words[0] in ("CREATE", "ALTER")
    return is_ddl and any(statement.has(clause, at) for at, _ in statement.top_level() for clause in clauses)


def _syntax_findings(session: Session, statement: Statement) -> list[Finding]:
    """Each reserved word that is used as a name, and what is still wrong once those are quoted."""
    words = reserved_words(session, statement)
    findings = [_reserved(statement, at) for at in words.names] + [_stray(statement, at) for at in words.aliases]
    if findings and not words.parses:
        quoted = with_backticks(statement, words.names)
        with collected(findings), shown_at(quoted):
            session.syntax_of(quoted.sql)
    return findings


def _reserved(statement: Statement, at: int) -> Finding:
    word = statement.tokens[at].text
    message = f"{word} is a reserved word of Flink SQL."
    if not word.isascii():
        message = f"{word} has a character that Flink takes only in a quoted name."
    patches = statement.patch(at, at + 1, identifier(word))
    return Finding("reserved-word", message, f"put it in backticks: `{word}`.", statement.place(at), patches=patches)


def _stray(statement: Statement, at: int) -> Finding:
    word = statement.tokens[at].text
    fix = f"if it is an alias, write AS `{word}`. If not, look for a comma or a keyword that is missing beside it."
    return Finding("syntax", no_place_for(word), fix, statement.place(at))


def _unknown_column(failure: FlinkError, session: Session, scoped: Scoped, statement: Statement) -> Finding:
    fix = None
    if (at := _token_of(failure, statement)) is not None:
        tables = dict.fromkeys(name for name, _ in scoped.all_references)
        is_qualified = statement.has(".", at - 1)
        names = [
            n for table in tables for n in (fields_of(session, table) if is_qualified else session.columns_of(table))
        ]
        listing = (
            "" if not is_qualified and _has_many_in_scope(session, scoped, statement, at) else "the columns here are"
        )
        fix = _offer(session, statement, at, [*names, *aliases_in(statement)], listing)
    return replace(failure.finding, fix=fix or "correct the name.")


def _has_many_in_scope(session: Session, scoped: Scoped, statement: Statement, at: int) -> bool:
    """Whether that is plain without trying each name: the token is in the only SELECT, which has a wide table."""
    if statement.words.count("SELECT") != 1 or "SELECT" not in statement.words[:at]:
        return False
    is_insert = isinstance(scoped, ScriptStep) and scoped.kind == "insert"
    return any(len(session.columns_of(name)) > _MOST_LISTED for name, _ in scoped.all_references[is_insert:])


def _unknown_table(failure: FlinkError, session: Session, scoped: Scoped, statement: Statement) -> Finding:
    known, place = session.relations(), failure.finding.place
    missing = [(name, reference) for name, reference in scoped.all_references if name not in known]
    at = _token_of(failure, statement)
    if at is not None and statement.has(".", at + 1) and not any(failure.subject in r.parts for _, r in missing):
        names = [*(reference.parts[-1] for _, reference in scoped.all_references), *aliases_in(statement)]
        fix = _offer(session, statement, at, names, "the tables here are called")
        message = f"No table in scope here is called {failure.subject}."
        return replace(failure.finding, message=message, fix=fix or _FROM_CLAUSE)
    if not missing:
        return replace(failure.finding, fix=_FROM_CLAUSE)

    blamed = (pair for pair in missing if scoped.statement.place(pair[1].start) == place)
    name, reference = next(blamed, missing[0])
    defined = [table for table, _, end in common_tables(scoped.statement) if end < reference.start]
    close = _closest(name.object, defined) if len(reference.parts) == 1 else []
    return replace(
        failure.finding,
        message=f"There is no table or view {name.object} in {name.parent}.",
        fix=f"did you mean `{close[0]}`?" if close else suggest(name, _on_same_side(name, known, scoped)),
        place=scoped.statement.place(reference.start, reference.end),
        sought_in=name.catalog,
    )


def _on_same_side(missing: Name, known: list[Name], scoped: Scoped) -> list[Name]:
    """Less an INSERT's sink if a source is missing, and less its sources if the sink is."""
    if not (isinstance(scoped, ScriptStep) and scoped.kind == "insert"):
        return known
    other_side = set(scoped.references) if missing == scoped.target else {scoped.target}
    return [name for name in known if name not in other_side]


def _token_of(failure: FlinkError, statement: Statement) -> int | None:
    """The name that Flink didn't find. Of a dotted one, its last part."""
    subject = failure.subject or ""
    cause = failure.__cause__  # `shown_at` has turned its span into a place
    blamed = tokens_at_fault(statement, cause if isinstance(cause, FlinkError) else failure)
    spellings = (subject, subject.rpartition(".")[2])
    return next((at for at in blamed if statement.tokens[at].is_name and statement.tokens[at].value in spellings), None)


def _offer(session: Session, statement: Statement, at: int, candidates: Iterable[str], listing: str) -> str | None:
    """The nearest name that is in scope at this token, or else all that are, if they are few."""
    typed = statement.tokens[at].value
    names = [name for name in dict.fromkeys(candidates) if name != typed]
    if meant := next(in_scope(session, statement, at, _closest(typed, names)), None):
        return f"did you mean `{meant}`?"
    if not listing or len(names) > _MOST_TRIED:
        return None
    found = list(islice(in_scope(session, statement, at, names), _MOST_LISTED + 1))
    return f"{listing} {', '.join(found)}." if 0 < len(found) <= _MOST_LISTED else None


def _closest(typed: str, names: list[str]) -> list[str]:
    """Nearest first, whatever their letter case."""
    close = get_close_matches(typed.lower(), {name.lower() for name in names}, n=8, cutoff=0.7)
    return [name for lowered in close for name in names if name.lower() == lowered and name != typed]
