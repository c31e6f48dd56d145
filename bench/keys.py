"""How soon the explorer answers: opening each view, keys beside a busy job, and a huge payload."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

from bench.corpus import BESIDE_RARE_WORD, RARE_WORD
from bench.rows import TWO_FRAMES, Row, Timing, median
from bench.terminal import DOWN, ENTER, ESCAPE, PAGE_DOWN, PAGE_UP, UP, Terminal, visible

FLOOD = """
import sys, time
began = time.monotonic()
for tick in range(12000):
    sys.stdout.write("".join(f"flood line {tick} {n} of a busy job\\n" for n in range(500)))
    time.sleep(max(0, began + tick / 100 - time.monotonic()))
"""
# The keys that lead there, the key that is timed, and words of its first data and of its last.
VIEWS = {
    "Problems": ("", "2", "POST /", "POST /"),
    "Operations": ("", "3", "ORD-", " operations"),
    "Notifications": ("", "4", "→ pager", " notifications"),
    "Pipelines": ("", "5", "catalogue-audit", "Moves catalogue"),
    "The Dashboard": ("", "6", "% success", "Top problems"),
    "A failed run": ("e", ENTER, "line 9 of 9", "line 9 of 9"),
    "Its Summary": ("e" + ENTER, "4", "Cause", "Cause"),
    "Its comparison with the last good run": ("e", "d", "Likeliest", "Likeliest"),
}
_MOVES = [DOWN, DOWN, PAGE_DOWN, UP, PAGE_UP] * 4
_HISTORY = [*[DOWN, DOWN, PAGE_DOWN, "}", "e", UP] * 8, "G", "g", "/", *"order-sy", ENTER, ESCAPE]
_FILTERS = ("status:failed", "is!=unresolved", "env:staging since:90d")
_COUNTS = re.compile(r"[\d\s.,:]*(?:(?:ms|[smh]|[kMG]?B|lines)[\d\s.,]*)*")


class _BesideFlood(Terminal):
    def timed(self, key):
        """Seconds until the first frame and the last. The job's figures tick, whatever the key."""
        self.send(key)
        moments = []
        deadline = self._since + 5
        while frame := self._read(deadline - time.perf_counter()):
            if not _COUNTS.fullmatch(visible(frame)):
                moments.append(time.perf_counter())
                deadline = moments[-1] + 0.1
        if not moments:
            raise TimeoutError(f"The key {key!r} drew nothing")
        return moments[0] - self._since, moments[-1] - self._since


def _p95(values):
    return sorted(values)[int(len(values) * 0.95)]


def views(bench):
    def opened(before, key, *ready):
        with Terminal(*bench.runglass()) as terminal:
            terminal.until("production")
            terminal.settle()
            terminal.send(before).settle()
            return terminal.send(key).milestones("", *ready)

    for name, way in VIEWS.items():
        yield Timing(name, *median(partial(opened, *way)))


@contextmanager
def _flood(bench):
    command = bench.runglass("exec", "--name", "flood", "--", sys.executable, "-c", FLOOD)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
        try:
            yield
        finally:
            job.terminate()


def history_keys(bench):
    with _BesideFlood(*bench.runglass()) as terminal, _flood(bench):
        terminal.until("flood")
        terminal.settle(0.2, at_most=1)
        still = _p95([terminal.timed(key)[1] for key in _HISTORY])
    work = "A key in the history until the screen is still, while a job logs 50,000 lines/s (p95)"
    yield Row(work, still, "s", goal=TWO_FRAMES)


def keys(bench):
    def typed(*filters):
        return [key for text in filters for key in ("/", *text, ENTER, ESCAPE)]

    def session(before, presses, *arguments):
        with _BesideFlood(*bench.runglass(*arguments)) as terminal:
            terminal.until("help")
            for key in ("", *before):
                terminal.send(key).settle(1, at_most=3)
            return [_p95(each) for each in zip(*map(terminal.timed, presses), strict=True)]

    in_log = ("open", bench.run_named("big-log"))
    sessions = {
        "Filters of the history": ("", typed(*_FILTERS)),
        "Going between the tabs": ("234561", "234561" * 4),
        "Moves in Problems": ("2", _MOVES),
        "Filters of Problems": ("2", typed("order", "since:7d")),
        "Moves in Operations": ("3", _MOVES),
        "Filters of Operations": ("3", typed("status:failed")),
        "Moves in Notifications": ("4", _MOVES),
        "Filters of Notifications": ("4", typed("status:failed")),
        "Moves in Pipelines": ("5", _MOVES),
        "Moves in the Dashboard": ("6", _MOVES),
        "A run, its tabs and back": ("e", [ENTER, *"2341", "q", "e"] * 3),
        "Moves in a long log": ("g", _MOVES, *in_log),
        "The menu and the help": ("", [":", *"retry", ESCAPE, "?", ESCAPE] * 3),
    }
    with _flood(bench):
        for name, way in sessions.items():
            yield Timing(name, *session(*way))


def payload_keys(bench):
    def meanwhile(terminal, key, done):
        """The slowest answer to the keys that are pressed until the work is done, and its time."""
        began, answers = time.perf_counter(), [terminal.send(key).milestones("")[0]]
        while True:
            terminal.send(UP if len(answers) % 2 == 0 else DOWN)
            answers.append(terminal.milestones("▌")[0])
            if done in terminal.seen + terminal.text(0.02):
                return max(answers), time.perf_counter() - began

    def session():
        with Terminal(*bench.runglass("open", bench.run_named("large-payload"))) as terminal:
            terminal.until("Payloads")
            terminal.send("2").settle()
            pretty = meanwhile(terminal, ENTER, "line ")
            terminal.settle()
            paged = [terminal.send(key).milestones("")[0] for key in _settled(terminal, "G")]
            terminal.send("g/").settle()
            found = terminal.send(RARE_WORD + ENTER).milestones("", BESIDE_RARE_WORD)
            return *pretty, max(paged), *found

    slowest, pretty, paged, *found = median(session)
    size = f"{50 * bench.runs / 10**6:g} MB"
    yield Timing(f"Prettify {size}, with keys pressed throughout", slowest, pretty)
    yield Timing("Jump to its end, and page back", paged, paged)
    yield Timing("Find its last word", *found)


def _settled(terminal, first):
    for key in (first, *[PAGE_UP] * 10):
        yield key
        terminal.settle(0.1)
