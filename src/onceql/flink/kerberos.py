"""The Kerberos login of this process, which all clients that build on Hadoop or on JAAS then use."""

import os
from dataclasses import dataclass
from pathlib import Path

import jpype

from onceql.flink.errors import EXPLAINERS
from onceql.flink.jvm import Java, java
from onceql.flink.kerberos_faults import KINIT, RULE, refused_login, refused_request
from onceql.model.findings import Finding, OnceqlError, Place, error
from onceql.model.traits import known_traits
from onceql.project.source import SETTINGS_FILE

_CORRECT_IT = "correct `kerberos` in onceql.toml."


@dataclass(frozen=True)
class Login:
    principal: str | None
    keytab: Path | None  # without one, the ticket cache is used
    krb5_conf: Path | None

    def flink_settings(self) -> dict[str, str]:
        settings = {"login.use-ticket-cache": str(not self.keytab).lower(), "login.contexts": ",".join(_entries())}
        if self.keytab:
            settings |= {"login.keytab": str(self.keytab), "login.principal": self.principal or ""}
        if self.krb5_conf:
            settings["krb5-conf.path"] = str(self.krb5_conf)
        return {f"security.kerberos.{key}": value for key, value in settings.items()}

    def require_files(self) -> None:
        if self.keytab and not self.principal:
            raise error("settings", "`kerberos` has a keytab and no `principal`.", _CORRECT_IT, Place(SETTINGS_FILE))
        for file in filter(None, (self.keytab, self.krb5_conf)):
            if not file.is_file():
                raise error("settings", f"There is no file {file}.", _CORRECT_IT, Place(SETTINGS_FILE))
            if not os.access(file, os.R_OK):
                raise error("settings", f"This user may not read {file}.", "have its owner allow that.")
        if not self.keytab and not (cache := _ticket_cache()).is_file():
            fix = KINIT.replace("kinit", f"kinit -c FILE:{cache}")  # by itself it may use a keyring
            raise error(RULE, f"There is no Kerberos ticket in {cache}.", fix)


_current: Login | None = None


def is_logged_in() -> bool:
    return _current is not None


def has_ticket() -> bool:
    def own_subject() -> Java:
        return java("javax.security.auth.Subject").getSubject(java("java.security.AccessController").getContext())

    subject = _users().getLoginUser().doAs(jpype.JProxy("java.security.PrivilegedAction", dict={"run": own_subject}))
    tickets = subject.getPrivateCredentials(java("javax.security.auth.kerberos.KerberosTicket").class_)
    return any(ticket.isCurrent() for ticket in tickets)


def explain_refusals() -> None:
    """From now on. Ours comes first, since a metastore's client reports a refusal as a lost connection."""
    if _explain not in EXPLAINERS:
        EXPLAINERS.insert(0, _explain)


def log_in(login: Login) -> None:
    """Hadoop's jars must be loaded. A thread of Hadoop's then renews the login for as long as the process lives."""
    global _current
    if _current not in (None, login):
        message = "This process has logged in to Kerberos already, with other settings."
        raise error("settings", message, "work with each environment in a process of its own.")
    if _current and has_ticket():
        return
    try:
        _log_hadoop_in(login)
    except jpype.JException as failure:
        raise OnceqlError(refused_login(failure.stacktrace(), login.principal, login.keytab)) from failure
    if not login.keytab:
        _require_ticket_of(login.principal)
    if not _current:
        for name in _entries():
            _share_with(name, login)
    _current = login


def _log_hadoop_in(login: Login) -> None:
    if login.krb5_conf:
        java("java.lang.System").setProperty("java.security.krb5.conf", str(login.krb5_conf))
    # Both keep the realm that they found first, which was for the stand-in.
    java("sun.security.krb5.Config").refresh()
    java("org.apache.hadoop.security.authentication.util.KerberosName").resetDefaultRealm()
    settings = java("org.apache.hadoop.conf.Configuration")()
    settings.set("hadoop.security.authentication", "kerberos")
    settings.set("hadoop.kerberos.keytab.login.autorenewal.enabled", "true")
    _users().setConfiguration(settings)
    if login.keytab:
        _users().loginUserFromKeytab(login.principal, str(login.keytab))
    else:
        _users().loginUserFromSubject(None)


def _require_ticket_of(principal: str | None) -> None:
    """For want of a ticket, Hadoop goes on as the machine's user."""
    if not has_ticket():
        raise error(RULE, f"The Kerberos ticket in {_ticket_cache()} has expired, or is none.", KINIT)
    holder = str(_users().getLoginUser().getUserName())
    if principal not in (None, holder, holder.partition("@")[0]):
        message = f"The Kerberos ticket in {_ticket_cache()} is that of {holder}, and not of {principal}."
        raise error(RULE, message, f"run `kinit {principal}`, or leave `principal` out of `kerberos`.")


def _ticket_cache() -> Path:
    named = os.environ.get("KRB5CCNAME") or f"/tmp/krb5cc_{os.getuid()}"
    kind, _, rest = named.partition(":")
    if rest and kind.isalpha() and kind.upper() != "FILE":
        message = f"KRB5CCNAME is {named}, and Java reads only a ticket cache that is a file."
        raise error(RULE, message, "set KRB5CCNAME to FILE:PATH, and run `kinit` again.")
    return Path(rest if kind.upper() == "FILE" else named)


def _entries() -> list[str]:
    """Those of JAAS in which connectors look for a login."""
    return sorted({traits.jaas_entry for traits in known_traits().values()} - {""})


def _share_with(name: str, login: Login) -> None:
    """Unless the user's own JAAS file has that entry."""
    jaas, security = java("javax.security.auth.login.Configuration"), "org.apache.flink.runtime.security"
    if jaas.getConfiguration().getAppConfigurationEntry(name) is None:
        entries = java(f"{security}.KerberosUtils")
        entry = entries.keytabEntry(str(login.keytab), login.principal) if login.keytab else entries.ticketCacheEntry()
        extended = java(f"{security}.DynamicConfiguration")(jaas.getConfiguration())
        extended.addAppConfigurationEntry(name, entry)
        jaas.setConfiguration(extended)


def _explain(causes: list[Java]) -> Finding | None:
    can_log_in = java("java.security.Security").getProviders("SaslClientFactory.GSSAPI") is not None
    return refused_request("\n".join(str(cause.toString()) for cause in causes), is_logged_in(), can_log_in)


def _users() -> Java:
    return java("org.apache.hadoop.security.UserGroupInformation")
