"""A project goes on from what a release stored. `tests/cases/released/README.md` tells what that holds."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import REPOSITORY, eventually, kafka

from onceql.store.database import private_database
from onceql.store.store import Store

FROZEN = REPOSITORY / "tests/cases/released/34eb963"
STATE = ".onceql/team/state.db"
NEW_ORDERS = [(4, "ann", 4), (5, "cat", 5)]


def filled_in(path, team):
    text = path.read_text().replace("@HOME@", str(team.home))
    return text.replace("@KAFKA@", team.services["kafka"]).replace("@FLINK@", team.services["flink"])


@pytest.fixture(scope="module")
def laid_out(teams):
    """As the release left it, but with two more orders in the topic."""
    topic = json.loads((FROZEN / "topic.json").read_text())
    table = f"CREATE TEMPORARY TABLE t (id INT, customer STRING, amount INT) {kafka(topic['name'])};"
    inserts = [
        f"INSERT INTO t VALUES {', '.join(str(tuple(row)) for row in rows)};" for rows in (topic["rows"], NEW_ORDERS)
    ]
    teams().run("sql", table + "".join(inserts))

    team = teams()
    shutil.copytree(FROZEN / "home", team.home, dirs_exist_ok=True)
    team.write({path.name: filled_in(path, team) for path in (FROZEN / "project").iterdir()})
    (team.root / STATE).parent.mkdir(parents=True)
    with closing(sqlite3.connect(team.root / STATE)) as connection:
        connection.executescript(filled_in(FROZEN / "state.sql", team))
    yield team
    team.cancel_jobs()


@pytest.fixture(scope="module")
def frozen_jobs(laid_out):
    """The latest record of each. They are read with plain SQL, so that `apply` is the first to open the store."""
    with closing(sqlite3.connect(laid_out.root / STATE)) as connection:
        rows = connection.execute("SELECT body FROM onceql_records WHERE kind = 'deployment' ORDER BY position")
        records = [json.loads(body) for (body,) in rows]
    return {record["job"]: record for record in records}


@pytest.fixture(scope="module")
def first_apply(laid_out, frozen_jobs):
    return laid_out.apply()


@pytest.fixture(scope="module")
def shop(laid_out, first_apply):
    return laid_out


def assert_goes_on(shop, frozen, state):
    """From that savepoint or checkpoint itself, with no rewrite, and under the same operator ids."""
    now = Store(private_database(shop.root / STATE)).deployments()[frozen["job"]]
    assert now.restored_from == state
    assert shop.cluster.job(now.flink_id).restored
    holding_state = {each["uid"] for each in frozen["operators"] if each["state"] or each["role"] == "source"}
    assert holding_state <= {each.uid for each in now.operators}


def rows_with(shop, query, last):
    """All of them, once the last order has come through."""

    def read():
        rows = shop.rows(query)
        assert last in rows
        return rows

    return eventually(read)


def test_a_plain_apply_finishes_the_one_that_was_cut_short(shop, first_apply):
    assert [(each["action"], each["object"]) for each in first_apply["changes"]] == [("create", "lake.shop.refunds")]
    assert {job["name"]: job["verdict"] for job in first_apply["jobs"]} == {
        "first_orders": "unchanged",
        "points": "unchanged",
    }
    assert shop.rows("SELECT currency, rate, note FROM lake.shop.rates") == [("EUR", 2, None)]
    shop.assert_nothing_to_do()


def test_a_job_that_the_cluster_forgot_resumes_from_its_checkpoint(shop, frozen_jobs):
    # With no state, it would take another of ann's orders for her first.
    assert rows_with(shop, "SELECT * FROM lake.shop.first_orders", ("cat", 5)) == [("ann", 1), ("bob", 2), ("cat", 5)]
    frozen = frozen_jobs["first_orders"]
    [checkpoint] = shop.home.glob(f"savepoints/checkpoints/{frozen['flink_id']}/chk-*")
    assert_goes_on(shop, frozen, f"file:{checkpoint}")


def test_a_stopped_job_starts_from_its_savepoint(shop, frozen_jobs):
    assert shop.job("points")["state"] == "STOPPED"
    shop.run("job", "start", "points")
    # The first two orders were counted before the edit that multiplies by ten. A replay would give 80 and 20.
    points = rows_with(shop, "SELECT * FROM lake.shop.points", ("cat", 50, 1))
    assert points == [("ann", 71, 3), ("bob", 2, 1), ("cat", 50, 1)]
    assert_goes_on(shop, frozen_jobs["points"], frozen_jobs["points"]["stopped_at"])


def test_a_removed_job_that_is_added_again_goes_on_from_its_savepoint(shop, frozen_jobs):
    shop.write({"archive.sql": (FROZEN / "removed/archive.sql").read_text()}).apply()
    assert rows_with(shop, "SELECT id FROM lake.shop.archive", (5,)) == [(1,), (2,), (3,), (4,), (5,)]
    assert_goes_on(shop, frozen_jobs["archive"], frozen_jobs["archive"]["stopped_at"])


def test_a_table_comes_back_from_the_trash_with_its_rows(shop):
    shop.run("restore", "coupons", "--yes")
    # The project must declare it too, or the next apply would drop it again.
    shop.write({"coupons.sql": "CREATE TABLE lake.shop.coupons (code STRING, percent_off INT)"})
    assert shop.rows("SELECT * FROM lake.shop.coupons") == [("autumn", 20), ("spring", 10)]
