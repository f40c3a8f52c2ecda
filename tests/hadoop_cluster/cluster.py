"""A NameNode, a DataNode, a ResourceManager and a NodeManager in one JVM."""

import json
import os
import secrets
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from importlib.resources import files
from pathlib import Path

import httpx
import psutil

from hadoop_cluster import settings
from hadoop_cluster.jars import client_classpath, daemon_classpath
from hadoop_cluster.processes import serving
from onceql.catalogs.site_files import write_site_file
from onceql.flink.distribution import add_opens, given_options
from onceql.flink.java_choice import java_for_kerberos
from onceql.sandbox.servers.files import write_text
from onceql.sandbox.servers.java import QUICK_COMPILER, loopback_names
from onceql.sandbox.servers.ports import HOST, choose_ports, is_free

USER = "ann"


@dataclass(frozen=True)
class HadoopCluster:
    folder: Path
    conf_dir: Path
    url: str
    principal: str
    keytab: Path
    krb5_conf: Path
    java_home: Path
    flink_config: dict
    pid: int
    reports: str

    def save(self, file):
        write_text(file, json.dumps(asdict(self), indent=2, default=str))

    @classmethod
    def saved_in(cls, file):
        """Return one that another process runs."""
        saved = json.loads(Path(file).read_text())
        return cls(**{field.name: field.type(saved[field.name]) for field in fields(cls)})

    def applications(self):
        """Return the id, name and state of each, oldest first."""
        return self._report("applications")

    def files(self, folder="/"):
        """Return the owner of each file and folder under this one on HDFS, by its path."""
        return dict(self._report(f"files?{folder}"))

    def kill_jobmanager(self, application_id):
        [jvm] = (each for each in psutil.Process(self.pid).children(recursive=True) if _is_master(each, application_id))
        jvm.kill()

    def logs(self):
        return {
            container.name: "".join(file.read_text(errors="replace") for file in sorted(container.iterdir()))
            for container in sorted(self.folder.glob("containers/*/container_*"))
        }

    def _report(self, path):
        answer = httpx.get(f"{self.reports}/{path}", trust_env=False, verify=False, timeout=60).raise_for_status()
        return [tuple(line.split("\t")) for line in answer.text.splitlines()]


def _is_master(process, application_id):
    with suppress(psutil.Error):
        is_entry_point = any(word.startswith("org.apache.flink.yarn.entrypoint.") for word in process.cmdline())
        return is_entry_point and application_id in Path(process.cwd()).parts
    return False


@contextmanager
def hadoop_cluster(folder, realm, yarn=True):
    home, java_home = Path(folder).absolute() / "hadoop", java_for_kerberos()
    ports = choose_ports(settings.PORTS, {})
    _configure(home, realm, ports)
    command = [
        java_home / "bin/java",
        *(QUICK_COMPILER, "-XX:+UseSerialGC", "-Xmx768m", "-XX:MetaspaceSize=128m"),
        *add_opens(),
        *given_options("ONCEQL_SERVER_OPTIONS"),
        loopback_names(home),
        f"-Djava.security.krb5.conf={realm.krb5_conf}",
        "-Dsun.security.krb5.rcache=none",  # it takes two logins in one millisecond for a replay
        "-Djava.net.preferIPv4Stack=true",
        f"-Djava.io.tmpdir={home}/tmp",
        "-Donceql.process=daemons",
        f"-Djava.class.path={os.pathsep.join(map(str, [home / 'daemons', *daemon_classpath()]))}",
        *("Daemons", str(ports["reports"]), USER, str(yarn)),
    ]
    variables = {"PATH": os.defpath, "JAVA_HOME": str(java_home), "HADOOP_CONF_DIR": str(home / "conf")}
    with serving(command, home, lambda: not is_free(ports["reports"]), variables) as process:
        yield HadoopCluster(
            folder=home,
            conf_dir=home / "conf",
            url=f"hdfs://{HOST}:{ports['namenode']}",
            principal=f"{USER}@{realm.name}",
            keytab=realm.keytab(USER),
            krb5_conf=realm.krb5_conf,
            java_home=java_home,
            flink_config=dict(settings.FLINK_CONFIG),
            pid=process.pid,
            reports=f"http://{HOST}:{ports['reports']}",
        )


def _configure(home, realm, ports):
    (home / "tmp").mkdir(parents=True)
    clients = settings.for_clients(ports, [home / "conf", *client_classpath()])
    daemons = settings.for_daemons(clients, home, realm.keytab(settings.DAEMON, settings.WEB), realm.krb5_conf)
    for site in clients:
        write_site_file(home / f"conf/{site}-site.xml", clients[site])
        write_site_file(home / f"daemons/{site}-site.xml", daemons[site])
    write_site_file(home / "daemons/capacity-scheduler.xml", settings.queues())
    write_text(home / "daemons/log4j2.properties", (files("onceql.sandbox.servers") / "log4j2.properties").read_text())
    write_text(home / "web-secret", secrets.token_hex(16))
