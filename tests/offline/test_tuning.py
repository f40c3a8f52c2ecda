"""Which tunings each job gets. tests/sandbox/test_upgrades.py shows that the rows stay the same."""

import pytest
from support import BLACKHOLE, PAIMON, kafka

from onceql import Workspace
from onceql.flink.tuning import with_tuned_formats

TABLES = f"""
    CREATE TABLE default_catalog.default_database.src (k BIGINT, i INT, f DOUBLE, unread STRING) {kafka("src")};
    {PAIMON}
    CREATE TABLE keyed (k BIGINT PRIMARY KEY NOT ENFORCED, v DOUBLE) WITH ('bucket' = '1');
    CREATE TEMPORARY VIEW src AS SELECT * FROM default_catalog.default_database.src;
"""
SUMS = "INSERT INTO keyed SELECT k, SUM(i) FROM src GROUP BY k"
CHANGELOG = """'connector' = 'upsert-kafka', 'topic' = 'c', 'properties.bootstrap.servers' = 'k', 'key.format' = 'json', 'value.format' = 'json'"""
TIMED = "unread STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
CONSUMER = "'consumer-id' = 'j', 'consumer.expiration-time' = '1 d'"
ROCKSDB = "SET 'state.backend.type' = 'rocksdb';"
SELF_JOIN = "INSERT INTO keyed SELECT a.k, b.f FROM src a JOIN src b ON a.k = b.i"
EVERY = "mini-batches rows JSON plain"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", EVERY),
        ("SUM(i)", "SUM(f)", "rows JSON plain"),
        ("SUM(i)", "LAST_VALUE(i)", "rows JSON plain"),
        ("SUM(i) FROM src GROUP BY k", "i FROM src", "rows JSON plain"),
        (
            "SUM(i) FROM src",
            "SUM(i) FROM (SELECT DISTINCT k, f, MAX(i) AS i FROM src GROUP BY k, f)",
            "rows JSON plain",
        ),
        ("SUM(i)", "COUNT(f) + COUNT(unread) + COUNT(i)", "mini-batches rows plain"),
        ("'bucket' = '1'", "'bucket' = '1', 'changelog-producer' = 'input'", "rows JSON plain"),
        ("'json')", "'json', 'json.ignore-parse-errors' = 'true')", "mini-batches rows"),
        (
            "INSERT",
            f"CREATE TEMPORARY TABLE keyed (k BIGINT PRIMARY KEY NOT ENFORCED, v DOUBLE) WITH ({CHANGELOG}); INSERT",
            "JSON plain",
        ),
        (
            "INSERT",
            "CREATE TEMPORARY TABLE twin LIKE default_catalog.default_database.src; INSERT",
            "mini-batches rows",
        ),
        ("SUM(i)", "CHAR_LENGTH(MAX(unread))", "rows JSON plain"),
        ("unread STRING", TIMED, "rows JSON plain"),
        ("'bucket' = '1'", "'bucket' = '1', 'partition.mark-done-action.mode' = 'watermark'", "rows JSON plain"),
        ("'bucket' = '1'", "'bucket' = '1', 'record-level.time-field' = 'k'", "rows JSON plain"),
        ("'bucket' = '1'", "'bucket' = '1', 'file.format' = 'orc', 'merge-engine' = 'deduplicate'", EVERY),
        ("keyed SELECT", "keyed /*+ OPTIONS('commit.callbacks' = 'a.B') */ SELECT", "rows"),
        (SUMS, f"CREATE TABLE log (k BIGINT, i INT); {SUMS.replace('src', 'log')}", "mini-batches"),
        (SUMS, f"CREATE TABLE log (k BIGINT, i INT) WITH ({CONSUMER}); {SUMS.replace('src', 'log')}", ""),
        ("INSERT", "SET 'table.exec.sink.not-null-enforcer' = 'DROP'; INSERT", "rows JSON plain"),
        ("INSERT", "SET 'table.exec.state.ttl' = '1 d'; INSERT", "rows JSON plain"),
        ("INSERT", "SET 'table.exec.mini-batch.enabled' = 'false'; INSERT", "rows JSON plain"),
        ("INSERT", "SET 'onceql.tuning.quick-json' = 'false'; INSERT", "mini-batches rows"),
        ("INSERT", "SET 'onceql.tuning' = 'off'; INSERT", ""),
        ("INSERT", f"{ROCKSDB} INSERT", f"{EVERY} state RocksDB"),
        (SUMS, f"{ROCKSDB} INSERT INTO keyed SELECT k, i FROM src", "rows JSON plain"),
        ("INSERT", f"{ROCKSDB} SET 'onceql.tuning.state-cache' = 'false'; INSERT", f"{EVERY} RocksDB"),
        ("INSERT", f"{ROCKSDB} SET 'state.backend.changelog.enabled' = 'true'; INSERT", f"{EVERY} RocksDB"),
        ("INSERT", f"{ROCKSDB} SET 'state.backend.rocksdb.use-bloom-filter' = 'false'; INSERT", f"{EVERY} state"),
        (SUMS, SELF_JOIN, "rows JSON plain"),
        (SUMS, f"{SELF_JOIN} WHERE a.unread > 'x'", "plain"),
        (SUMS, f"{SUMS}; INSERT INTO keyed SELECT k, f FROM src", "JSON plain"),
    ],
)
def test_only_where_the_sink_cannot_differ(project, tmp_path, old, new, expected):
    (nothing := tmp_path / "nothing").mkdir()
    [job] = project.write({"j.sql": (TABLES + SUMS).replace(old, new)}).json("plan", "--from", str(nothing))["jobs"]
    assert " ".join(each.split()[0] for each in job.get("tuned", ())) == expected


