"""A job keeps its state as it gains every tuning of nested JSON and of RocksDB, loses them, and gains them again."""

from support import kafka

JOB = f"""
    CREATE TABLE hive.db.events (bid ROW<auction INT, bidder INT, note STRING>, auction ROW<id INT, city STRING>) {kafka("TOPIC")};
    CREATE TABLE files.db.cities (city STRING PRIMARY KEY NOT ENFORCED, bids BIGINT, bidders BIGINT) WITH ('bucket' = '1');
    SET 'state.backend.type' = 'rocksdb';
    SET 'onceql.tuning' = 'on';
    INSERT INTO files.db.cities
    SELECT city, COUNT(*), COUNT(DISTINCT bidder)
    FROM (SELECT e.bid.auction, e.bid.bidder FROM hive.db.events e WHERE e.bid.bidder > 0)
    JOIN (SELECT e.auction.id, e.auction.city FROM hive.db.events e WHERE e.auction.city <> '') ON auction = id GROUP BY city;
"""
TUNED = ["rows", "nested", "plain", "state", "RocksDB"]


def test_each_way_is_exact_and_keeps_both_sides_of_a_join_and_the_counts(team):
    team.with_catalogs("hive", "files").with_topic().write({"cities.sql": JOB.replace("TOPIC", team.database)})

    def applied(tunings):
        [job] = team.json("plan")["jobs"]
        assert ([why.split()[0] for why in job.get("tuned", ())], job["hazards"]) == (tunings, [])
        team.apply()
        return job["verdict"]

    def feed(*bids, auction):
        rows = [f"(CAST(ROW({number}, {bidder}, 'x') AS ROW<a INT, b INT, n STRING>), CAST(ROW({auction}) AS ROW<i INT, c STRING>))" for number, bidder in bids]  # fmt: skip
        team.run("sql", f"INSERT INTO hive.db.events VALUES {', '.join(rows)}")

    applied(TUNED)
    feed((2, 7), (3, 8), auction="0, ''")
    feed((1, 7), auction="1, 'Oslo'")
    team.expect_paimon("cities", [("Oslo", 1, 1)])

    team.edit("cities.sql", "'on'", "'off'")
    assert applied([]) == "exact"
    feed((4, 9), auction="0, ''")
    feed((1, 7), auction="2, 'Oslo'")
    team.expect_paimon("cities", [("Oslo", 3, 1)])

    team.edit("cities.sql", "'off'", "'on'")
    assert applied(TUNED) == "exact"
    feed((2, 9), auction="3, 'Lima'")
    feed((1, 7), auction="4, 'Oslo'")
    team.expect_paimon("cities", [("Oslo", 6, 2), ("Lima", 1, 1)])
