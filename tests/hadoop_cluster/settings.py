"""The site files. Those of clients say where the daemons are, and the daemons' own add the rest."""

from hadoop_cluster.kdc import NAME
from onceql.sandbox.servers.ports import HOST

DAEMON, WEB = f"hadoop/localhost@{NAME}", f"HTTP/localhost@{NAME}"
_MANAGER = ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")
_ADDRESSES = {
    "hdfs": ["dfs.namenode.http-address", *(f"dfs.datanode.{part}address" for part in ("", "http.", "ipc."))],
    "yarn": [
        *(f"yarn.resourcemanager.{part}address" for part in _MANAGER),
        *(f"yarn.nodemanager.{part}address" for part in ("", "localizer.", "webapp.")),
    ],
}
PORTS = ["namenode", "reports", *_ADDRESSES["hdfs"], *_ADDRESSES["yarn"]]

_QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
_TICKS = "-Dpekko.scheduler.tick-duration=50ms -Dakka.scheduler.tick-duration=50ms"
FLINK_CONFIG = {
    **dict.fromkeys(("jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host", "rest.bind-address"), HOST),
    "env.java.opts.jobmanager": f"{_QUICK_JVM} {_TICKS}",
    "env.java.opts.taskmanager": f"{_QUICK_JVM} {_TICKS}",
    "yarn.heartbeat.container-request-interval": "200",
}


def for_clients(ports, classpath):
    addresses = {site: {key: f"{HOST}:{ports[key]}" for key in keys} for site, keys in _ADDRESSES.items()}
    return {
        "core": {"fs.defaultFS": f"hdfs://{HOST}:{ports['namenode']}", "hadoop.security.authentication": "kerberos"},
        "hdfs": {
            **addresses["hdfs"],
            "dfs.replication": 1,
            "dfs.namenode.kerberos.principal": DAEMON,
            "dfs.datanode.kerberos.principal": DAEMON,
        },
        "yarn": {
            **addresses["yarn"],
            "yarn.resourcemanager.hostname": HOST,
            "yarn.resourcemanager.principal": DAEMON,
            "yarn.resourcemanager.am.max-attempts": 6,
            "yarn.nodemanager.principal": DAEMON,
            "yarn.scheduler.minimum-allocation-mb": 128,
            "yarn.application.classpath": ",".join(map(str, classpath)),
        },
    }


def for_daemons(clients, folder, keytab, krb5_conf):
    own = {"core": _core(folder), "hdfs": _hdfs(keytab), "yarn": _yarn(folder, keytab, krb5_conf)}
    return {site: clients[site] | own[site] for site in own}


def _core(folder):
    return {
        "hadoop.tmp.dir": folder / "data",
        "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",  # no user is the machine's
        "hadoop.proxyuser.hadoop.hosts": HOST,  # a metastore acts for its clients
        "hadoop.proxyuser.hadoop.users": "*",
        "hadoop.http.authentication.signature.secret.file": folder / "web-secret",
    }


def _hdfs(keytab):
    return {
        "dfs.namenode.keytab.file": keytab,
        "dfs.datanode.keytab.file": keytab,
        "dfs.web.authentication.kerberos.principal": WEB,
        "dfs.web.authentication.kerberos.keytab": keytab,
        "dfs.block.access.token.enable": "true",
        "ignore.secure.ports.for.testing": "true",
        "dfs.datanode.hostname": HOST,
        "dfs.namenode.safemode.extension": 0,
        "dfs.namenode.edits.noeditlogchannelflush": "true",
        "dfs.namenode.resource.du.reserved": 0,
    }


def _yarn(folder, keytab, krb5_conf):
    return {
        "yarn.resourcemanager.bind-host": HOST,
        "yarn.resourcemanager.keytab": keytab,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 250,
        "yarn.scheduler.maximum-allocation-vcores": 32,
        "yarn.nodemanager.hostname": HOST,
        "yarn.nodemanager.bind-host": HOST,
        "yarn.nodemanager.keytab": keytab,
        "yarn.nodemanager.resource.memory-mb": 16384,
        "yarn.nodemanager.resource.cpu-vcores": 32,
        "yarn.nodemanager.log-dirs": folder / "containers",
        "yarn.nodemanager.container-monitor.enabled": "false",
        "yarn.nodemanager.resource-monitor.interval-ms": 0,
        "yarn.nodemanager.pmem-check-enabled": "false",
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.disk-health-checker.enable": "false",
        # It checks once all the same, and would not use a disk that is nine tenths full.
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        # In the place of a node's /etc/krb5.conf.
        "yarn.nodemanager.admin-env": f"MALLOC_ARENA_MAX=2,JAVA_TOOL_OPTIONS=-Djava.security.krb5.conf={krb5_conf}",
    }


def queues():
    """No JobManager fits into `tiny`. There is no `default`."""
    settings = {
        "maximum-am-resource-percent": 1,
        "root.queues": "streaming,tiny",
        "root.streaming.capacity": 99,
        "root.tiny.capacity": 1,
        "root.tiny.maximum-capacity": 1,
    }
    return {f"yarn.scheduler.capacity.{key}": value for key, value in settings.items()}
