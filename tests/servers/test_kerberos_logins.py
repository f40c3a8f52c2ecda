"""What is said when the KDC gives no ticket."""

import json
from textwrap import dedent

import pytest
from hadoop_cluster import realm
from hadoop_cluster.projects import InstalledCommand, inline
from support import BLACKHOLE

from onceql.sandbox.servers.ports import HOST, choose_ports

# A login that fails leaves the process free to try another, so one JVM serves for all.
TRYING_EACH = """
    import json, sys
    from pathlib import Path
    from onceql import OnceqlError
    from onceql.environment.environment import Environment
    from onceql.model.progress import Progress
    from onceql.project.settings import read_settings

    said, root = {}, Path(sys.argv[1])
    for name in read_settings(root).env:
        try:
            Environment(root, name, Progress(), {}).log_in()
        except OnceqlError as failure:
            [finding] = failure.findings
            said[name] = f"{finding.message} {finding.fix}"
    print(json.dumps(said))
"""


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with realm(tmp_path_factory.mktemp("realm")) as made:
        yield made


@pytest.fixture
def project(tmp_path):
    return InstalledCommand(tmp_path / "project")


def said_of(project, logins):
    settings = "".join(f"[env.{name}]\nkerberos = {inline(**login)}\n" for name, login in logins.items())
    return json.loads(project.write({"onceql.toml": settings}).python(dedent(TRYING_EACH)))


def test_each_fault_of_a_keytab_has_its_own_fix(project, kdc):
    def login(principal, **changed):
        return {"principal": principal, "keytab": kdc.keytab(principal), "krb5_conf": kdc.krb5_conf} | changed

    kdc.keytab("gone"), kdc.keytab("rekeyed")
    kdc.run("kadmin.local", "delete_principal", "gone")
    kdc.run("kadmin.local", "change_password", "-randkey", "rekeyed")
    closed = f"[libdefaults]\ndefault_realm = {kdc.name}\ndns_lookup_kdc = false\nudp_preference_limit = 1\n"
    closed += f"[realms]\n{kdc.name} = {{\nkdc = {HOST}:{choose_ports(['kdc'], {})['kdc']}\n}}\n"
    project.write({"closed.conf": closed, "empty.conf": "[libdefaults]\ndns_lookup_realm = false\n"})
    cases = {
        "no_file": (login("ann", keytab="none"), "There is no file"),
        "no_principal": ({"keytab": kdc.keytab("ann")}, "has a keytab and no `principal`"),
        "no_realm": (login("ann", krb5_conf="empty.conf"), "no krb5.conf names a default realm"),
        "no_kdc": (login("ann", krb5_conf="closed.conf"), "KDC doesn't answer"),
        "anothers": (login("ann", keytab=kdc.keytab("bob")), "holds no key of that principal"),
        "unknown": (login("gone"), "doesn't know that principal"),
        "stale": (login("rekeyed"), "export a new keytab"),
        "right": (login("ann"), None),
        "second": (login("bob"), "in a process of its own"),
    }
    said = said_of(project, {name: login for name, (login, _) in cases.items()})
    assert said.pop("right", None) is None
    assert {name: said.get(name) for name, (_, sign) in cases.items() if sign and sign not in said.get(name, "")} == {}


@pytest.mark.parametrize(
    ("cache", "sign"),
    [
        (lambda kdc: "FILE:/no/ticket", "There is no Kerberos ticket in /no/ticket. run `kinit -c FILE:/no/ticket`"),
        (lambda kdc: "KEYRING:persistent:1000", "only a ticket cache that is a file"),
        (lambda kdc: kdc.expired_ticket_cache("ann"), "has expired"),
        (lambda kdc: kdc.ticket_cache("bob"), "is that of bob@ONCEQL.TEST, and not of ann"),
    ],
    ids=["none", "keyring", "expired", "anothers"],
)
def test_each_fault_of_a_ticket_has_its_own_fix(project, kdc, cache, sign):
    project.variables["KRB5CCNAME"] = str(cache(kdc))
    assert sign in said_of(project, {"team": {"principal": "ann", "krb5_conf": kdc.krb5_conf}})["team"]


@pytest.mark.long
def test_check_needs_neither_a_ticket_nor_another_java(project):
    project.write({"job.sql": f"CREATE TABLE gone (k INT) {BLACKHOLE}; INSERT INTO gone VALUES (1)"})
    assert project.configure("kerberos = {}", 'java_home = "/no/java"').findings() == []
    assert "holds no Java" in project.write({"job.sql": ""}).refusal("plan")["message"]


@pytest.mark.long
def test_the_java_of_a_process_and_of_its_child_for_another_version(project, kdc):
    login = inline(principal="ann", keytab=kdc.keytab("ann"), krb5_conf=kdc.krb5_conf)
    program = """
        import sys
        from pathlib import Path
        from onceql import OnceqlError, Workspace
        from onceql.environment.environment import Environment
        from onceql.environment.other_version import call_on
        from onceql.model.progress import Progress

        Workspace(sys.argv[1]).check()
        try:
            Workspace(sys.argv[1], "team").plan()
        except OnceqlError as failure:
            print(failure)
        print(call_on("2.3", Environment(Path(sys.argv[1]), "team", Progress(), {}), [], Environment.log_in))
    """
    project.configure(f"kerberos = {login}").write({"t.sql": f"CREATE TABLE gone (k INT) {BLACKHOLE}"})
    refused, child = project.python(dedent(program)).splitlines()
    assert "This process already runs the Java in" in refused
    assert child == "None"
