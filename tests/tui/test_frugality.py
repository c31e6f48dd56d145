"""Counts that are the same on any machine: bytes to a real terminal, and modules at the start."""

import os
import subprocess
import sys
from contextlib import suppress

import pyte

from runglass.model import times
from runglass.model.events import RunQueued
from runglass.model.status import Level, Trigger
from runglass.record.recorder import Recorder
from runglass.tui.tabs import RUN_SCREEN, TABS
from tests.support.factories import add_run
from tests.support.waiting import until
from tests.tui.test_terminal import explorer_in_a_terminal

COLUMNS, ROWS = 120, 40
DOWN, PAGE_DOWN = "\x1b[B", "\x1b[6~"

# Each beat of the explorer's clock leaves a mark that draws nothing.
BEAT = b"\0"
SCRIPT = """
from runglass.config.home import Home
from runglass.tui import watching
from runglass.tui.launch import explore
from runglass.tui.screens.history import HistoryScreen

async def tick(screen, tick=HistoryScreen.tick):
    await tick(screen)
    screen.app.write_to_terminal("\\0")

HistoryScreen.tick, watching._HEARTBEAT_SECONDS = tick, 0.05
explore(Home.locate(), None)
"""


class Display:
    """What a terminal shows, and how many bytes that took."""

    def __init__(self, terminal):
        self._descriptor = terminal.descriptor
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self.screen)
        self.sent = b""

    async def until(self, condition, keys=""):
        self.sent = b""
        os.write(self._descriptor, keys.encode())

        def met():
            with suppress(OSError):
                while more := os.read(self._descriptor, 1 << 20):
                    self.sent += more
                    self._stream.feed(more)
            return condition()

        await until(met)
        return len(self.sent.replace(BEAT, b""))

    async def shows(self, text, keys=""):
        return await self.until(lambda: text in "\n".join(self.screen.display), keys)

    async def beats(self, count):
        return await self.until(lambda: self.sent.count(BEAT) >= count)


def message(n):
    return f"invoice for ORD-{n:07} accepted" + ", and sent on" * (n % 4)


async def test_moving_in_a_log_sends_little_and_leaves_nothing_behind(store):
    def fill(recording):
        for n in range(1, 201):
            recording.log(Level.INFO, message(n))

    await add_run(store, "order-sync", fill=fill)
    with explorer_in_a_terminal(SCRIPT, COLUMNS, ROWS) as terminal:
        display = Display(terminal)
        await display.shows("order-sync")
        await display.shows(message(200), "\r")
        await display.shows("line 1 of", "g")
        await display.shows("line 36 of", PAGE_DOWN)
        assert await display.shows("line 71 of", PAGE_DOWN) < 2500
        shown = [row[row.index("invoice") : -1].rstrip() for row in display.screen.display[2:38]]
        assert shown == [message(n) for n in range(71, 107)]
        await display.shows("line 72 of", DOWN)
        assert await display.shows("line 73 of", DOWN) < 480


async def test_a_line_added_to_a_followed_log_scrolls_the_rest(store, home):
    with Recorder(home) as recorder, explorer_in_a_terminal(SCRIPT, COLUMNS, ROWS) as terminal:
        recording = recorder.begin(RunQueued("order-sync", Trigger.API, times.now()))
        recording.start()
        for n in range(1, 201):
            recording.log(Level.INFO, message(n))
        display = Display(terminal)
        await display.shows("order-sync")
        await display.shows(message(200), "\r")
        await display.shows("line 200 of")
        recording.log(Level.INFO, message(201))
        assert await display.shows("line 201 of") < 1200
        shown = [row[row.index("invoice") : -1].rstrip() for row in display.screen.display[2:38]]
        assert shown == [message(n) for n in range(166, 202)]


async def test_an_idle_history_sends_nothing(store):
    await add_run(store, "order-sync")
    with explorer_in_a_terminal(SCRIPT, COLUMNS, ROWS) as terminal:
        display = Display(terminal)
        await display.shows("Today")
        await display.beats(10)
        assert await display.beats(10) == 0


async def test_escape_alone_is_a_key(store):
    await add_run(store, "order-sync")
    with explorer_in_a_terminal(SCRIPT, COLUMNS, ROWS) as terminal:
        display = Display(terminal)
        await display.shows("order-sync")
        await display.shows("No run matches", "/é\r")
        await display.shows("order-sync", "\x1b")


def test_no_tab_waits_for_the_libraries_that_check_files():
    tabs = ", ".join(place.split(":")[0] for place in TABS.values())
    script = f"import sys, {RUN_SCREEN}, {tabs}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"pydantic", "jinja2", "httpx2", "ruamel.yaml", "genson"}.isdisjoint(modules)


def test_the_first_rows_need_few_modules():
    script = "import sys, runglass.tui.app, runglass.tui.screens.history; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    later = {"pydantic", "httpx2", "jinja2", "msgspec", "zstandard", "runglass.model.events"}
    assert later.isdisjoint(modules)
    assert sum(name.startswith("runglass") for name in modules) <= 60