NESTED = f"""
    CREATE TABLE src (k INT, r ROW<a INT, b STRING, ts TIMESTAMP(3)>, other ROW<a INT>) {kafka("src")};
    CREATE TABLE void (v STRING) {BLACKHOLE};
    INSERT INTO void SELECT CAST(src.r.a AS STRING) FROM src
"""


@pytest.mark.parametrize(
    ("old", "new", "skipped"),
    [
        ("", "", "0 2 1.1 1.2"),
        ("src.r.a AS", "src.r AS", "0 2"),
        ("FROM src", "FROM src WHERE src.r.b > 'x' AND k > 0", "2 1.2"),
        ("FROM src", "FROM src WHERE r IS NOT NULL", "0 2"),
        ("ROW<a INT>)", "ROW<a INT>, t AS r.ts, WATERMARK FOR t AS t)", "0 2 1.1"),
        ("FROM src", "FROM src UNION ALL SELECT src.r.b FROM src", "0 2 1.2"),
        ("FROM src", "FROM (SELECT DISTINCT r FROM src) src", "0 2"),
        ("INSERT", "SET 'onceql.tuning.skip-unread-nested-fields' = 'false'; INSERT", "0 2"),
        ("INSERT", "SET 'onceql.tuning.skip-unread-fields' = 'false'; INSERT", ""),
    ],
)
def test_a_nested_field_is_skipped_only_if_nothing_reads_or_stores_it(project, tmp_path, old, new, skipped):
    (nothing := tmp_path / "nothing").mkdir()
    goal = Workspace(project.write({"j.sql": NESTED.replace(old, new)}).root).plan_from(str(nothing)).goal
    [source] = (table for table in with_tuned_formats(*goal.jobs, goal.definitions).tables if "topic" in table.options)
    assert source.options.get("onceql-json.skip", "").replace(";", " ") == skipped


