"""The Kerberos login of this process, which every client that builds on Hadoop then uses."""

import os
from dataclasses import dataclass
from pathlib import Path

from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import java
from onceql.model.findings import error

_FLINKS = "security.kerberos"


@dataclass(frozen=True)
class Login:
    principal: str | None
    keytab: Path | None  # without one, the ticket cache is used
    krb5_conf: Path | None

    def flink_settings(self) -> dict[str, str]:
        settings = {"login.use-ticket-cache": str(not self.keytab).lower(), "login.contexts": "KafkaClient"}
        if self.keytab:
            settings |= {"login.keytab": str(self.keytab), "login.principal": self.principal or ""}
        if self.krb5_conf:
            settings["krb5-conf.path"] = str(self.krb5_conf)
        return {f"{_FLINKS}.{key}": value for key, value in settings.items()}


def log_in(login: Login) -> None:
    """Hadoop's jars must be loaded."""
    if missing := next((file for file in (login.keytab, login.krb5_conf) if file and not file.is_file()), None):
        raise error("settings", f"There is no file {missing}.", "correct `kerberos` in onceql.toml.")
    try:
        with flink_errors():
            if krb5_conf := login.krb5_conf or os.environ.get("KRB5_CONFIG"):
                java("java.lang.System").setProperty("java.security.krb5.conf", str(krb5_conf))
            settings = java("org.apache.hadoop.conf.Configuration")()
            settings.set("hadoop.security.authentication", "kerberos")
            users = java("org.apache.hadoop.security.UserGroupInformation")
            users.setConfiguration(settings)
            if login.keytab:
                users.loginUserFromKeytab(login.principal, str(login.keytab))
            else:
                users.loginUserFromSubject(None)
    except FlinkError as failure:
        message = f"Kerberos did not log {login.principal} in: {str(failure).rpartition(': ')[2]}"
        raise error("service", message, "see that the KDC runs, and that the keytab holds that principal.") from failure
