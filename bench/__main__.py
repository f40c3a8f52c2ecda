import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import audits, catalogs, checks, daemon, editor, footprints, growth, nexmark, throughput, upgrades
from bench.figures import HEADING
from bench.servers import started

PARTS = {
    module.__name__.removeprefix("bench."): module
    for module in (checks, catalogs, daemon, editor, growth, upgrades, throughput, nexmark, audits, footprints)
}

parser = argparse.ArgumentParser("python -m bench")
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
parser.add_argument("--repeat", type=int, default=3)
parser.add_argument("--scale", type=float, default=1, help="times the tables, jobs and records")
asked = parser.parse_args()

print(HEADING)
with TemporaryDirectory(prefix="onceql-bench-") as home, started(Path(home)) as servers:
    for name in asked.parts or PARTS:
        for row in PARTS[name].measure(servers, asked.repeat, asked.scale):
            print(row, flush=True)
