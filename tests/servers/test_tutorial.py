"""Runs docs/tutorial.md: each `sh` block in a shell, which must print the lines of the `text` block after it."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from support import REPOSITORY, Folder, eventually

STEP = re.compile(r"(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")


def run(script, shown, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, text=True, **pipes)
    assert done.returncode == int("# exits 1" in script), done.stdout
    for line in shown.splitlines():
        assert " ".join(line.split()) in " ".join(done.stdout.split()), done.stdout


def test_the_tutorial_does_what_it_says(tmp_path):
    steps, folder = STEP.findall((REPOSITORY / "docs/tutorial.md").read_text()), tmp_path
    assert len(steps) > 8
    try:
        for script, shown in steps:
            step = partial(run, script, shown, folder)
            eventually(step) if script.startswith('onceql sql "SELECT') else step()
            folder = folder.joinpath(*re.findall(r"(?m)^cd (\S+)", script))
        assert not Folder(folder).processes()
    finally:
        Folder(tmp_path / "shop").run("down", "--wipe")
