"""What can go wrong on Kubernetes alone: bad settings, and others who change a job's resource."""

import json
import os
import signal
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import pytest
import yaml
from kubernetes_cluster import kubernetes_cluster
from runners.places import OnKubernetes, on_kubernetes, rules_in_the_manual
from runners.shop import Shop, broker
from support import BLACKHOLE, DATAGEN, Folder, eventually, verdicts

from onceql.model.versions import VERSIONS

OWN = "[env.prod.kubernetes.jobs.totals]"
DYING_AT_THE_SECRET = """
import os, signal
from onceql.cli.entry import main
from onceql.runners.kubernetes.api import Namespace

Namespace.create_secret = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """An API server with no operator."""
    home = tmp_path_factory.mktemp("bare")
    with kubernetes_cluster(home / "kubernetes", operator=False) as cluster:
        yield OnKubernetes(home, cluster)


@pytest.fixture
def prod(bare, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", bare.variables["KUBECONFIG"])
    sql = f"CREATE TABLE a (i INT) {DATAGEN}; CREATE TABLE b (i INT) {BLACKHOLE}; INSERT INTO b TABLE a;"
    settings = '[env.prod]\nsavepoints = "file:/s"\nkubernetes.namespace = "streaming"'
    return Folder(tmp_path / "project", "--env", "prod").write({"copy.sql": sql, "onceql.toml": settings})


@pytest.fixture
def kubeconfig(bare):
    return yaml.safe_load(Path(bare.variables["KUBECONFIG"]).read_text())


def assert_logged_in(prod):
    """And so it gets as far as to miss the CRD."""
    assert "install the Flink Kubernetes Operator" in prod.refusal("apply", "--yes")["fix"]


def test_a_missing_crd_and_denied_verbs_each_get_one_message(prod, bare, monkeypatch):
    assert_logged_in(prod)
    monkeypatch.setenv("KUBECONFIG", str(bare.cluster.kubeconfig_for(bare.namespace, rules_in_the_manual()[1:])))
    refusal = prod.refusal("apply", "--yes")
    assert "flinkdeployments" in refusal["message"]
    assert "Role" in refusal["fix"]


def test_a_kubeconfig_is_needed_and_none_of_several_contexts_is_guessed(prod, kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(file := tmp_path / "kubeconfig"))
    assert "set KUBECONFIG" in prod.refusal("apply", "--yes")["fix"]
    kubeconfig["contexts"].append(kubeconfig["contexts"][0] | {"name": "staging"})
    file.write_text(yaml.safe_dump(kubeconfig))
    assert prod.refusal("apply", "--yes")["fix"] == "set `context` to one of test, staging."
    kubeconfig["contexts"].pop()
    kubeconfig["users"][0]["user"]["token"] = "expired"
    file.write_text(yaml.safe_dump(kubeconfig))
    assert "doesn't take the login" in prod.refusal("apply", "--yes")["message"]


def test_a_plugin_of_the_kubeconfig_logs_in(prod, kubeconfig, tmp_path, monkeypatch):
    version, [user] = "client.authentication.k8s.io/v1", kubeconfig["users"]
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": user["user"]})
    user["user"] = {"exec": {"apiVersion": version, "command": "echo", "args": [answer]}}
    (file := tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(file))
    assert_logged_in(prod)


def test_a_pod_logs_in_as_its_service_account(prod, kubeconfig, tmp_path, monkeypatch):
    [cluster], [user] = kubeconfig["clusters"], kubeconfig["users"]
    (token := tmp_path / "token").write_text(user["user"]["token"])
    (authority := tmp_path / "ca.crt").write_bytes(b64decode(cluster["cluster"]["certificate-authority-data"]))
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_CERT_FILENAME", str(authority))
    monkeypatch.setattr("onceql.runners.kubernetes.api._USUAL_FILE", tmp_path / "absent")
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster["cluster"]["server"].rpartition(":")[2])
    assert_logged_in(prod)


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

    def test_an_apply_that_is_killed_before_the_job_has_its_secret_is_finished_by_the_next(self, shop):
        shop.reorder_aggregates()
        command = [sys.executable, "-c", DYING_AT_THE_SECRET, "-C", shop.root, *shop.options, "apply", "--yes"]
        assert subprocess.run(command, env=os.environ | shop.variables).returncode == -signal.SIGKILL
        assert shop.job("totals")["state"] == "INTERRUPTED"
        shop.apply()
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

    @pytest.mark.every_flink(but=VERSIONS[1:])  # this operator's autoscaler can't read the REST API of 1.20
    def test_a_parallelism_that_the_autoscaler_chose_is_no_drift(self, shop):
        eager = '"vertex.min-parallelism" = 2, "stabilization.interval" = "5 s", "metrics.window" = "20 s"'
        self.add_settings(
            shop,
            f'{OWN}\nautoscaler = {{ {eager}, "target.utilization" = 0.001, "target.utilization.boundary" = 0, "vertex.max-parallelism" = 2 }}',
        )
        shop.apply()

        def is_scaled():
            assert "(2/2)" in shop.place.readable()

        with shop.ordering(at_a_time=2000):  # it leaves tasks alone that are never busy
            eventually(is_scaled, seconds=300, pause=3)
        shop.assert_exact()
        shop.assert_nothing_to_do()
