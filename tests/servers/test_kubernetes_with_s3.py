"""A job with a Python function on Kubernetes, whose pods share nothing but a bucket, set up as the manual says."""

import pytest
from python_environment import interpreter
from runners.places import in_the_manual, on_kubernetes
from runners.shop import Shop, broker
from storage import Minio

pytestmark = pytest.mark.long

FUNCTION = """
    from pyflink.table.udf import udf

    same = udf(lambda number: number, result_type="INT")
"""


def test_a_deploy_a_missing_bucket_and_an_upgrade(server, tmp_path):
    (minio := server(Minio, tmp_path / "minio")).start()
    with broker(tmp_path) as kafka, on_kubernetes(tmp_path) as place:
        login = {"AWS_ACCESS_KEY_ID": Minio.user, "AWS_SECRET_ACCESS_KEY": Minio.password}
        place.core.create_namespaced_secret(place.namespace, {"metadata": {"name": "s3-login"}, "stringData": login})
        place.savepoints, place.files = "s3://lake/state", {"pod.yaml": in_the_manual("ENABLE_BUILT_IN_PLUGINS")}
        place.settings += f"""
            pod_template = "pod.yaml"
            [env.prod.kubernetes.config]
            s3 = {{ endpoint = "http://{minio.address}", path.style.access = true }}
            python.executable = "{interpreter()}"
        """
        shop = Shop(tmp_path, "shop", kafka, place).write({"numbers_.py": FUNCTION})
        shop.edit("totals.sql", "SELECT id FROM", "SELECT same(id) FROM")
        shop.edit(
            "totals.sql", "EXECUTE", "CREATE TEMPORARY FUNCTION same AS 'numbers_.same' LANGUAGE PYTHON;\nEXECUTE"
        )
        shop.apply()
        shop.assert_exact()
        first = shop.job("totals")["id"]

        shop.reorder_aggregates()
        shop.edit("onceql.toml", "s3://lake", "s3://absent")
        assert "There is no bucket `absent`" in shop.refusal("apply", "--yes")["message"]
        shop.edit("onceql.toml", "s3://absent", "s3://lake")
        assert shop.job("totals")["id"] == first
        with shop.ordering():
            shop.apply()
        shop.assert_exact()
        assert list(minio.bucket.glob(f"state/{first}/savepoint-*/_metadata"))
        assert Minio.password not in place.readable()
