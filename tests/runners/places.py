"""Where the shop runs: each place has its lines of onceql.toml, and what an admin could see and do there."""

import json
import os
import subprocess
import zipfile
from contextlib import contextmanager
from os import pathsep

import yaml
from hadoop_cluster import hadoop_cluster, realm
from kubernetes.client import CoreV1Api, CustomObjectsApi
from kubernetes_cluster import kubernetes_cluster
from stock_cluster import StockCluster, ZooKeeper
from support import REPOSITORY, flinks_own_client, running

from onceql.flink.compiler import compile_jar
from onceql.flink.distribution import add_opens
from onceql.flink.versions import flink_version
from onceql.jars.cache import JarCache
from onceql.runners.session.cluster import SessionCluster

_SIZES = 'job_manager = { cpu = 0.5, memory = "1g" }\ntask_manager = { cpu = 0.5, memory = "1536m", slots = 2 }'
_CONNECTORS = ["hadoop", "kafka", "paimon"]
_THEIR_SETTINGS = "SET 'pipeline.name' = 'theirs';\nSET 'execution.checkpointing.interval' = '3 s';\n"


class OnASessionCluster:
    variables = files = {}  # noqa: RUF012

    def __init__(self, home, cluster):
        self._home, self._cluster, self.savepoints = home, cluster, f"file:{home}/savepoints"
        self.settings = f'flink = "{cluster.url}"'

    def running(self):
        """The names of all jobs that hold anything."""
        return [job.name for job in SessionCluster.at(self._cluster.url).jobs() if job.active]

    def kill_jobmanager(self):
        self._cluster.kill_and_restart("jobmanager")

    def readable(self):
        return "".join(file.read_text(errors="replace") for file in self._cluster.folder.glob("*.log"))

    def start_theirs(self, definitions, inserts):
        jars = ";".join(jar.as_uri() for jar in JarCache.of_user().classpath(_CONNECTORS))
        script = f"{_THEIR_SETTINGS}SET 'pipeline.jars' = '{jars}';\n{inserts}"
        flinks_own_client(self._cluster.address, self._home, script, definitions)


class OnKubernetes:
    kind = ("flink.apache.org", "v1beta1", "streaming", "flinkdeployments")

    def __init__(self, home, cluster):
        self._home, self.cluster, self.savepoints, self.files = home, cluster, f"file:{home}/savepoints", {}
        self.namespace = cluster.namespace("streaming")
        self.variables = {"KUBECONFIG": str(cluster.kubeconfig_for(self.namespace, rules_in_the_manual()))}
        self.settings = f'[env.prod.kubernetes]\nnamespace = "streaming"\ncontext = "test"\n{_SIZES}\n'
        self.resources, self.core = CustomObjectsApi(cluster.api), CoreV1Api(cluster.api)

    def deployments(self):
        return self.resources.list_namespaced_custom_object(*self.kind)["items"]

    def ours(self):
        [resource] = (
            listed for listed in self.deployments() if "onceql/job-id" in listed["metadata"].get("labels", ())
        )
        return resource

    def patch(self, spec):
        name, merging = self.ours()["metadata"]["name"], "application/merge-patch+json"
        self.resources.patch_namespaced_custom_object(*self.kind, name, {"spec": spec}, _content_type=merging)

    def running(self):
        """Also any pod or Secret that no FlinkDeployment owns."""
        listed = [resource["metadata"] for resource in self.deployments() if not _is_suspended(resource)]
        names = tuple(metadata["name"] for metadata in listed)
        things = [*self.core.list_namespaced_pod(self.namespace).items, *self._secrets()]
        strays = [thing.metadata.name for thing in things if not thing.metadata.name.startswith(names)]
        return [metadata.get("annotations", {}).get("onceql/job", metadata["name"]) for metadata in listed] + strays

    def kill_jobmanager(self):
        self.cluster.kill_jobmanager(self.namespace, self.ours()["metadata"]["name"])

    def readable(self):
        """By anyone who may not read Secrets."""
        lists = (self.core.list_namespaced_config_map, self.core.list_namespaced_pod, self.core.list_namespaced_event)
        texts = [listing(self.namespace, _preload_content=False).data.decode() for listing in lists]
        return "".join([json.dumps(self.deployments()), *texts, *self.cluster.logs(self.namespace).values()])

    def start_theirs(self, definitions, inserts):
        jar = _their_jar(self._home, definitions, inserts)
        pod = {
            "containers": [{"name": "flink-main-container", "volumeMounts": [{"name": "jar", "mountPath": "/theirs"}]}],
            "volumes": [{"name": "jar", "hostPath": {"path": str(jar.parent)}}],
        }
        spec = {
            "image": "flink:1.20",
            "flinkVersion": "v1_19",
            "serviceAccount": "flink",
            "podTemplate": {"spec": pod},
            "jobManager": {"resource": {"cpu": 0.5, "memory": "1400m"}},
            "taskManager": {"resource": {"cpu": 0.5, "memory": "1536m"}},
            "job": {
                "jarURI": f"local:///theirs/{jar.name}",
                "entryClass": "RunSql",
                "parallelism": 1,
                "upgradeMode": "stateless",
            },
        }
        resource = {"apiVersion": "flink.apache.org/v1beta1", "kind": "FlinkDeployment", "spec": spec}
        self.resources.create_namespaced_custom_object(*self.kind, resource | {"metadata": {"name": "theirs"}})

    def _secrets(self):
        return self.core.list_namespaced_secret(self.namespace, label_selector="app.kubernetes.io/managed-by").items


