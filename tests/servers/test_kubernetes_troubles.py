"""What can go wrong on Kubernetes alone: bad settings, and others who change a job's resource."""

import pytest
from kubernetes_cluster import kubernetes_cluster
from runners.places import OnKubernetes, on_kubernetes, rules_in_the_manual
from runners.shop import Shop, broker
from support import BLACKHOLE, DATAGEN, eventually, verdicts

OWN = "[env.prod.kubernetes.jobs.totals]"


def test_a_missing_crd_and_denied_verbs_each_get_one_message(project, tmp_path, monkeypatch):
    with kubernetes_cluster(tmp_path / "kubernetes", operator=False) as cluster:
        place = OnKubernetes(tmp_path, cluster)
        sql = f"CREATE TABLE a (i INT) {DATAGEN}; CREATE TABLE b (i INT) {BLACKHOLE}; INSERT INTO b TABLE a;"
        project.write({"copy.sql": sql, "onceql.toml": f'[env.prod]\nsavepoints = "file:/s"\n{place.settings}'})

        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
        assert "set KUBECONFIG" in project.refusal("--env", "prod", "apply", "--yes")["fix"]
        monkeypatch.setenv("KUBECONFIG", place.variables["KUBECONFIG"])
        assert "install the Flink Kubernetes Operator" in project.refusal("--env", "prod", "apply", "--yes")["fix"]
        monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig_for(place.namespace, rules_in_the_manual()[1:])))
        refusal = project.refusal("--env", "prod", "apply", "--yes")
        assert "flinkdeployments" in refusal["message"]
        assert "Role" in refusal["fix"]


@pytest.mark.long
class TestWithAJob:
    @pytest.fixture(scope="class")
    @classmethod
    def deployed(cls, tmp_path_factory):
        home = tmp_path_factory.mktemp("troubles")
        with broker(home) as kafka, on_kubernetes(home) as place:
            shop = Shop(home, "shop", kafka, place)
            shop.apply()
            shop.assert_exact()
            yield shop

    @pytest.fixture
    def shop(self, deployed):
        yield deployed
        deployed.move_to(deployed.place)

    @staticmethod
    def add_settings(shop, lines):
        shop.write({"onceql.toml": f"{(shop.root / 'onceql.toml').read_text()}\n{lines}\n"})

    @staticmethod
    def await_restart(shop, change):
        """By the operator, for that change of the resource."""
        before = shop.place.ours()["status"]["jobStatus"]["startTime"]
        shop.place.patch(change)

        def has_restarted():
            status = shop.place.ours()["status"]["jobStatus"]
            assert status.get("startTime") != before
            assert status["state"] == "RUNNING"

        eventually(has_restarted, pause=1)

    def test_a_wrong_image_and_a_denied_verb_are_refused_before_the_job_is_stopped(self, shop):
        before = shop.job("totals")["id"]
        self.add_settings(shop, f'{OWN}\nimage = "flink:no-such"')
        refusal = shop.refusal("apply", "--yes")
        assert "the image flink:no-such can't be pulled" in refusal["message"]
        assert "correct `image`" in refusal["fix"]

        rules = [rule for rule in rules_in_the_manual() if rule["resources"] != ["secrets"]]
        shop.variables["KUBECONFIG"] = str(shop.place.cluster.kubeconfig_for(shop.place.namespace, rules))
        assert "may not create secrets" in shop.refusal("apply", "--yes")["message"]
        assert (shop.job("totals")["id"], shop.place.running()) == (before, ["totals"])

    def test_a_job_that_cannot_be_scheduled_is_put_back_on_the_cluster_that_it_had(self, shop):
        shop.edit("onceql.toml", 'context = "test"', 'context = "test"\nstart_seconds = 75')
        self.add_settings(shop, f"{OWN}\njob_manager = {{ cpu = 1000 }}")
        assert verdicts(shop.json("plan")) == [("totals", "exact")]
        message = shop.refusal("apply", "--yes")["message"]
        assert "can't be scheduled: 0/1 nodes are available: 1 Insufficient cpu" in message
        assert "The old one is running again" in message
        shop.assert_exact()

    def test_a_restart_with_no_state_is_drift_and_still_goes_on_from_the_newest(self, shop):
        with shop.ordering():
            self.await_restart(shop, {"restartNonce": 1, "job": {"upgradeMode": "stateless"}})
        shop.assert_exact()
        assert verdicts(shop.json("plan")) == [("totals", "exact", "drift")]
        assert "job.upgradeMode, restartNonce" in shop.refusal("apply", "--yes")["message"]
        shop.apply("--allow", "drift")
        shop.assert_nothing_to_do()
        shop.assert_exact()

    def test_another_plan_is_not_started(self, shop):
        digest, *files = shop.place.ours()["spec"]["job"]["args"]
        shop.place.patch({"job": {"args": [digest[::-1], *files]}})

        def is_refused():
            assert "its plan is not the one on record" in (shop.job("totals")["cause"] or "")

        eventually(is_refused)
        shop.apply("--allow", "drift")
        shop.assert_exact()

    def test_doctor_explains_an_image_that_cannot_be_pulled(self, shop):
        shop.place.patch({"image": "flink:no-such"})

        def explains():
            assert "the image flink:no-such can't be pulled" in shop.diagnosis()

        eventually(explains)
        shop.apply("--allow", "drift")
        shop.assert_exact()

    def test_a_deleted_resource_comes_back_only_with_consent(self, shop):
        place = shop.place
        place.resources.delete_namespaced_custom_object(*place.kind, place.ours()["metadata"]["name"])

        def is_gone():
            assert place.running() == []

        eventually(is_gone)
        assert verdicts(shop.json("plan")) == [("totals", "unchanged", "drift")]
        shop.apply("--allow", "drift")
        shop.assert_exact()

    def test_a_parallelism_that_the_autoscaler_chose_is_no_drift(self, shop):
        eager = '"vertex.min-parallelism" = 2, "stabilization.interval" = "5 s", "metrics.window" = "20 s"'
        self.add_settings(
            shop,
            f'{OWN}\nautoscaler = {{ {eager}, "target.utilization" = 0.001, "target.utilization.boundary" = 0, "vertex.max-parallelism" = 2 }}',
        )
        shop.apply()

        def is_scaled():
            assert "(2/2)" in shop.place.readable()

        with shop.ordering():
            eventually(is_scaled, seconds=300, pause=3)
        shop.assert_exact()
        shop.assert_nothing_to_do()
