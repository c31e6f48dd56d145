"""A line of the results, and what every measurement needs."""

import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from bench.corpus import RUNGLASS

REPEATS = 3
TWO_FRAMES = 0.033


@dataclass
class Row:
    work: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    goal: float | None = None
    """How many times better than the peer it should be; or, with no peer, its upper limit."""

    def brief(self):
        return f"| {self.work} | {_figure(self.ours, self.unit)} |"

    def __str__(self):
        figures = [self.work, _figure(self.ours, self.unit)]
        if not self.peer:
            met = "" if self.goal is None else "met" if self.ours <= self.goal else "**missed**"
            limit = "" if self.goal is None else f"≤ {_figure(self.goal, self.unit)}"
            figures += ["", "", limit, met]
        elif self.theirs is None:
            figures += [f"{self.peer}: not installed", "", f"{self.goal:.3g}×", ""]
        else:
            better = (
                self.ours / self.theirs if self.unit.endswith("/s") else self.theirs / self.ours
            )
            met = "met" if better >= self.goal else "**missed**"
            figures += [
                f"{self.peer} {_figure(self.theirs, self.unit)}",
                f"{better:.3g}×",
                f"{self.goal:.3g}×",
                met,
            ]
        return f"| {' | '.join(figures)} |"


class Timing:
    """How soon the screen answered a key, which is what has a goal, and then the later moments."""

    def __init__(self, work, *moments):
        self.work, self.moments = work, moments

    def __str__(self):
        met = "met" if self.moments[0] <= TWO_FRAMES else "**missed**"
        return f"| {' | '.join([self.work, *(_figure(m, 's') for m in self.moments), met])} |"


def _figure(value, unit):
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


@dataclass
class Bench:
    folder: Path
    scratch: Path
    runs: int

    def runglass(self, *arguments, home="large"):
        path = self.folder / home if home in ("small", "large") else self.scratch / home
        return [RUNGLASS, "--home", str(path), *map(str, arguments)]

    def run_named(self, name):
        return (
            subprocess.check_output(self.runglass("ls", name), text=True).splitlines()[1].split()[0]
        )


def median(measure, repeats=REPEATS):
    """`measure` gives a number, or a tuple of them."""
    results = [measure() for _ in range(repeats)]
    if isinstance(results[0], tuple):
        return tuple(map(statistics.median, zip(*results, strict=True)))
    return statistics.median(results)


def seconds(command, **options):
    began = time.perf_counter()
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True, **options
    )
    return time.perf_counter() - began


def installed(program):
    found = shutil.which(program)
    return Path(found).resolve() if found else None
