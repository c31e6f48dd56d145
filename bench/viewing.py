"""The explorer, beside lnav, toolong and mitmproxy."""

import os
import shutil
import statistics
import subprocess
import sys
import time

from bench.corpus import BESIDE_RARE_WORD, LAST_WORD, RARE_ORDER, RARE_WORD
from bench.rows import Row, installed, median, seconds
from bench.terminal import DOWN, ENTER, PAGE_DOWN, Terminal

BARE_APP = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("production")
Bare().run()
"""


class _Lnav(Terminal):
    """It stays put if a search outlasts Enter, so this presses `n` until the match shows."""

    _searching = False

    def send(self, keys=""):
        self._searching = keys.startswith("/")
        return super().send(keys)

    def until(self, text, patience=120):
        try:
            return super().until(text, patience)
        finally:
            self._searching = False

    def _read(self, seconds):
        deadline = time.perf_counter() + seconds
        while self._searching and time.perf_counter() < deadline:
            if more := super()._read(0.05):
                return more
            os.write(self._pty, b"n")
        return super()._read(deadline - time.perf_counter())


def _lnav(bench, path):
    # A home of its own each time: lnav would otherwise restore its last position and filters.
    home = bench.scratch / f"lnav-{time.monotonic_ns()}"
    home.mkdir()
    return _Lnav("lnav", path, env={"HOME": str(home)})


def long_log(bench):
    log, run = bench.folder / "big.log", bench.run_named("big-log")

    def session(terminal, top, find, keep):
        with terminal:
            opened = terminal.until(LAST_WORD)
            terminal.settle()
            terminal.send(top).settle()
            paged = statistics.median(terminal.send(PAGE_DOWN).settle(0.2)[0] for _ in range(5))
            found = terminal.send(find + RARE_WORD + ENTER).until(BESIDE_RARE_WORD, 10)
            terminal.settle()
            terminal.send(top).settle()
            kept = terminal.send(keep + RARE_WORD + ENTER).until(BESIDE_RARE_WORD, 10)
            return opened, found, kept, terminal.peak_mib(), paged

    def toolong():
        with Terminal("tl", log) as terminal:
            return terminal.until(LAST_WORD)

    ours = median(lambda: session(Terminal(*bench.runglass("open", run)), "g", "/", "&"))
    lnav = [None] * 5
    if installed("lnav"):
        lnav = median(lambda: session(_lnav(bench, log), "g", "/", ":filter-in "))
    work = f"Launch to the last of {bench.runs:,} lines"
    yield Row(work, ours[0], "s", "toolong", installed("tl") and median(toolong), 2)
    yield Row(work, ours[0], "s", "lnav", lnav[0], 1)
    yield Row("Find a rare word in them", ours[1], "s", "lnav", lnav[1], 4)
    yield Row("Filter to it", ours[2], "s", "lnav", lnav[2], 4)
    yield Row("Peak memory for that", ours[3], "MiB", "lnav", lnav[3], 1)
    yield Row("Sent for a page-down", ours[4], "B", "lnav", lnav[4], 0.5)


def first_rows(bench):
    def launch(*command):
        with Terminal(*command) as terminal:
            return terminal.until("production"), terminal.peak_mib()

    def in_turn():
        # A busy moment on the machine then falls on all three alike.
        small, bare = launch(*bench.runglass(home="small")), launch(sys.executable, "-c", BARE_APP)
        return *launch(*bench.runglass()), small[0], bare[0]

    large, memory, small, bare = median(in_turn, 9)
    work = f"Launch to the first rows of {bench.runs:,} runs"
    yield Row(work, large, "s", "a bare Textual app", bare, 1 / 1.6)
    yield Row(work, large, "s", "100 runs", small, 1 / 1.1)
    yield Row("Memory then", memory, "MiB", goal=80)
    with Terminal(*bench.runglass()) as terminal:
        terminal.until("production")
        terminal.settle(7, at_most=10)
        before = terminal.cpu_seconds()
        sent = terminal.settle(10, at_most=10)[0]
        yield Row("Sent in 10 idle seconds", sent, "B", goal=0)
        yield Row("CPU while idle", (terminal.cpu_seconds() - before) * 10, "%", goal=0.5)


def live_line(bench):
    def delay(terminal, write):
        with terminal:
            terminal.until("opening")
            terminal.settle(1.5)
            delays = []
            for letter in "abcdefghijk":
                terminal.send()
                write(f"2026-10-01T12:00:00.000Z INFO arrived{letter * 9}\n")
                delays.append(terminal.until(letter * 9))
                terminal.settle(0.237)
            return statistics.median(delays)

    opening = "2026-10-01T12:00:00.000Z INFO opening\n"
    command = bench.runglass("exec", "--", "cat", home="live")
    with subprocess.Popen(command, stdin=-1, stdout=-3, text=True, bufsize=1) as job:
        job.stdin.write(opening)
        time.sleep(1)
        ours = delay(Terminal(*bench.runglass("open", "last", home="live")), job.stdin.write)
    for peer, program, goal in (("lnav", "lnav", 3), ("toolong", "tl", 1)):
        theirs, path = None, bench.scratch / f"{peer}.log"
        if installed(program):
            with path.open("w", buffering=1) as file:
                file.write(opening)
                theirs = delay(
                    _lnav(bench, path) if peer == "lnav" else Terminal("tl", path), file.write
                )
        yield Row("A job's new line, to the screen", ours, "s", peer, theirs, goal)


def many_calls(bench):
    har, calls = bench.folder / "calls.har", bench.runs // 50

    def opened():
        with Terminal(*bench.runglass("open", "last", home="calls")) as terminal:
            took = terminal.until("/orders/n")
            terminal.settle()
            terminal.send("g").settle()
            return took, statistics.median(terminal.send(DOWN).settle(0.2)[0] for _ in range(5))

    def imported():
        shutil.rmtree(bench.scratch / "calls", ignore_errors=True)
        return seconds(bench.runglass("import", har, home="calls"))

    importing, (opening, moved) = median(imported), median(opened)
    loading = their_move = None
    if installed("mitmproxy"):
        settings = f"confdir={bench.scratch / 'mitmproxy'}"
        with Terminal("mitmproxy", "--no-server", "--set", settings, "-r", har) as terminal:
            loading = terminal.until(f"/{calls}]")
            terminal.settle(1)
            their_move = statistics.median(terminal.send(DOWN).settle(0.2)[0] for _ in range(5))
    yield Row(
        f"Import and open {calls:,} HTTP calls", importing + opening, "s", "mitmproxy", loading, 5
    )
    yield Row("Open them again", opening, "s", "mitmproxy", loading, 50)
    yield Row("Sent for a cursor move in their log", moved, "B", "mitmproxy", their_move, 2)


def large_payload(bench):
    def first_screen(run):
        with Terminal(*bench.runglass("open", run)) as terminal:
            terminal.until("Payloads")
            terminal.settle()
            return terminal.send("2").until("firstfield")

    small, large = (bench.run_named(f"{size}-payload") for size in ("small", "large"))
    ours, theirs = median(lambda: first_screen(large)), median(lambda: first_screen(small))
    yield Row(
        f"First screen of a {50 * bench.runs / 10**6:g} MB payload", ours, "s", "5 KB", theirs, 0.5
    )


def search(bench):
    def in_explorer():
        with Terminal(*bench.runglass()) as terminal:
            terminal.until("production")
            terminal.settle()
            terminal.send("S").settle()
            return terminal.send(RARE_ORDER + ENTER).until(BESIDE_RARE_WORD)

    def grep():
        # Not to /dev/null, for which grep stops at the first match.
        began = time.perf_counter()
        subprocess.check_output(["grep", "-F", RARE_ORDER, bench.folder / "all.txt"])
        return time.perf_counter() - began

    work = f"An order id in {bench.runs * 10:,} lines and all bodies, in the explorer"
    yield Row(work, median(in_explorer), "s", "grep -F", median(grep), 10)
