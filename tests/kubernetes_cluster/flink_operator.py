"""Flink's Kubernetes operator, and the kinds of resource that it defines."""

import os
import tomllib
import zipfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from kubernetes_cluster.programs import java, running, wait_for
from onceql.flink.distribution import add_opens
from onceql.jars.bundles import Jar
from onceql.jars.cache import JarCache
from onceql.sandbox.servers.ports import HOST

_KINDS = ("flinkdeployments", "flinksessionjobs")
_SETTINGS = {
    "kubernetes.operator.health.probe.enabled": "false",  # it would listen on every address
    "kubernetes.operator.reconcile.interval": "10 s",
    "kubernetes.operator.observer.progress-check.interval": "1 s",
    "kubernetes.operator.observer.rest-ready.delay": "1 s",
    "kubernetes.operator.rate-limiter.limit": 1000,  # else five passes in 15 s
    # As in the Helm chart.
    "taskmanager.numberOfTaskSlots": 1,
    "parallelism.default": 1,
}


def operator_jars():
    pinned = tomllib.loads(Path(__file__).with_name("operator.lock").read_text())["jars"]
    return JarCache.of_user().fetch([Jar(*entry) for entry in pinned])


def definition_of(kind):
    [jar] = (jar for jar in operator_jars() if jar.name.startswith("flink-kubernetes-operator-api"))
    with zipfile.ZipFile(jar) as archive:
        return yaml.load(archive.read(f"META-INF/fabric8/{kind}.flink.apache.org-v1.yml"), yaml.CSafeLoader)


def install_definitions(admin):
    for kind in _KINDS:
        admin.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition_of(kind))
    wait_for(lambda: all(admin.answers(f"/apis/flink.apache.org/v1beta1/{kind}") for kind in _KINDS), "the CRDs")


@contextmanager
def flink_operator(folder, admin, network):
    """It watches every namespace."""
    (folder / "conf").mkdir(parents=True)
    settings = _SETTINGS | {"rest.port": network.rest_port}
    (folder / "conf/flink-conf.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    command = [
        *java(folder, network.hosts),
        "-Xmx512m",
        *add_opens(),
        f"-Djava.class.path={os.pathsep.join(map(str, operator_jars()))}",
        "org.apache.flink.kubernetes.operator.FlinkOperator",
    ]
    environment = {
        "KUBECONFIG": str(admin.kubeconfig),
        "FLINK_CONF_DIR": str(folder / "conf"),
        "KUBERNETES_SERVICE_HOST": HOST,  # without it, it looks for every cluster at `localhost`
        "OPERATOR_NAME": "flink-kubernetes-operator",
        "OPERATOR_NAMESPACE": "default",
    }
    with running("operator", command, folder, environment) as wait_until:
        wait_until(lambda: "'flinkdeploymentcontroller' controller started" in (folder / "operator.log").read_text())
        yield
