from hypothesis import given, settings
from hypothesis import strategies as st

from onceql.flink.errors import FlinkError
from onceql.flink.session import Session, load_connectors
from onceql.model.names import identifier, literal
from onceql.project.lexer import split
from onceql.project.source import Source

TRICKY = st.lists(
    st.sampled_from([";", "'", "`", "--", "//", "/*", "*/", "\\", "\n", " ", '"', "a", "茶"]), max_size=5
).map("".join)
GAPS = st.one_of(
    st.sampled_from([" ", "\n", "\t"]),
    TRICKY.map(lambda text: " --" + text.replace("\n", "") + "\n"),
    TRICKY.map(lambda text: " //" + text.replace("\n", "") + "\n"),
    TRICKY.map(lambda text: f"/* {text.replace('*/', '').replace('*/', '')} */"),
)
NAMES = TRICKY.map(lambda text: identifier("n" + text.replace("\n", "")))
STATEMENTS = st.one_of(
    st.tuples(st.just("SELECT"), GAPS, TRICKY.map(literal), GAPS, st.just("AS"), GAPS, NAMES, GAPS),
    st.tuples(st.just("SELECT * FROM t /*+ OPTIONS('k' ="), TRICKY.map(literal), st.just(") */"), GAPS),
).map("".join)
SOUND = st.lists(STATEMENTS, min_size=1, max_size=4).map(";".join)
# Damage anywhere: most of these are errors to both, and some are other statements.
DAMAGED = st.tuples(SOUND, st.integers(0, 80), TRICKY).map(lambda t: t[0][: t[1]] + t[2] + t[0][t[1] :])


def parsed(session, sql):
    try:
        return session.syntax_of(sql)
    except FlinkError:
        return None


def test_statements_end_where_flinks_parser_ends_them():
    load_connectors([])
    session, agreed = Session({}), []

    @settings(max_examples=600)
    @given(st.one_of(SOUND, DAMAGED))
    def compare(text):
        findings = []
        ours = [parsed(session, each.sql) for each in split(Source("f.sql", text), findings)]
        if theirs := parsed(session, text):
            assert (ours, findings) == ([[each] for each in theirs], [])
            agreed.append(len(theirs))

    compare()
    assert sum(count > 1 for count in agreed) > 100


@given(st.text())
def test_the_lexer_never_crashes(text):
    for statement in split(Source("f.sql", text), []):
        assert 0 <= statement.tokens[0].start < statement.tokens[-1].end <= len(text)
