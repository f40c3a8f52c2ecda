"""Each version of Flink takes a recorded graph in its own way, and only YARN runs them all here."""

import pytest
from runners.places import on_yarn
from runners.shop import Shop, broker


@pytest.mark.every_flink(but=["1.20"])
def test_a_job_is_deployed_and_outlives_its_jobmanager(tmp_path):
    with broker(tmp_path) as kafka, on_yarn(tmp_path) as place:
        shop = Shop(tmp_path, "shop", kafka, place)
        shop.apply()
        shop.assert_exact()
        place.kill_jobmanager()
        shop.assert_exact()
