"""Why the KDC gave no ticket, or why a server took none. Each has another remedy."""

import re
from pathlib import Path

from onceql.flink.java_choice import HOW_TO_GET_ONE
from onceql.model.findings import Finding

RULE = "kerberos"
KINIT = "run `kinit`, or give `principal` and `keytab` under `kerberos` in onceql.toml."
_KRB5_CONF = "name the realm's krb5.conf as `krb5_conf` under `kerberos` in onceql.toml."
_NO_KDC = re.compile(
    "ConnectException|PortUnreachable|SocketTimeout|UnknownHost|NoRouteToHost|Cannot get a KDC reply|Cannot locate KDC"
)
_NO_LOGIN = re.compile(
    "SIMPLE authentication is not enabled|Client cannot authenticate via|Authentication is required"
    r"|Failed to find any Kerberos tgt|Ticket expired|Could not find a '\w+' entry"
    "|no valid authentication method"
)
_FROM_A_CLUSTER = re.compile("JobExecutionException|RestClientException|SerializedThrowable")


def lacks_login(who_asks: str) -> Finding:
    fix = 'add kerberos = { principal = "…", keytab = "…" } to it in onceql.toml, or kerberos = {} for your own ticket.'
    return Finding(RULE, f"{who_asks} asks for Kerberos, and the environment has no `kerberos`.", fix)


def refused_login(said: str, principal: str | None, keytab: Path | None) -> Finding:
    """`said` is a stack trace."""
    newer = "have the realm's administrator export a new keytab."
    if re.search("Can't get Kerberos realm|Cannot locate default realm", said):
        why, fix = "no krb5.conf names a default realm", _KRB5_CONF
    elif _NO_KDC.search(said):
        why, fix = "the realm's KDC doesn't answer", f"see that it runs and can be reached, or {_KRB5_CONF}"
    elif "Client not found" in said:
        why, fix = "the KDC doesn't know that principal", "correct `principal`, or have it created."
    elif "Unable to obtain password" in said:
        why, fix = f"{keytab} holds no key of that principal", f"name one that `klist -k {keytab}` lists."
    elif re.search("Checksum failed|Integrity check|Pre-authentication information was invalid", said):
        why, fix = f"the key in {keytab} is not the one that the KDC has", newer
    elif "Clock skew" in said:
        why, fix = "this machine's clock is far from the KDC's", "set it right."
    else:
        why = re.findall(r"(?m)^\S.*", said)[-1].rpartition(": ")[2].rstrip(".")
        fix = "see whether `kinit` can, with the same files."
    return Finding(RULE, f"Kerberos did not log {principal or 'this user'} in: {why}.", fix)


def refused_request(said: str, is_logged_in: bool, has_gssapi: bool) -> Finding | None:
    """`said` is a chain of exceptions, which may have nothing to do with Kerberos."""
    if "Server not found in Kerberos database" in said:
        fix = "correct the server's principal in the client's settings, and reach it by the host name that is in that."
        return Finding(RULE, "The KDC doesn't know the principal by which the server is addressed.", fix)
    if _FROM_A_CLUSTER.search(said):
        fix = "set security.kerberos.login.keytab, .principal and .contexts in its config.yaml, and restart it."
        message = "A server asks for Kerberos, and the cluster has no login that it takes."
        return Finding(RULE, message, fix) if _NO_LOGIN.search(said) else None
    if _NO_LOGIN.search(said) and not is_logged_in:
        return lacks_login("The server")
    if not has_gssapi and "GSSAPI" in said:
        return Finding(RULE, "Kerberos takes a full Java of version 17 to 21, and this one is not.", HOW_TO_GET_ONE)
    if "the client is being asked for a password" in said:
        fix = "put the keytab or the ticket that it names on this machine too, or leave it out and set `kerberos`."
        return Finding(RULE, "The login in `sasl.jaas.config` finds no key on this machine.", fix)
    if _NO_LOGIN.search(said):
        return Finding(RULE, "The server did not take this process's Kerberos ticket, which may have expired.", KINIT)
    return None
