import subprocess
import sys

import pytest


def test_a_finding_shows_its_line_as_text(project):
    project.write({"a.sql": "SELECT '[red]\x1b[2J茶', nope"})
    assert project.run("check", exits=1).stdout.splitlines()[:3] == [
        "error[unknown-column] a.sql:1:22",
        "  1 | SELECT '[red]\ufffd[2J茶', nope",
        "    |                       ^^^^",
    ]


def test_init_writes_a_clean_project_and_overwrites_nothing(project):
    project.write({".gitignore": "mine"}).run("init")
    assert project.json("check") == {"findings": [], "tables": 2, "views": 0, "jobs": 1}
    assert [each["passed"] for each in project.json("test")["tests"]] == [True]
    assert {"mine", ".env"} <= set((project.root / ".gitignore").read_text().split())
    assert "already exists" in project.refusal("init")["message"]


@pytest.mark.parametrize(
    "arguments", [["nope"], ["apply", "--allow", "all"], ["run", "j", "--var", "x"], ["sql", "--x"]]
)
def test_wrong_usage_exits_2(project, arguments):
    assert "Usage" in project.run(*arguments, exits=2).output


def test_an_unknown_environment_is_named(project):
    assert "`prod`" in project.write({"onceql.toml": "[env.prod]"}).refusal("--env", "prd", "plan")["fix"]


def test_a_cluster_that_is_down_gets_one_message(project, tripwire):
    project.write({"onceql.toml": f"[env.prod]\nflink = 'http://{tripwire.address}'\nsavepoints = '/s'"})
    assert tripwire.address in project.refusal("--env", "prod", "apply", "--yes")["message"]


def test_help_loads_no_java():
    probe = "import sys, onceql.cli.main; print('jpype' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "False\n"


def test_check_reports_on_the_paths_that_it_is_given(project):
    project.write({"bad.sql": "CREATE VIEW v AS SELECT nope", "good/a.sql": "SELECT 1", "user.sql": "SELECT * FROM v"})
    assert project.json("check", "good")["findings"] == []
    assert project.refusal("check", "user.sql")["file"] == "bad.sql"
