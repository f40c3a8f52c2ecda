"""What can go wrong on YARN alone."""

import pytest
from runners.places import on_yarn
from runners.shop import Shop, broker
from support import eventually

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    home = tmp_path_factory.mktemp("troubles")
    with broker(home) as kafka, on_yarn(home) as place:
        shop = Shop(home, "shop", kafka, place)
        shop.apply()
        shop.assert_exact()
        yield shop


@pytest.fixture
def shop(deployed):
    yield deployed
    deployed.move_to(deployed.place)


def test_an_unknown_queue_a_full_one_and_too_much_memory_are_refused_before_the_job_is_stopped(shop):
    before = shop.job("totals")["id"]
    shop.edit("onceql.toml", 'queue = "streaming"', 'queue = "streming"\nstart_seconds = 10')
    assert shop.refusal("apply", "--yes")["fix"] == "did you mean `streaming`?"
    shop.edit("onceql.toml", "streming", "tiny")
    assert "the queue tiny has no room" in shop.refusal("apply", "--yes")["message"]
    shop.edit("onceql.toml", '"1536m"', '"900g"')
    assert "has at most 8192m" in shop.refusal("apply", "--yes")["message"]
    assert (shop.job("totals")["id"], shop.place.running()) == (before, ["totals"])


def test_a_ticket_cache_will_do_for_this_machine(shop, tmp_path):
    hadoop = shop.place.hadoop
    shop.edit("onceql.toml", f'principal = "{hadoop.principal}", keytab = "{hadoop.keytab}", ', "")
    shop.variables["KRB5CCNAME"] = f"FILE:{shop.place.realm.ticket_cache(hadoop.principal)}"
    assert shop.rows("SELECT SUM(orders) FROM lake.shop.totals") == [(shop.sent,)]


def test_doctor_explains_a_queue_that_is_full(shop):
    """Each of its two TaskManagers asks for half of the only node, of which its JobManager has some."""
    shop.edit(
        "onceql.toml",
        'queue = "streaming"',
        'queue = "streaming"\njobs.totals.task_manager = { memory = "8g", slots = 1 }',
    )
    shop.edit("totals.sql", "EXECUTE", "SET 'parallelism.default' = '2'; EXECUTE")
    shop.killed_on("Job totals waits", "apply", "--yes")

    def explains():
        assert "the queue streaming is full" in shop.diagnosis()

    eventually(explains)
