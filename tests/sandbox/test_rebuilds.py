"""`--rebuild`, beyond the cases of test_upgrades.py."""

import pytest
from support import SCRIPTS, eventually, kafka

from onceql.flink.jvm import java

COUNTS = "INSERT INTO files.db.counts SELECT k, COUNT(*) FROM events WHERE k IS NOT NULL GROUP BY k"
REKEYED = COUNTS.replace("FROM events", "FROM (SELECT k + 10 AS k FROM events)")
EVERY_SECOND = "'continuous.discovery-interval' = '1 s'"


@pytest.fixture
def project(team):
    tables = f"""
        CREATE TABLE events (k INT) {kafka(team.database)};
        CREATE TABLE files.db.counts (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('bucket' = '1');
    """
    team.with_catalogs("files").write({"tables.sql": tables}).apply()
    team.run("sql", "INSERT INTO events VALUES (0), (0)")
    return team


def test_a_job_that_streams_from_a_rebuilt_table_is_rebuilt_too(project):
    copy = f"""
        CREATE TABLE files.db.copied LIKE files.db.counts;
        INSERT INTO files.db.copied SELECT * FROM files.db.counts /*+ OPTIONS({EVERY_SECOND}) */;
    """
    project.write({"copy.sql": copy, "count.sql": COUNTS}).apply()
    project.expect_rows("SELECT * FROM files.db.copied", [(0, 2)])
    project.write({"count.sql": REKEYED})
    assert [each["verdict"] for each in project.apply("--rebuild", "count")["jobs"]] == ["rebuild"] * 2
    project.expect_rows("SELECT * FROM files.db.copied", [(10, 2)])
    assert sorted(each["table"].rpartition(".")[2] for each in project.json("trash", "list")) == ["copied", "counts"]


def test_outside_readers_and_lost_history_need_consent(project, teams):
    project.write({"count.sql": COUNTS}).apply()
    project.expect_rows("SELECT * FROM files.db.counts", [(0, 2)])
    reader = """
        CREATE TEMPORARY TABLE void (k INT, n BIGINT) WITH ('connector' = 'blackhole');
        INSERT INTO void SELECT * FROM files.db.counts /*+ OPTIONS('consumer-id' = 'theirs', 'consumer.expiration-time' = '1 d') */;
    """
    other = teams(like=project).with_catalogs("files")
    try:
        other.write({"tables.sql": (project.root / "tables.sql").read_bytes(), "watch.sql": reader}).apply()
        with java("org.apache.kafka.clients.admin.Admin").create(
            {"bootstrap.servers": project.services["kafka"]}
        ) as admin:
            first = java("org.apache.kafka.clients.admin.RecordsToDelete").beforeOffset(1)
            admin.deleteRecords(
                {java("org.apache.kafka.common.TopicPartition")(project.database, 0): first}
            ).all().get()
        project.write({"count.sql": REKEYED})

        def named():
            plan = project.json("plan", "--rebuild", "count")
            [drop] = [each for each in plan["changes"] if each["action"] == "drop"]
            assert (drop["hazards"], plan["jobs"][0]["hazards"]) == (["breaks-readers"], ["data-loss"])
            assert all(user in str(drop["details"]) for user in ("job watch", "consumer theirs"))

        eventually(named)
    finally:
        other.cancel_jobs()


def test_hive_tables_are_rebuilt(project):
    tables = """
        CREATE TABLE hive.db.flat (k INT) WITH ('connector' = 'hive');
        CREATE TABLE hive.db.parts (k INT, p STRING) PARTITIONED BY (p)
          WITH ('connector' = 'hive', 'sink.partition-commit.policy.kind' = 'metastore');
    """
    options = (
        "/*+ OPTIONS('sink.rolling-policy.rollover-interval' = '1 s', 'sink.rolling-policy.check-interval' = '1 s') */"
    )

    def jobs(value):
        return {
            "flat.sql": f"INSERT INTO hive.db.flat {options} SELECT {value} FROM events",
            "parts.sql": f"INSERT INTO hive.db.parts {options} SELECT {value}, 'a' FROM events",
        }

    both = "SELECT k FROM hive.db.flat UNION ALL SELECT k FROM hive.db.parts"
    project.with_catalogs("hive").write({"hive_tables.sql": tables} | jobs("k")).apply()
    project.expect_rows(both, [(0,)] * 4)
    project.write(jobs("k + 1")).apply("--rebuild", "flat", "--rebuild", "parts")
    project.run("sql", "INSERT INTO events VALUES (5)")
    project.expect_rows(both, [(1,)] * 4 + [(6,)] * 2)


def test_a_job_that_moves_to_another_topic_reads_only_that(shared):
    old, new = (
        (SCRIPTS / f"24-topic-change{each}.sql").read_text().replace("127.0.0.1:9092", "${KAFKA_BROKERS}")
        for each in ("", ".v2")
    )

    def send(topic, number):
        shared.run("sql", f"CREATE TEMPORARY TABLE t (id BIGINT) {kafka(topic)}; INSERT INTO t VALUES ({number})")

    def times_printed(number):
        return (shared.root / ".onceql/local/flink/taskmanager.log").read_text().count(f"+I[{number}]")

    def printed(number):
        assert times_printed(number) == 1

    shared.write({"parcels.sql": old}).apply()
    running = shared.job("parcels")["id"]
    assert shared.write({"parcels.sql": new}).refusal("apply", "--yes")["rule"] == "rebuild"
    assert (shared.job("parcels")["id"], shared.job("parcels")["state"]) == (running, "RUNNING")
    shared.apply("--rebuild", "parcels")
    send("parcels-old", 240001)
    send("parcels-new", 240002)
    eventually(lambda: printed(240002))
    assert times_printed(240001) == 0
