"""`check` as a shell runs it, with the process that it leaves behind."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from support import BLACKHOLE, DATAGEN, eventually, kafka

from onceql.flink.compiler import compile_jar
from onceql.jars.cache import JarCache

TABLES = f"CREATE TABLE src (i INT, s STRING) {DATAGEN}; CREATE TABLE dst (i INT) {BLACKHOLE}"


class Shell:
    """With a cache of its own, and so a resident of its own."""

    def __init__(self, root, cache):
        self.root, self.cache = root, cache
        (cache / "jars").symlink_to(JarCache.of_user().folder)

    def start(self, *arguments, **variables):
        own = {"ONCEQL_RESIDENT": "1", "ONCEQL_CACHE": str(self.cache)}
        command = [sys.executable, "-m", "onceql", "-C", self.root, "--json", *arguments]
        return subprocess.Popen(
            command, env=os.environ | own | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def rules(self, *options, **variables):
        output, _ = self.start("check", *options, **variables).communicate(timeout=120)
        return [each["rule"] for each in json.loads(output)["findings"] if each["severity"] == "error"]

    def residents(self):
        return {
            each.pid
            for each in psutil.process_iter(["cmdline", "environ"])
            if "onceql.cli.resident.server" in (each.info["cmdline"] or ())
            if (each.info["environ"] or {}).get("ONCEQL_CACHE") == str(self.cache)
        }

    def expect_none(self):
        def gone():
            assert not self.residents()

        eventually(gone, 30)


@pytest.fixture
def shell(project):
    with tempfile.TemporaryDirectory() as cache:  # a socket's path must be short
        shell = Shell(project.write({"tables.sql": TABLES}).root, Path(cache))
        yield shell
        shell.start("down").communicate()
        shell.expect_none()


def test_one_process_answers_each_edit_with_the_callers_variables(project, shell):
    project.write({"job.sql": "INSERT INTO dst SELECT ${COLUMN} FROM src"})
    assert shell.rules(COLUMN="i") == []
    [resident] = shell.residents()
    assert shell.rules(COLUMN="nope") == ["unknown-column"]
    assert shell.rules() == ["missing-variable"]
    project.write({"job.sql": "INSERT INTO dst SELECT i FROM nowhere"})
    assert shell.rules() == ["unknown-table"]
    assert shell.residents() == {resident}
    assert (shell.cache / "resident").stat().st_mode & 0o777 == 0o700

    project.write({"more.sql": f"CREATE TABLE topic (i INT) {kafka('t')}"})
    assert shell.rules() == ["unknown-table"]
    [successor] = shell.residents() - {resident}  # it needs other jars

    os.kill(successor, signal.SIGKILL)
    project.write({"onceql.toml": "nonsense = 1"})
    assert shell.rules() == ["settings"]
    shell.expect_none()  # with no JVM, it has nothing to keep warm


@pytest.mark.parametrize(("settings", "using"), [('jars = ["f.jar"]', ""), ("", "USING JAR 'f.jar'")])
def test_a_rebuilt_jar_is_read_afresh(project, shell, tmp_path, settings, using):
    job = f"CREATE FUNCTION f AS 'F' {using}; INSERT INTO dst SELECT f(i) FROM src"
    project.write({"onceql.toml": settings, "job.sql": job})
    for takes, expected in (("Integer", []), ("Boolean", ["flink"])):
        (tmp_path / "F.java").write_text(
            f"public class F extends org.apache.flink.table.functions.ScalarFunction {{ public int eval({takes} x) {{ return 1; }} }}"
        )
        compile_jar([tmp_path / "F.java"], project.root / "f.jar", JarCache.of_user())
        assert shell.rules() == expected


@pytest.mark.long
def test_it_answers_for_no_other_version_than_it_is_asked_about(project, shell):
    project.write({"job.sql": "INSERT INTO dst SELECT i AS variant FROM src"})
    assert shell.rules() == []
    assert shell.rules("--flink-version", "2.3") == ["reserved-word"]
    project.write({"job.sql": "INSERT INTO dst SELECT i + 1 AS variant FROM src"})
    assert shell.rules() == []


def test_it_stops_with_a_caller_that_is_interrupted(shell):
    with shell.start("check") as caller:
        assert "Checking" in caller.stderr.readline()
        caller.terminate()
        assert "interrupted" in caller.stdout.read()
    shell.expect_none()


def test_a_socket_that_others_could_reach_is_not_used(shell):
    (shell.cache / "resident").mkdir()
    (shell.cache / "resident").chmod(0o777)
    assert shell.rules() == []
    assert not shell.residents()
