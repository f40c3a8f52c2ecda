"""`job manifest`, and the settings behind it. No cluster is asked."""

import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from kubernetes_cluster.flink_operator import definition_of
from support import BLACKHOLE, DATAGEN, Folder

from onceql.model.profiles import Profile
from onceql.runners.application.orders import Orders
from onceql.runners.application.platform import JobOrder
from onceql.runners.kubernetes.manifest import edits_between, flink_deployment, secrets_of

SETTINGS = """
    [env.prod]
    savepoints = "s3://state/shop"
    vars = { TAG = "1.20-java17" }
    [env.prod.kubernetes]
    namespace = "streaming"
    image = "flink:${TAG}"
    pod_template = "pod.yaml"
    task_manager = { cpu = 0.5, memory = "2Gi" }
    config = { s3.endpoint = "https://minio.example" }
    [env.prod.kubernetes.jobs."big_*"]
    task_manager = { memory = "16g", slots = 4 }
    autoscaler = { target.utilization = 0.7 }
"""
POD = """
    apiVersion: v1
    kind: Pod
    metadata: { labels: { since: 2026-01-01 } }
    spec:
      containers:
        - name: flink-main-container
          envFrom: [{ secretRef: { name: s3-login } }]
          volumeMounts: [{ name: scratch, mountPath: /scratch }]
      volumes: [{ name: scratch, emptyDir: {} }]
"""
ORDERS = Orders("shop/prod", "s3://state/shop", "1.20")


