import tomllib
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from support import BLACKHOLE, Folder, kafka

from onceql.flink import settings
from onceql.flink.compiler import compile_jar
from onceql.jars.bundles import shipped
from onceql.jars.cache import JarCache

JOB = f"CREATE TABLE src (v STRING) {kafka('s')}; CREATE TABLE dst (v STRING) {BLACKHOLE}; INSERT INTO dst SELECT v FROM src;"


def pom(name, *dependencies):
    needs = "".join(
        f"<dependency><groupId>{g}</groupId><artifactId>{a}</artifactId><version>1</version>{more}</dependency>"
        for g, a, more in dependencies
    )
    return f"<project><groupId>onceql.test</groupId><artifactId>{name}</artifactId><version>1</version><dependencies>{needs}</dependencies></project>"


@pytest.fixture
def repository(tmp_path):
    """A Maven repository with a function that needs a second jar."""
    folder, jars = Folder(tmp_path / "maven"), JarCache.of_user()
    needs = [
        ("onceql.test", "marks", ""),
        ("junit", "junit", "<scope>test</scope>"),
        ("org.apache.flink", "flink-table-common", ""),
    ]
    folder.write(
        {
            "Marks.java": 'public class Marks { public static String ask() { return "?"; } }',
            "Ask.java": "public class Ask extends org.apache.flink.table.functions.ScalarFunction { public String eval(String s) { return s + Marks.ask(); } }",
            "onceql/test/marks/1/marks-1.pom": pom("marks"),
            "onceql/test/ask/1/ask-1.pom": pom("ask", *needs),
        }
    )
    compile_jar([folder.root / "Marks.java"], marks := folder.root / "onceql/test/marks/1/marks-1.jar", jars)
    compile_jar([folder.root / "Ask.java"], folder.root / "onceql/test/ask/1/ask-1.jar", jars, [marks])
    jars.classpath(["kafka"])  # which this repository doesn't have
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.root)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_function_comes_by_its_maven_coordinate(project, repository, monkeypatch):
    monkeypatch.setenv("ONCEQL_MAVEN_MIRROR", repository)
    case = "[[test]]\nname = 'asks'\ngiven.src = [{ v = 'why' }]\nexpect.dst = [{ v = 'why?' }]"
    project.write(
        {"j.sql": "CREATE FUNCTION ask AS 'Ask';" + JOB.replace("SELECT v", "SELECT ask(v)"), "j.test.toml": case}
    )
    assert "ask-2.jar" in project.write({"onceql.toml": "jars = ['onceql.test:ask:2']"}).refusal("lock")["message"]
    assert "onceql lock" in project.write({"onceql.toml": "jars = ['onceql.test:ask:1']"}).refusal("check")["fix"]
    project.run("lock")
    text = (project.root / "onceql.lock").read_text()
    assert [path.rpartition("/")[2] for path, _, _ in tomllib.loads(text)["maven"]["onceql.test:ask:1"]] == [
        "ask-1.jar",
        "marks-1.jar",
    ]
    assert "127.0.0.1" not in text
    project.run("test")


def test_a_jar_that_is_not_the_pinned_one_is_an_error(project, udf_jar):
    project.write({"j.sql": "CREATE FUNCTION shout AS 'Shout' USING JAR 'udf.jar'", "udf.jar": udf_jar}).run("lock")
    assert project.findings() == []
    with zipfile.ZipFile(project.root / "udf.jar", "a") as jar:
        jar.writestr("version", "2")
    assert project.refusal("check")["rule"] == "jar-changed"
    project.run("lock")
    assert project.findings() == []


def test_a_newer_onceql_restarts_no_locked_job_until_it_is_asked_to(project, tmp_path, monkeypatch):
    old = Folder(tmp_path / "old").write({"j.sql": JOB})
    old.run("lock")
    project.write({"j.sql": JOB, "onceql.lock": (old.root / "onceql.lock").read_bytes()})
    monkeypatch.setitem(shipped(), "kafka", shipped()["kafka"] + shipped()["avro"])
    monkeypatch.setitem(settings._TUNINGS, 99, {"pipeline.operator-chaining.enabled": "false"})
    monkeypatch.setattr("onceql.check.locking.NEWEST_TUNING", 99)
    monkeypatch.setattr(settings, "NEWEST_TUNING", 99)

    def planned(*lock):
        project.run("lock", *lock)
        return project.json("plan", "--from", str(old.root))["jobs"][0]

    assert planned()["verdict"] == "unchanged"
    assert all(word in str(planned("--upgrade")["reasons"]) for word in ("operator-chaining", "flink-sql-avro"))


def test_a_lock_with_tuning_1_is_refused_and_both_ways_out_work(project):
    project.write({"j.sql": JOB, "onceql.lock": "format = 1\ntuning = 1\n"})
    assert "lock --upgrade" in project.refusal("check")["fix"]
    project.run("lock", "--upgrade")
    assert project.findings() == []

    project.write({"onceql.lock": "format = 1\ntuning = 2\n", "onceql.toml": 'set = { "onceql.tuning" = "off" }'})
    assert project.findings() == []


def test_a_table_that_only_its_database_knows_is_a_warning_until_it_is_locked(project):
    catalog = (
        "CREATE CATALOG shop WITH ('type' = 'jdbc', 'base-url' = 'jdbc:mysql://${MYSQL}', "
        "'default-database' = 'd', 'username' = 'u', 'password' = '${PASSWORD}');"
    )
    project.write({"c.sql": catalog, "v.sql": "CREATE VIEW v AS SELECT * FROM shop.d.orders;"})
    [finding] = project.json("check")["findings"]
    assert (finding["severity"], "onceql.lock" in finding["fix"]) == ("warning", True)