class OnYarn:
    variables = files = {}  # noqa: RUF012

    def __init__(self, home, kerberos, hadoop):
        self.realm = kerberos
        self._home, self.hadoop, self.savepoints = home, hadoop, f"{hadoop.url}/onceql/savepoints"
        config = "\n".join(f'"{key}" = {json.dumps(value)}' for key, value in hadoop.flink_config.items())
        self.login = f"""
            hadoop_conf_dir = "{hadoop.conf_dir}"
            kerberos = {{ principal = "{hadoop.principal}", keytab = "{hadoop.keytab}", krb5_conf = "{hadoop.krb5_conf}" }}
        """
        self.settings = (
            f'{self.login}\n[env.prod.yarn]\nqueue = "streaming"\n{_SIZES}\n[env.prod.yarn.config]\n{config}\n'
        )

    def alive(self):
        return {id_: name for id_, name, state in self.hadoop.applications() if state in ("ACCEPTED", "RUNNING")}

    def running(self):
        """Also any application's files that have outlived it."""
        staged = {path.split("/")[4] for path in self.hadoop.files("/user") if "/.flink/" in path}
        return [*self.alive().values(), *staged - self.alive().keys()]

    def kill_jobmanager(self):
        [application] = self.alive()
        self.hadoop.kill_jobmanager(application)

    def readable(self):
        return "".join(self.hadoop.logs().values())

    def start_theirs(self, definitions, inserts):
        """With Flink's own command line."""
        hadoop, jars, jar = self.hadoop, JarCache.of_user(), _their_jar(self._home, definitions, inserts)
        settings = hadoop.flink_config | {
            "yarn.application.queue": "streaming",
            "jobmanager.memory.process.size": "1400m",
            "taskmanager.memory.process.size": "1536m",
            "env.java.opts.all": " ".join(add_opens()),
            "security.kerberos.login.keytab": str(hadoop.keytab),
            "security.kerberos.login.principal": hadoop.principal,
            "security.kerberos.krb5-conf.path": str(hadoop.krb5_conf),
        }
        flink_version().api.write_configuration(jar.parent, settings)
        classpath = [*jars.flink_jars(), *jars.classpath(["hadoop"]), hadoop.conf_dir]
        options = [
            *add_opens(),
            f"-Djava.security.krb5.conf={hadoop.krb5_conf}",
            "-cp",
            pathsep.join(map(str, classpath)),
        ]
        command = [
            "org.apache.flink.client.cli.CliFrontend",
            "run-application",
            "-t",
            "yarn-application",
            "-c",
            "RunSql",
        ]
        folders = {
            "FLINK_CONF_DIR": jar.parent,
            "FLINK_LIB_DIR": jars.flink_home() / "lib",
            "HADOOP_CONF_DIR": hadoop.conf_dir,
        }
        subprocess.run([hadoop.java_home / "bin/java", *options, *command, jar], env=os.environ | folders, check=True)


@contextmanager
def on_a_session_cluster(home):
    jars = JarCache.of_user()
    with (
        running(ZooKeeper(home / "zookeeper", jars)) as zookeeper,
        running(StockCluster(home / "flink", jars, zookeeper)) as cluster,
    ):
        yield OnASessionCluster(home, cluster)


@contextmanager
def on_kubernetes(home):
    with kubernetes_cluster(home / "kubernetes") as cluster:
        yield OnKubernetes(home, cluster)


@contextmanager
def on_yarn(home):
    with realm(home) as kerberos, hadoop_cluster(home, kerberos) as hadoop:
        yield OnYarn(home, kerberos, hadoop)


def rules_in_the_manual():
    """So that every test proves them to be enough."""
    return yaml.safe_load(in_the_manual("kind: Role\n"))["rules"]


def in_the_manual(text):
    """Return the block of YAML that has it."""
    blocks = (REPOSITORY / "docs/kubernetes.md").read_text().split("```")
    [found] = (block.removeprefix("yaml") for block in blocks if block.startswith("yaml") and text in block)
    return found


def _is_suspended(resource):
    return resource["spec"].get("job", {}).get("state") == "suspended"


def _their_jar(home, definitions, inserts):
    """A program that runs the statements with plain Flink, with its connectors inside."""
    (folder := home / "theirs").mkdir(exist_ok=True)
    jars = JarCache.of_user()
    compile_jar([REPOSITORY / "tests/runners/RunSql.java"], jar := folder / "theirs.jar", jars)
    with zipfile.ZipFile(jar, "a") as archive:
        archive.writestr("definitions.sql", definitions)
        archive.writestr("inserts.sql", inserts)
        for connector in jars.classpath(_CONNECTORS):
            archive.write(connector, f"lib/{connector.name}")
    return jar
