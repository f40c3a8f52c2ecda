"""What the scripts of Flink's stock image would run for a container, with every address on loopback."""

import os
import re
import shlex
import sys
import zipfile
from fnmatch import fnmatch
from pathlib import Path

from kubernetes_cluster.inputs import MissingError, expand
from kubernetes_cluster.programs import java
from onceql.flink.distribution import add_opens, flink_jars
from onceql.jars.cache import JarCache
from onceql.jars.choice import chosen_flink
from onceql.sandbox.servers.flink import HOST_KEYS
from onceql.sandbox.servers.ports import HOST

_MAINS = {
    "kubernetes-session": "org.apache.flink.kubernetes.entrypoint.KubernetesSessionClusterEntrypoint",
    "kubernetes-application": "org.apache.flink.kubernetes.entrypoint.KubernetesApplicationClusterEntrypoint",
    "kubernetes-taskmanager.sh": "org.apache.flink.kubernetes.taskmanager.KubernetesTaskExecutorRunner",
}
_TEMPLATES = "/opt/flink/pod-template"
_CLASS_ARCHIVE = Path(sys.prefix, "classes.jsa")  # `make` writes it, and Java does without if it is absent or unfit
_MEGABYTE = 1 << 20


def exists(image):
    tag = rf"{re.escape(chosen_flink())}(\.\d+)?(-scala_2\.12)?(-java\d+)?"
    return re.fullmatch(rf"(docker\.io/)?(library/|apache/)?flink:{tag}", image) is not None


def s3_plugin():
    return JarCache.of_user().classpath(["flink-s3"])


class FlinkContainer:
    def __init__(self, spec, inputs, ports, hosts, kubeconfig):
        self.ports, self._inputs, self._root = ports, inputs, inputs.root
        variables = inputs.variables()
        main, arguments = self._invocation(spec, variables)
        self.is_jobmanager = main != "kubernetes-taskmanager.sh"
        settings = self._read_settings()
        self.declared_rest_port = settings.get("rest.bind-port") or settings.get("rest.port", "8081")
        conf = self._write_settings(settings | self._local_settings())
        self.environment = {name: inputs.translate(value) for name, value in variables.items()} | {
            "KUBECONFIG": str(kubeconfig),
            "FLINK_CONF_DIR": str(conf),
            "FLINK_PLUGINS_DIR": str(self._plugins(variables.get("ENABLE_BUILT_IN_PLUGINS", ""))),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.command = [
            *java(self._root, hosts),
            f"-XX:SharedArchiveFile={_CLASS_ARCHIVE}",
            "-Xlog:cds*=off",
            *(f"-D{actors}.scheduler.tick-duration=50ms" for actors in ("pekko", "akka")),  # 10 ms keeps it busy
            # The default image has Java 11, which opens everything. For a later one, the settings must.
            *([] if re.search(r"-java(17|2\d)$", spec["containers"][0]["image"]) else add_opens()),
            *self._memory_options(settings, variables),
            *self._given_options(settings),
            f"-Djava.class.path={os.pathsep.join(map(str, [*self._template_finder(), *flink_jars()]))}",
            _MAINS[main],
            *([] if self.is_jobmanager else ["--configDir", conf]),
            *arguments,
        ]

    def _invocation(self, spec, variables):
        """Flink gives its containers the arguments `bash -c SCRIPT`."""
        [container, *others] = spec["containers"] + spec.get("initContainers", [])
        words = shlex.split(expand(container.get("args", [""])[-1], variables))
        main, *arguments = (words[1:] if words[:1] == ["kubernetes-jobmanager.sh"] else words) or [None]
        if others or main not in _MAINS:
            raise MissingError("the stand-in for the kubelet runs only Flink's own container, in native mode")
        return main, [self._inputs.translate(word) for word in arguments]

    def _read_settings(self):
        lines = (self._inputs.places["/opt/flink/conf"] / "flink-conf.yaml").read_text().splitlines()
        pairs = (line.split(": ", 1) for line in lines if ": " in line)
        # Flink copies those of `kubernetes.` into the pods that it creates.
        return {key: value if key.startswith("kubernetes.") else self._inputs.translate(value) for key, value in pairs}

    def _local_settings(self):
        return {
            **dict.fromkeys(HOST_KEYS, HOST),
            **dict.fromkeys(("rest.port", "rest.bind-port"), self.ports["rest"]),
            **dict.fromkeys(("jobmanager.rpc.port", "high-availability.jobmanager.port"), self.ports["rpc"]),
            **dict.fromkeys(("blob.server.port", "taskmanager.data.port"), 0),
            **({} if self.is_jobmanager else {"taskmanager.rpc.port": 0}),  # a JobManager makes no pod with that
            "user.artifacts.base-dir": self._root / "artifacts",
        }

    def _write_settings(self, settings):
        (folder := self._root / "conf").mkdir(exist_ok=True)
        (folder / "flink-conf.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
        return folder

    def _plugins(self, enabled):
        (folder := self._root / "opt/flink/plugins").mkdir(parents=True, exist_ok=True)
        for name in enabled.replace(";", " ").split():
            if not fnmatch(name, "flink-s3-fs-hadoop-*.jar"):
                raise MissingError(f"Plugin {name} does not exist.")
            (folder / "s3").mkdir(exist_ok=True)
            for jar in s3_plugin():
                if not (link := folder / "s3" / jar.name).exists():
                    link.symlink_to(jar)
        return folder

    def _memory_options(self, settings, variables):
        """The limits are those of a real pod, but the heap starts small."""
        if not self.is_jobmanager:
            return [word for word in variables["FLINK_TM_JVM_MEM_OPTS"].split() if not word.startswith("-Xms")]

        def size(name, default=None):
            return _bytes(settings[key]) if (key := f"jobmanager.memory.{name}") in settings else default

        # Flink's script starts another JVM to work this out.
        total, metaspace = size("process.size"), size("jvm-metaspace.size", 256 * _MEGABYTE)
        least, most = size("jvm-overhead.min", 192 * _MEGABYTE), size("jvm-overhead.max", 1024 * _MEGABYTE)
        rest = total - metaspace - min(max(total // 10, least), most) - size("off-heap.size", 128 * _MEGABYTE)
        return [f"-Xmx{size('heap.size', rest) // _MEGABYTE}m", f"-XX:MaxMetaspaceSize={metaspace}"]

    def _given_options(self, settings):
        """Flink's script strips the quotes around each setting, and splits it at every space."""
        common = settings.get("env.java.opts.all") or settings.get("env.java.opts", "")
        own = settings.get(f"env.java.opts.{'jobmanager' if self.is_jobmanager else 'taskmanager'}", "")
        return [word for options in (common, own) for word in options.strip('"').split()]

    def _template_finder(self):
        """Flink has the path of the TaskManagers' template in its code. A copy of that class gets a relative one."""
        if _TEMPLATES not in self._inputs.places:
            return []
        name, jar = "org/apache/flink/kubernetes/utils/KubernetesUtils.class", self._root / "template-finder.jar"
        with zipfile.ZipFile(flink_jars()[-1]) as dist, zipfile.ZipFile(jar, "w") as copy:
            copy.writestr(name, dist.read(name).replace(_TEMPLATES.encode(), f"{_TEMPLATES[1:]}/".encode()))
        return [jar]


def _bytes(size):
    number, unit = re.fullmatch(r"(\d+)\s*([kmgt]?)\w*", size.strip().lower()).groups()
    return int(number) * 1024 ** " kmgt".index(unit or " ")
