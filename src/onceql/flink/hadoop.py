"""What Hadoop's clients in this process take from an environment."""

from pathlib import Path

from onceql.flink import java_choice
from onceql.flink.jvm import java, load_late, running_java
from onceql.model.findings import error

_site_files: Path | None = None


def require_java(needs: java_choice.JavaNeeds) -> None:
    java_choice.require_java(needs, running_java())


def use_site_files(folder: Path | None) -> None:
    """Put them on the classpath, as Hadoop's own scripts do. Its jars must be loaded."""
    global _site_files
    if folder is None or folder.resolve() == _site_files:
        return
    if _site_files:
        message = f"This process has read Hadoop's settings in {_site_files}, and can't read those in {folder} too."
        raise error("settings", message, "work with each environment in a process of its own.")
    load_late(_site_files := folder.resolve())
    configuration = java("org.apache.hadoop.conf.Configuration")
    configuration.addDefaultResource("hdfs-site.xml")
    configuration.reloadExistingConfigurations()
