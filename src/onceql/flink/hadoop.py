"""What Hadoop's clients in this process take from an environment."""

from collections.abc import Iterable
from pathlib import Path

from onceql.flink import java_choice
from onceql.flink.compiler import own_jar
from onceql.flink.errors import flink_errors
from onceql.flink.jvm import depend_on, java, load, load_late, running_java
from onceql.flink.versions import flink_version
from onceql.jars.cache import JarCache
from onceql.model.findings import error

_site_files: Path | None = None


def require_java(needs: java_choice.JavaNeeds) -> None:
    java_choice.require_java(needs, running_java())


def load_hadoop(jars: JarCache) -> None:
    """Also for Flink's own file systems, which may have looked for it in vain while the project was checked."""
    load(jars.classpath(["hadoop"]))
    api = flink_version().api
    if api.has_given_up_on_hadoop():
        load([own_jar("hdfs", jars)])  # Flink finds these whenever it is configured anew
        for factory in (java("onceql.LateHdfs$Hdfs")(), java("onceql.LateHdfs$ViewFs")()):
            api.add_file_system(factory)


def use_site_files(folder: Path) -> None:
    """Put them on the classpath, as Hadoop's own scripts do. Its jars must be loaded."""
    global _site_files
    if folder.resolve() == _site_files:
        return
    if _site_files:
        message = f"This process has read Hadoop's settings in {_site_files}, and can't read those in {folder} too."
        raise error("settings", message, "work with each environment in a process of its own.")
    load_late(_site_files := folder.resolve())
    configuration = java("org.apache.hadoop.conf.Configuration")
    configuration.addDefaultResource("hdfs-site.xml")
    configuration.reloadExistingConfigurations()


def asks_for_kerberos() -> bool:
    with flink_errors():
        method = java("org.apache.hadoop.conf.Configuration")().getTrimmed("hadoop.security.authentication", "")
    return bool(method.lower() == "kerberos")


def note_site_files(files: Iterable[Path]) -> None:
    """Hadoop keeps each file system that it has opened, with the settings of that moment."""
    depend_on(files)
