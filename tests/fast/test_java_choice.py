"""Which Java a process gets. A folder with a `release` file and a library's name stands for each."""

import pytest

from onceql.environment.environment import Environment
from onceql.flink import java_choice
from onceql.flink.distribution import JAVA_HOME as BUNDLED
from onceql.flink.java_choice import JavaNeeds, java_to_start, require_java
from onceql.model.findings import OnceqlError
from onceql.model.progress import Progress

KERBEROS = JavaNeeds(kerberos=True)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """The machine has only those that a test makes under `usual/`."""
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "on-path/bin"))
    monkeypatch.setattr(java_choice, "_USUAL_FOLDERS", (f"{tmp_path}/usual/*",))
    monkeypatch.setattr(java_choice, "_needs", JavaNeeds)

    def make(name, version="17.0.1", modules="java.base jdk.security.jgss"):
        for file in ("lib/server/libjvm.so", "bin/java"):
            (tmp_path / name / file).parent.mkdir(parents=True)
            (tmp_path / name / file).touch(0o755)
        (tmp_path / name / "release").write_text(f'JAVA_VERSION="{version}"\nMODULES="{modules}"\n')
        return tmp_path / name

    return make


def started_for(project, settings="", sql="", environment="team"):
    project.write({"onceql.toml": f"[env.team]\n{settings}", "tables.sql": sql})
    Environment(project.root, environment, Progress(), {})
    return java_to_start()


def refusal(needs, running=None):
    with pytest.raises(OnceqlError) as raised:
        require_java(needs, running)
    [finding] = raised.value.findings
    return f"{finding.message} {finding.fix}"


def test_only_kerberos_or_java_home_takes_another(install, project):
    usual, named = install("usual/17"), install("conda/lib/jvm", "21")
    own_login = "CREATE TABLE t (i INT) WITH ('properties.sasl.mechanism' = 'GSSAPI')"
    assert started_for(project) == BUNDLED
    assert started_for(project, "kerberos = {}") == usual
    assert started_for(project, sql=own_login) == usual
    assert started_for(project, "kerberos = {}", own_login, "local") == BUNDLED
    assert started_for(project, 'java_home = "../conda"') == named


def test_the_first_that_fits_is_taken(install, project, monkeypatch):
    install("usual/11", "11.0.2")
    usual = install("usual/21", "21.0.4")
    assert started_for(project, "kerberos = {}") == usual
    on_path = install("on-path")
    monkeypatch.setenv("JAVA_HOME", str(install("too-new", "25")))
    assert started_for(project, "kerberos = {}") == on_path
    monkeypatch.setenv("JAVA_HOME", str(named := install("named")))
    assert started_for(project, "kerberos = {}") == named


def test_with_none_offline_work_goes_on_and_a_login_says_how_to_get_one(install, project):
    old, small = install("usual/8", "1.8.0_392"), install("usual/small", modules="java.base")
    assert started_for(project, "kerberos = {}") == BUNDLED
    said = refusal(KERBEROS, BUNDLED)
    assert f"{old} is Java 8. {small} lacks the module jdk.security.jgss." in said
    assert "openjdk=17" in said


def test_a_java_home_that_does_not_fit_is_refused(install, tmp_path):
    install("usual/17")
    assert "which holds no Java" in refusal(JavaNeeds(tmp_path / "none"))
    assert "which is Java 25" in refusal(JavaNeeds(install("new", "25.0.1")))
    assert "which lacks the module" in refusal(JavaNeeds(BUNDLED, kerberos=True))


def test_a_process_keeps_the_java_that_it_started(install):
    full, other = install("usual/17"), install("other")
    require_java(JavaNeeds(), full)
    require_java(KERBEROS, other)
    assert "in a process of its own" in refusal(KERBEROS, BUNDLED)
    assert f"already runs the Java in {other}" in refusal(JavaNeeds(full), other)
