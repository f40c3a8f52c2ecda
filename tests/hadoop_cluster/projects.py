"""A process has one Java and one login, so each command of these tests gets a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from support import Folder


def inline(**settings):
    """Return a table of TOML."""
    return "{ " + ", ".join(f"{key} = {json.dumps(str(value))}" for key, value in settings.items()) + " }"


class InstalledCommand(Folder):
    """Its environment is `team`. `variables` are set for each command."""

    def __init__(self, root):
        super().__init__(root, "--env", "team")
        self.variables = {"KRB5CCNAME": f"FILE:{root}/no-ticket"}

    def configure(self, *lines):
        return self.write({"onceql.toml": "\n".join(["[env.team]", *lines])})

    def run(self, *arguments, exits=0):
        command = [Path(sys.executable).with_name("onceql"), "-C", self.root, *self.options, *arguments]
        done = subprocess.run(command, env=os.environ | self.variables, capture_output=True, text=True)
        output = done.stdout + done.stderr
        assert exits in (None, done.returncode), output
        assert "error[internal]" not in output, output
        return SimpleNamespace(stdout=done.stdout, output=output)

    def python(self, program):
        """Return what it prints. It gets the project's folder as its argument."""
        command = [sys.executable, "-c", program, self.root]
        done = subprocess.run(command, env=os.environ | self.variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
