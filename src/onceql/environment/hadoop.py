"""An environment's Hadoop settings and its Kerberos login."""

from pathlib import Path

from onceql.flink import kerberos
from onceql.flink.session import load_connectors
from onceql.jars.cache import JarCache
from onceql.project.settings import EnvironmentSettings
from onceql.project.variables import Variables


class Hadoop:
    def __init__(self, root: Path, settings: EnvironmentSettings, variables: Variables, jars: JarCache) -> None:
        self._root, self._settings, self._variables, self._jars = root, settings, variables, jars
        self._logged_in = False

    @property
    def conf_dir(self) -> Path | None:
        return self._path(self._settings.hadoop_conf_dir)

    def log_in(self) -> None:
        """Call it before any client of Hadoop's connects."""
        if (login := self._settings.kerberos) and not self._logged_in:
            load_connectors(self._jars.classpath(["hadoop"]))
            keytab = self._root / self._variables.in_setting(login.keytab or "")
            principal = self._variables.in_setting(login.principal or "")
            kerberos.log_in(principal, keytab, self._path(login.krb5_conf), self.conf_dir)
            self._logged_in = True

    def _path(self, written: str | None) -> Path | None:
        return self._root / self._variables.in_setting(written) if written else None
