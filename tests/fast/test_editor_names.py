"""What the language server answers from its own memory, before Flink has said a word."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lsprotocol.types import Position
from support import REPOSITORY

from onceql.lsp.completion import completions
from onceql.lsp.files import Files
from onceql.lsp.hover import about_symbol
from onceql.lsp.index import Index
from onceql.lsp.navigation import occurrence_at, occurrences_of
from onceql.lsp.questions.renames import Renaming
from onceql.lsp.renaming.cases import case_patches
from onceql.lsp.renaming.mentions import require_no_mention
from onceql.lsp.renaming.statements import renaming_of, statement_patches
from onceql.lsp.text import Text
from onceql.model.findings import OnceqlError
from onceql.model.names import Name
from onceql.project.source import patched

TABLES = """
CREATE CATALOG hive WITH ('type' = 'hive', 'default-database' = 'ods');
CREATE TABLE t (a INT, b ROW<a INT, c INT>, ts TIMESTAMP(3) COMMENT 'When', WATERMARK FOR ts AS ts, PRIMARY KEY (a) NOT ENFORCED);
CREATE TABLE u (a INT, x INT);
CREATE TABLE hive.ods.Far (y INT);
CREATE VIEW starred AS SELECT * FROM t;
CREATE FUNCTION shout AS 'Shout';
"""


def indexed(marked, **others):
    """An index with this text as q.sql, and the offset of its `|`."""
    index = Index()
    texts = {"a.sql": TABLES, "q.sql": marked.replace("|", ""), **{f"{name}.sql": sql for name, sql in others.items()}}
    index.take_files(Files(values={"TABLE": "t", "DB": "ods"}).with_texts(texts))
    return index, marked.find("|")


def completed(marked):
    """The text after each offer is taken."""
    index, offset = indexed(marked)
    found, text = completions(index, "q.sql", offset), marked.replace("|", "")
    return [text[: found.start] + offer.text + text[found.end :] for offer in found.offers]


def renamed(marked, new_name, **others):
    index, offset = indexed(marked, **others)
    symbol = occurrence_at(index, "q.sql", offset).symbol
    require_no_mention(index, renaming := renaming_of(index, symbol, new_name))
    patches = statement_patches(index, symbol, renaming)
    return {file: patched(index.files.outlines[file].text, own) for file, own in patches.items()}


@pytest.mark.parametrize(
    ("marked", "offers"),
    [
        ("SELECT | FROM u", "a x u shout"),
        ("SELECT SUM(| FROM u", "a x u shout"),
        ("SELECT o.| FROM u o JOIN t ON", "a x"),
        ("SELECT a| FROM u o, t", "o.a t.a"),
        ("SELECT * FROM (SELECT a AS k, x + 1 AS m FROM u) s WHERE s.|", "k m"),
        ("SELECT * FROM t, (SELECT | FROM u", "a x u shout"),
        ("SELECT * FROM u WHERE EXISTS (SELECT 1 FROM hive.ods.far WHERE |)", "y a x far u shout"),
        ("WITH w (p, q) AS (SELECT * FROM u) SELECT w.| FROM w", "p q"),
        (
            "SELECT w| FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY))",
            "window_start window_end window_time",
        ),
        ("SELECT s.| FROM starred s", "a b ts"),
        ("CREATE TEMPORARY TABLE l (k INT) LIKE u; SELECT l.| FROM l", "a x k"),
        ("ALTER TABLE u ADD z INT; ALTER TABLE u DROP a; ALTER TABLE u RENAME x TO k; SELECT u.| FROM u", "k z"),
        ("INSERT INTO u (x|) SELECT 1", "x"),
        ("INSERT INTO u SELECT 1\nINSERT INTO st|", "starred"),
        ("SELECT * FROM far|", "hive.ods.far"),
        ("USE CATALOG hive; SELECT * FROM fa|", "far"),
        ("SELECT * FROM hive.|", "ods"),
        ("SELECT * FROM hive.${DB}.|", "far"),
        ("SELECT `x|` FROM u", "`x`"),
        ("SELECT `x| FROM u", "`x`"),
        ("CREATE TABLE n (k INT, m AS k|", "k"),
        ("CREATE TABLE n (k INT, |", ""),
        ("SELECT 1 -- FROM |", ""),
        ("SELECT '|' FROM u", ""),
        ("SELECT a AS | FROM u", ""),
    ],
)
def test_completion_offers_what_is_in_scope(marked, offers):
    index, offset = indexed(marked)
    assert [offer.text for offer in completions(index, "q.sql", offset).offers] == offers.split()


@pytest.mark.parametrize("typed", ["conn|", "'conn|", "'conn|'", "'co|nn'"])
def test_an_option_gets_the_quotes_that_it_lacks(typed):
    assert completed(f"CREATE TABLE n (k INT) WITH ({typed})") == ["CREATE TABLE n (k INT) WITH ('connector')"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT @, t.@, b.a, u.x FROM t, (SELECT x FROM u WHERE a > 0) u",
        "SELECT t.@ AS a FROM t JOIN u ON t.@ = u.a ORDER BY a",
        "SELECT x FROM u t WHERE t.a > 0 AND a IN (SELECT @ FROM starred)",
        "WITH u AS (SELECT @ FROM t) SELECT @ FROM u UNION ALL SELECT a FROM (SELECT x a FROM `default_database`.u)",
        "SELECT @ FROM TABLE(TUMBLE(DATA => TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)) GROUP BY @, window_end",
        "SELECT d.@ FROM u LEFT JOIN t FOR SYSTEM_TIME AS OF u.x AS d ON d.@ = u.a",
        "SELECT e.a FROM t CROSS JOIN UNNEST(ARRAY[t.@]) AS e (a)",
        "SELECT m FROM t MATCH_RECOGNIZE (PARTITION BY @ MEASURES LAST(P.@) AS m PATTERN (P+) DEFINE P AS P.@ > 0)",
        "INSERT INTO t /*+ OPTIONS('k' = 'v') */ PARTITION (@ = 1) (@, ts) SELECT a, NULL FROM u",
        "CREATE TEMPORARY VIEW w AS SELECT @ FROM t; DELETE FROM u WHERE a IN (SELECT @ FROM w)",
        "UPDATE t SET @ = @ + 1 WHERE @ IS DISTINCT FROM 0",
        "SELECT @ FROM t; CREATE TEMPORARY TABLE t (a INT); SELECT a FROM t",
    ],
)
def test_a_column_is_renamed_just_where_it_is_meant(query):
    edited = renamed("SELECT |a FROM t;" + query.replace("@", "a"), "z")
    assert edited["q.sql"] == "SELECT z FROM t;" + query.replace("@", "z")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT @.a, default_database.@.a, `@`.* FROM @",
        "SELECT t.a FROM @ AS t",
        "WITH t AS (SELECT * FROM @) SELECT t.a FROM t",
        "SELECT /*+ LOOKUP('table' = '@', 'retry' = 't'), BROADCAST(@) */ 't' FROM u JOIN @ ON TRUE",
        "USE CATALOG hive; SELECT * FROM t, default_catalog.default_database.@",
        "CREATE TABLE n LIKE @; DROP TABLE IF EXISTS t",
    ],
)
def test_a_table_is_renamed_just_where_it_is_meant(query):
    edited = renamed("SELECT 1 FROM |t;" + query.replace("@", "t"), "z")
    assert edited["q.sql"] == "SELECT 1 FROM z;" + query.replace("@", "z")


def test_the_alter_follows_the_tables_last_statement_and_names_it_as_that_does():
    later = "ALTER TABLE hive.${DB}.far ADD k INT /* ; */ ; SELECT 1;"
    assert renamed("SELECT 1 FROM hive.ods.|FAR", "Near by", z=later) == {
        "q.sql": "SELECT 1 FROM hive.ods.`near by`",
        "z.sql": later.replace("*/ ;", "*/ ;\nALTER TABLE hive.${DB}.far RENAME TO `near by`;"),
    }


def test_a_column_of_a_table_in_hives_dialect_is_renamed_in_flinks():
    table = "SET 'table.sql-dialect' = 'hive';\nCREATE TABLE hive.ods.h (|k INT) STORED AS TEXTFILE;"
    assert renamed(table, "m")["q.sql"].splitlines()[2:] == [
        "SET 'table.sql-dialect' = 'default';",
        "ALTER TABLE hive.ods.h RENAME k TO m;",
        "SET 'table.sql-dialect' = 'hive';",
    ]


@pytest.mark.parametrize(
    ("marked", "new_name", "reason"),
    [
        ("SELECT 1 FROM |t; SELECT 1 FROM ${TABLE}", "z", "comes from a variable"),
        ("CREATE TEMPORARY TABLE z (a INT); SELECT 1 FROM |t", "z", "has a temporary table called `z`"),
        ("SELECT 1 FROM |t; CALL sys.compact('default_database.t')", "z", "a CALL names `t`"),
        ("SELECT |x FROM u; ALTER TABLE u SET ('key.fields' = 'a;x')", "z", "the option `key.fields`"),
        ("SELECT 1 FROM hive.ods.|far", "FAR", "called `far` already"),
        ("SELECT |a FROM t", "b", "has a column `b` already"),
        ("SELECT 1 FROM |t", "u", "u is declared already"),
        ("SELECT 1 FROM |t", " ", "can't be empty"),
        ("SELECT |k FROM (SELECT 1 AS k)", "z", "no table that the project declares"),
    ],
)
def test_a_rename_is_refused_where_text_would_keep_the_old_name(marked, new_name, reason):
    with pytest.raises(OnceqlError, match=reason):
        renamed(marked, new_name)


CASES = """
[[test]]
name = "name of orders"  # name
given.ods.orders = [{ name = "name", "inner" = { name = 1 } }, { 'name' = "x" }]
given."lake.dws.orders" = [{ name = "other" }]
expect.orders = [{ name = "sink" }]
"""


@pytest.mark.parametrize(
    ("column", "new", "edits"),
    [
        ("name", "full name", {'{ name = "name"': '{ "full name" = "name"', "'name'": "'full name'"}),
        ("", "sales", {"ods.orders": "ods.sales"}),
    ],
)
def test_in_a_jobs_tests_only_the_tables_own_keys_are_renamed(column, new, edits):
    renaming, expected = Renaming(Name("hive", "ods", "orders"), column, new), CASES
    for old, edited in edits.items():
        expected = expected.replace(old, edited)
    assert patched(CASES, case_patches("j.test.toml", lambda _: CASES, renaming, {"j": False})) == expected
    assert case_patches("other.test.toml", lambda _: CASES, renaming, {"j": False}) == []


def test_a_file_of_test_rows_that_names_the_column_stops_the_rename():
    texts = {"jobs/j.test.toml": '[[test]]\ngiven.orders = "rows.csv"', "jobs/rows.csv": "id,name\n"}
    with pytest.raises(OnceqlError, match=r"jobs/rows\.csv has `name`"):
        case_patches("jobs/j.test.toml", texts.get, Renaming(Name("c", "d", "orders"), "name", "z"), {"j": False})


def test_a_renamed_table_is_found_by_either_name_in_its_own_statements():
    index, offset = indexed("ALTER TABLE u RENAME TO w; SELECT 1 FROM |w, u")
    symbol = occurrence_at(index, "q.sql", offset).symbol
    spans = [found.span for found in occurrences_of(index, symbol)]
    assert [index.files.outlines[file].text[start:end] for file, start, end in spans] == ["u", "u", "w", "w"]
    assert symbol.declared == spans[0]


def test_no_name_or_comment_breaks_out_of_a_hovers_code():
    index, offset = indexed("CREATE TABLE |n (`a``````b` ROW<p INT, q INT> COMMENT 'one\n```\n# two', c INT)")
    assert about_symbol(occurrence_at(index, "q.sql", offset).symbol) == (
        "````sql\ntable default_catalog.default_database.n\n  a```b ROW<p INT, q INT>  -- one ``` # two\n  c INT\n````"
    )


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 10), ("utf-16", 4), ("utf-32", 3)])
def test_positions_count_the_editors_units_and_its_byte_order_mark(encoding, column):
    text = Text.sent("\ufeff订🙂a\r\n\x0c\u2028b\rc", encoding)
    assert (text.position(2), text.offset(Position(0, column))) == (Position(0, column), 2)
    assert [text.content[text.offset(Position(line, 99)) - 1] for line in range(4)] == ["a", "b", "c", "c"]


SAMPLES = sorted(REPOSITORY.glob("examples/**/*.sql"))
SCRIPT = "SET 'table.sql-dialect' = 'hive'; CREATE TABLE h (a INT COMMENT \"';\"); RESET; USE d;" + TABLES
PIECES = st.sampled_from(["", ";", "'", "`", "--", "/*", "*/", "(", "\n", "\nCREATE ", "USE x;", "x"])


@given(st.lists(st.tuples(st.integers(0, len(SCRIPT)), st.integers(0, 40), PIECES), min_size=1, max_size=4))
def test_an_edited_outline_equals_a_fresh_one(edits):
    def described(files):
        return [
            (entry.scoped.context.scope, [(word, entry.span(at)) for at, word in enumerate(entry.statement.words)])
            for entry in files.outlines["q.sql"].entries
        ]

    text = SCRIPT
    files = Files().with_texts({"q.sql": text})
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
        files = files.with_texts({"q.sql": text})
        assert described(files) == described(Files().with_texts({"q.sql": text}))


@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.sampled_from([0, 3, 30, 10**6]), PIECES)
def test_half_typed_text_gets_answers_that_lie_at_the_cursor(file, share, lost, piece):
    text = file.read_text().replace("|", "")
    cut = int(share * len(text))
    index, offset = indexed(f"{text[:cut]}{piece}|{text[cut + lost :]}")
    found, occurrence = completions(index, "q.sql", offset), occurrence_at(index, "q.sql", offset)
    assert not found.offers or found.start <= offset <= found.end
    assert not occurrence or occurrence.span.start <= offset <= occurrence.span.end
