"""Flink's parser alone, which knows no table."""

from onceql.flink.errors import FlinkError
from onceql.flink.session import Session
from onceql.model.names import identifier
from onceql.project.statement import Statement

_MOST_WORDS = 500
# In backticks, one of these lets many a statement parse that has some other fault, such as a stray comma.
_STRUCTURE = {
    *("SELECT", "FROM", "WHERE", "GROUP", "ORDER", "HAVING", "JOIN", "ON", "AS", "AND", "OR", "NOT", "UNION", "WITH"),
    *("CASE", "WHEN", "THEN", "ELSE", "END", "TABLE", "VALUES", "PRIMARY", "WATERMARK", "LIMIT", "INNER", "LEFT"),
    *("RIGHT", "FULL", "NULL", "IN", "IS", "BY", "INTO", "DISTINCT"),
}


def reserved_names(session: Session, statement: Statement) -> list[int]:
    """The words that are used as names and must be quoted, if that is all that keeps the statement from parsing."""
    found: list[int] = []
    stumble = _stumbles_at(session, statement)
    while stumble is not None and len(found) < _MOST_WORDS:
        # The parser looks ahead, so it may blame a token to either side.
        near = (at for at in (stumble, stumble + 1, stumble - 1, stumble + 2) if 0 < at < len(statement.tokens))
        for at in sorted(near, key=lambda at: statement.words[at] in _STRUCTURE):
            if statement.tokens[at].kind == "word" and statement.words[at].isidentifier():
                then = _stumbles_at(session, quoted := _quoted(statement, at))
                gets_further = then is None or then > max(stumble, at) + (statement.words[at] in _STRUCTURE)
                if gets_further and not _is_bare_alias(session, quoted, at):
                    found.append(at)
                    statement, stumble = quoted, then
                    break
        else:
            return []
    doubtful = any(statement.tokens[at].value.upper() in _STRUCTURE for at in found)
    return [] if stumble is not None or (doubtful and not _is_valid(session, statement)) else sorted(found)


def _is_bare_alias(session: Session, statement: Statement, at: int) -> bool:
    """Any word parses as an alias with no AS, and the OUTER of `s OUTER JOIN r` is not meant as one."""
    stumble = _stumbles_at(session, statement.splice(at, at, "AS"))
    return stumble is None or stumble > at + 1


def _quoted(statement: Statement, at: int) -> Statement:
    token = statement.tokens[at]._replace(kind="quoted", text=identifier(statement.tokens[at].text))
    return statement.of((*statement.tokens[:at], token, *statement.tokens[at + 1 :]))


def _stumbles_at(session: Session, statement: Statement) -> int | None:
    try:
        session.syntax_of(statement.sql)
    except FlinkError as failure:
        return statement.index_at(*failure.span[:2]) if failure.span else 0
    return None


def _is_valid(session: Session, statement: Statement) -> bool:
    try:
        session.parse(statement.sql)
    except FlinkError:
        return False
    return True