@pytest.mark.parametrize(
    ("script", "locked", "newest"),
    [(TABLES + ROCKSDB + SELF_JOIN, "JSON plain", "rows JSON plain state RocksDB"), (NESTED, "JSON plain", "rows JSON nested plain")],
    ids=["a join on RocksDB", "nested fields"],
)  # fmt: skip
def test_a_lock_file_keeps_later_tunings_away_and_taking_them_is_exact(project, tmp_path, script, locked, newest):
    (nothing := tmp_path / "nothing").mkdir()
    old = type(project)(tmp_path / "old").write({"j.sql": script, "onceql.lock": "format = 1\ntuning = 3\n"})
    [before] = old.json("plan", "--from", str(nothing))["jobs"]
    [after] = project.write({"j.sql": script}).json("plan", "--from", str(old.root))["jobs"]
    assert [" ".join(why.split()[0] for why in job["tuned"]) for job in (before, after)] == [locked, newest]
    assert (after["verdict"], after["hazards"]) == ("exact", [])


TUMBLING = "FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a.item, COUNT(DISTINCT b.price) FROM bids a JOIN bids b ON a.item = b.bidder GROUP BY a.item",
        *(
            pytest.param(query, marks=pytest.mark.long)
            for query in (
                "SELECT bidder, COUNT(*) FROM bids GROUP BY bidder, HOP(ts, INTERVAL '5' SECOND, INTERVAL '10' SECOND)",
                f"""SELECT item, n FROM (SELECT item, COUNT(*) n, window_start s, window_end e {TUMBLING}, item) a
                JOIN (SELECT MAX(bidder) bidder, window_start s, window_end e {TUMBLING}) b ON a.s = b.s AND a.e = b.e AND item <= bidder""",
            )
        ),
    ],
    ids=["join", "group window", "window join"],
)
def test_a_tuned_job_gives_the_batch_answer_on_made_up_rows(project, tmp_path, query):
    (nothing := tmp_path / "nothing").mkdir()
    tables = f"""
        CREATE TABLE bids (item INT, bidder INT, price INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '4' SECOND) {kafka("b")};
        CREATE TABLE void (k INT, n BIGINT) {BLACKHOLE};
    """
    project.write({"j.sql": f"{tables} {ROCKSDB} INSERT INTO void {query}"})
    [job] = project.json("plan", "--from", str(nothing))["jobs"]
    assert {"rows", "state"} <= {why.split()[0] for why in job["tuned"]}
    [test] = project.json("test", "--generate", "--histories", "3")["tests"]
    assert (test["unjudged"], test["differences"], test["findings"]) == (None, [], [])


def test_no_job_gets_a_number_of_checkpoints_to_retain_which_only_the_jobmanager_reads(project, tmp_path):
    (nothing := tmp_path / "nothing").mkdir()
    [job] = Workspace(project.write({"j.sql": TABLES + SUMS}).root).plan_from(str(nothing)).goal.jobs
    assert "execution.checkpointing.interval" in job.settings
    assert [key for key in job.settings if key.endswith("num-retained")] == []


def test_switching_it_is_an_exact_upgrade(project, tmp_path):
    type(project)(tmp_path / "old").write({"j.sql": TABLES + SUMS})
    project.write({"j.sql": f"SET 'onceql.tuning' = 'off'; {TABLES}{SUMS}"})
    [job] = project.json("plan", "--from", str(tmp_path / "old"))["jobs"]
    assert (job["verdict"], job["hazards"]) == ("exact", [])


def test_a_job_that_loses_its_mini_batches_keeps_its_state(project, tmp_path):
    batches = {"enabled": "true", "allow-latency": "1 s", "size": "50000"}
    settings = "".join(f"SET 'table.exec.mini-batch.{key}' = '{value}';" for key, value in batches.items())
    script = TABLES.replace("unread STRING", TIMED) + SUMS
    type(project)(tmp_path / "old").write({"j.sql": settings + script})
    [job] = project.write({"j.sql": script}).json("plan", "--from", str(tmp_path / "old"))["jobs"]
    assert (job["verdict"], job["hazards"]) == ("exact", [])