@pytest.fixture
def prod(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    files = {
        "onceql.toml": SETTINGS,
        "pod.yaml": POD,
        "tables.sql": f"CREATE TABLE a (i INT) {DATAGEN}; CREATE TABLE b (i INT) {BLACKHOLE};",
        "small.sql": "INSERT INTO b TABLE a",
        "big_sums.sql": "SET 'parallelism.default' = '8'; INSERT INTO b TABLE a",
    }
    return Folder(tmp_path, "--env", "prod").write(files)


def test_a_job_gets_the_environments_settings_under_its_own(prod):
    small, big = (prod.json("job", "manifest", name)["spec"] for name in ("small", "big_sums"))
    assert small["image"] == big["image"] == "flink:1.20-java17"
    assert small["taskManager"]["resource"] == {"cpu": 0.5, "memory": "2048m"}
    assert big["taskManager"]["resource"] == {"cpu": 0.5, "memory": "16384m"}
    assert (small["job"]["parallelism"], big["job"]["parallelism"]) == (1, 8)
    scaling = {"job.autoscaler.enabled": "true", "job.autoscaler.target.utilization": "0.7"}
    assert big["flinkConfiguration"].items() >= {**scaling, "taskmanager.numberOfTaskSlots": "4"}.items()
    assert scaling.keys().isdisjoint(small["flinkConfiguration"])


def test_it_is_highly_available_unless_that_is_turned_off_and_never_stateless(prod):
    def modes():
        spec = prod.json("job", "manifest", "small")["spec"]
        return spec["flinkConfiguration"]["high-availability.type"], spec["job"]["upgradeMode"]

    assert modes() == ("kubernetes", "last-state")
    prod.edit("onceql.toml", "namespace =", "high_availability = false\nnamespace =")
    assert modes() == ("none", "savepoint")


def test_the_record_is_mounted_beside_the_pod_templates_own_volumes_and_only_in_the_jobmanager(prod):
    printed = yaml.safe_load(prod.run("job", "manifest", "small").stdout)
    assert printed == prod.json("job", "manifest", "small")
    for process, names in {"jobManager": ["scratch", "onceql"], "taskManager": ["scratch"]}.items():
        pod = printed["spec"][process]["podTemplate"]["spec"]
        assert [volume["name"] for volume in pod["volumes"]] == names
        assert [mount["name"] for mount in pod["containers"][0]["volumeMounts"]] == names


def crds():
    """That of the operator that the tests run, and any whose file ONCEQL_OPERATOR_CRD names."""
    named = filter(None, [os.environ.get("ONCEQL_OPERATOR_CRD")])
    return [
        ("1.19", definition_of("flinkdeployments")),
        *(("1.20", yaml.safe_load(Path(file).read_text())) for file in named),
    ]


def without_other_fields(schema):
    """As the API server reads a schema when it is strict."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: without_other_fields(value) for key, value in schema.items()}
    is_closed = schema.get("type") == "object" and not schema.get("x-kubernetes-preserve-unknown-fields")
    return {"additionalProperties": False, **inner} if is_closed else inner


def test_the_resources_fit_the_operators_crd(prod):
    for version, crd in crds():
        [served] = crd["spec"]["versions"]
        schema = without_other_fields(served["schema"]["openAPIV3Schema"]["properties"]["spec"])
        prod.write({"onceql.toml": f'flink_version = "{version}"\n{SETTINGS}'})
        specs = [prod.json("job", "manifest", name)["spec"] for name in ("small", "big_sums")]
        short_jobs = Orders("shop/prod", "s3://state", version).for_short_jobs("short", Profile(), "holder")
        for spec in (*specs, flink_deployment(short_jobs, "streaming")["spec"]):
            jsonschema.validate(spec, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(specs[0] | {"imagge": "flink"}, schema)


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("onceql.toml", '"2Gi"', '"2"', "is no amount of memory"),
        ("onceql.toml", "s3.endpoint", "s3.secret-key", "holds a secret"),
        ("onceql.toml", "https://minio", "https://ann:${TAG}@minio", "holds a secret"),
        ("onceql.toml", "s3.endpoint", "execution.savepoint.path", "onceql sets execution.savepoint.path itself"),
        ("onceql.toml", "savepoints =", 'flink = "http://127.0.0.1:1"\nsavepoints =', "both `flink` and `kubernetes`"),
        ("onceql.toml", "slots", "slot", "did you mean `slots`"),
        ("onceql.toml", "pod.yaml", "pods.yaml", "There is no file pods.yaml"),
        (
            "pod.yaml",
            "envFrom: [{ secretRef: { name: s3-login } }]",
            "env: [{ name: DB_PASSWORD, value: x }]",
            "holds a secret",
        ),
        (
            "pod.yaml",
            "envFrom: [{ secretRef: { name: s3-login } }]",
            "env: [{ name: PASSWORD, value: 1 }]",
            "holds a secret",
        ),
        (
            "pod.yaml",
            "[{ name: scratch, emptyDir: {} }]",
            "{ name: scratch }",
            "`spec.volumes`: Input should be a valid list",
        ),
        (
            "onceql.toml",
            "s3.endpoint =",
            'env.java.opts.all = "-Dlogin=${DB_PASSWORD}", s3.endpoint =',
            "holds a secret",
        ),
        ("onceql.toml", "s3.endpoint", "high-availability.type", "use `high_availability`"),
        ("onceql.toml", "s3.endpoint =", "security.ssl.rest.enabled = true, s3.endpoint =", "by TLS"),
        ("pod.yaml", "  volumes", "\tvolumes", "This is not YAML"),
    ],
)
def test_a_fault_in_the_settings_is_named(prod, file, old, new, said):
    prod.edit(file, old, new)
    refusal = prod.refusal("job", "manifest", "small")
    assert said in f"{refusal['message']} {refusal['fix']}"


def test_only_a_streaming_job_on_kubernetes_has_a_manifest(prod):
    assert prod.refusal("job", "manifest", "smal")["fix"] == "did you mean `small`?"
    prod.write({"onceql.toml": '[env.prod]\nflink = "http://127.0.0.1:1"'})
    assert "doesn't run on Kubernetes" in prod.refusal("job", "manifest", "small")["message"]


@given(st.sets(st.text(min_size=1, max_size=80), min_size=1, max_size=5))
@example({"a_b", "a-b", "A.B", "a/b"})
@example({"订单", "用户", "1st", "_", "x" * 70 + "1", "x" * 70 + "2"})
def test_job_names_become_valid_resource_names_that_differ(jobs):
    names = {orders.name_of(job) for job in jobs for orders in (ORDERS, Orders("shop/test", "", "1.20"))}
    assert len(names) == 2 * len(jobs)
    assert all(re.fullmatch(r"[a-z][-a-z0-9]{0,43}[a-z0-9]", name) for name in names)


def test_a_long_record_is_spread_over_secrets_that_the_api_server_takes(tmp_path):
    (jar := tmp_path / "main.jar").write_bytes(b"x" * 100_000)
    job = JobOrder("f" * 32, 1, None, os.urandom(2_000_000), "digest", jar)
    resource = flink_deployment(ORDERS.for_job("long", Profile(), job), "streaming")
    resource["metadata"]["uid"] = "uid"
    secrets = list(secrets_of(job, resource))
    [volume] = resource["spec"]["jobManager"]["podTemplate"]["spec"]["volumes"]
    assert [part["secret"]["name"] for part in volume["projected"]["sources"]] == [
        it["metadata"]["name"] for it in secrets
    ]
    assert all(sum(map(len, secret["data"].values())) * 3 / 4 < 2**20 for secret in secrets)
    parts = [name for secret in secrets for name in secret["data"] if name.startswith("record")]
    assert [Path(argument).name for argument in resource["spec"]["job"]["args"][1:]] == parts


def test_only_the_autoscalers_choice_is_no_edit():
    sent = {"image": "a", "flinkConfiguration": {"x": "1"}, "job": {"args": ["1"]}}
    scaled = sent | {"flinkConfiguration": {"x": "1", "pipeline.jobvertex-parallelism-overrides": "f:2"}}
    assert edits_between(sent, scaled) == ()
    assert edits_between(sent, {"image": "b", "job": {"args": ["1", "2"]}}) == (
        "flinkConfiguration.x",
        "image",
        "job.args.1",
    )
