"""Runs docs/tutorial.md. Each `sh` block must print the lines of the `text` block after it."""

import re
import shlex
import subprocess
from functools import partial

from support import REPOSITORY, eventually

STEP = re.compile(r"(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")
COMMAND = re.compile(r"(?ms)^[^\n]*<<'SQL'\n.*?^SQL$|^[^\n]+")


def run(script, shown, here):
    """onceql runs in this process, which saves a JVM's start for each command."""
    said = ""
    for command in COMMAND.findall(script):
        program, *arguments = shlex.split(command, comments=True)
        if program == "onceql":
            said += here.run(*arguments, exits=int(command.endswith("# exits 1"))).output
        elif program == "cd":
            here.root /= arguments[0]
        else:
            subprocess.run(["bash", "-c", command], cwd=here.root, check=True)
    for line in shown.splitlines():
        assert " ".join(line.split()) in " ".join(said.split()), said


def test_the_tutorial_does_what_it_says(project):
    steps = STEP.findall((REPOSITORY / "docs/tutorial.md").read_text())
    assert len(steps) > 8
    try:
        for script, shown in steps:
            step = partial(run, script, shown, project)
            eventually(step) if script.startswith('onceql sql "SELECT') else step()
        assert not project.processes()
    finally:
        project.run("down", "--wipe")
