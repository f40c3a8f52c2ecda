"""PyFlink 1.20."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jpype

from onceql.flink.jvm import Java, java
from onceql.flink.versions.reflection import set_private_static_field
from onceql.flink.versions.v1_20.beam import copy_mended
from onceql.jars.cache import JarCache

_CLIENT = "org.apache.flink.client.python"


@dataclass(frozen=True)
class PyFlink:
    package = "apache-flink"
    pythons: Sequence[str] = ("3.8", "3.9", "3.10", "3.11")
    runs_pandas: bool = True

    @property
    def requirement(self) -> str:
        return f"{self.package}=={_release()}"

    def jar(self) -> Path:
        return _jar()

    def write_mended_jar(self, target: Path) -> None:
        copy_mended(_jar(), target)

    def mend_installed(self, packages: Path) -> None:
        """The script that starts a worker quotes no path, and would write its log to a part of one with a space."""
        script = packages / "pyflink/bin/pyflink-udf-runner.sh"
        text = script.read_text().replace("${python} -m", '"${python}" -m').replace("tee ${log}", 'tee "${log}"')
        script.write_text(text)

    def answer_with(self, function_of: Callable[[str, str], Java]) -> None:
        """Flink asks the gateway that it finds here, and starts none of its own. This one never listens."""
        factory = jpype.JProxy(f"{_CLIENT}.PythonFunctionFactory", dict={"getPythonFunction": function_of})
        entry_point = java("java.util.HashMap")()
        entry_point.put("PythonFunctionFactory", factory)
        gateway = java("org.apache.flink.api.python.shaded.py4j.GatewayServer")(entry_point)
        gateway.getCallbackClient().shutdown()  # its thread would keep the JVM from ending
        set_private_static_field(java(f"{_CLIENT}.PythonEnvUtils").class_, "gatewayServer", gateway)


def _release() -> str:
    return _jar().stem.removeprefix("flink-python-")


def _jar() -> Path:
    return next((JarCache.of_user().flink_home() / "opt").glob("flink-python-*.jar"))
