"""Timings, and the table's rows."""

import os
import subprocess
import time
from dataclasses import dataclass, field
from statistics import median
from tempfile import TemporaryFile

HEADING = "| Work | Baseline | onceql | Times faster | Target | Notes |\n|---|---|---|---|---|---|"


@dataclass
class Ratio:
    work: str
    target: float
    baseline: list[float] = field(default_factory=list)
    ours: list[float] = field(default_factory=list)
    note: str = ""

    @property
    def times_faster(self) -> float:
        return median(self.baseline) / median(self.ours)

    def __str__(self) -> str:
        return row(self.work, spread(self.baseline), spread(self.ours), self.times_faster, self.target, self.note)


def row(work: str, baseline: str, ours: str, times_faster: float, target: float, note: str = "") -> str:
    outcome = "met" if times_faster >= target else "**missed**"
    return f"| {work} | {baseline} | {ours} | {times_faster:.2f} | {target:.3g}: {outcome} | {note} |"


def fact(work: str, ours: str, note: str) -> str:
    return f"| {work} | | {ours} | | | {note} |"


def spread(seconds: list[float]) -> str:
    return f"{in_seconds(median(seconds))} s ({in_seconds(min(seconds))} to {in_seconds(max(seconds))})"


def in_seconds(seconds: float) -> str:
    return f"{seconds:.2f}" if seconds < 2 else f"{seconds:.1f}"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: int
    output: str


def timed(command: list[object], **options: object) -> Run:
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.monotonic()
        child = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, **options)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - start
        output.seek(0), errors.seek(0)
        assert status == 0, output.read()[-2000:] + errors.read()[-2000:]
        return Run(seconds, usage.ru_maxrss >> 10, output.read())
