"""Writes an archive of Flink's classes for the tests, which start over a hundred JVMs and mostly no daemon.

Run as: class_archive.py ARCHIVE
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from onceql.flink.class_archive import write_archive
from onceql.flink.distribution import JAVA_HOME, flink_jars

with TemporaryDirectory() as folder:
    loaded = Path(folder, "loaded.txt")
    options = {"ONCEQL_RESIDENT": "0", "ONCEQL_JAVA_OPTIONS": shlex.quote(f"-XX:DumpLoadedClassList={loaded}")}
    for arguments in (["init", "project"], ["-C", "project", "test"]):
        command = [sys.executable, "-m", "onceql", *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | options, check=True, stdout=subprocess.DEVNULL)
    write_archive(Path(sys.argv[1]), loaded, JAVA_HOME, flink_jars())
