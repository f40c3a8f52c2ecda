"""One job goes from a session cluster to Kubernetes, to YARN and back, with rows flowing."""

import pytest
from runners.places import on_a_session_cluster, on_kubernetes, on_yarn
from runners.shop import Shop, broker
from support import verdicts

pytestmark = pytest.mark.long


def test_a_job_keeps_its_state_on_each_move(tmp_path):
    with (
        broker(tmp_path) as kafka,
        on_a_session_cluster(tmp_path) as session,
        on_kubernetes(tmp_path) as kubernetes,
        on_yarn(tmp_path) as yarn,
    ):
        yarn.savepoints = session.savepoints  # a folder that all three reach
        shop = Shop(tmp_path, "shop", kafka, session)
        shop.apply()
        shop.assert_exact()
        for old, new in ((session, kubernetes), (kubernetes, yarn), (yarn, session)):
            shop.move_to(new, yarn.login if old is yarn else "")
            with shop.ordering():
                assert verdicts(shop.apply()) == [("totals", "exact")]
            shop.assert_exact()
            assert (old.running(), new.running()) == ([], ["totals"])
        shop.assert_nothing_to_do()
