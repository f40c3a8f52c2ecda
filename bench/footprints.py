"""What each example's sandbox takes."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.figures import fact, timed
from bench.servers import ONCEQL, Servers


def measure(servers: Servers, repeat: int, scale: float) -> Iterator[object]:
    for example in sorted((Path(__file__).parents[1] / "examples").glob("*/")):
        root = shutil.copytree(example, servers.home / example.name, ignore=shutil.ignore_patterns(".onceql"))
        try:
            applied = timed([*ONCEQL, "-C", root, "apply", "--yes"])
            running = [
                psutil.Process(json.loads(each.read_text())["pid"]) for each in root.glob(".onceql/local/*/*.pid")
            ]
            memory = sum(each.memory_info().rss for each in running) >> 20
            opened = {file.path for each in running for file in each.open_files()}
            named = {path for each in running for word in each.cmdline() for path in word.partition("=")[2].split(":")}
            jars = {Path(each) for each in opened | named if each.endswith(".jar")}
            download = sum(each.stat().st_size for each in jars if each.is_relative_to(servers.jars.folder)) >> 20
        finally:
            timed([*ONCEQL, "-C", root, "down", "--wipe"])
        note = f"its servers hold {memory:,} MB, and use {download} MB of downloaded jars"
        yield fact(f"sandbox of `{example.name}`, to the first checkpoint", f"{applied.seconds:.0f} s", note)
