"""Using the explorer as a person does: by keys and mouse, reading only what is on screen."""

import re
from base64 import b64decode
from contextlib import asynccontextmanager

from rich.cells import cell_len
from textual import events
from textual.keys import _character_to_key

from runglass.tui.app import Explorer
from tests.support.waiting import until


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot
        self.sent = []
        app.write_to_terminal = self.sent.append

    @property
    def rows(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.rows)

    @property
    def selected(self):
        """The rows that have a cursor."""
        return "\n".join(row for row in self.rows if "▌" in row)

    @property
    def clipboard(self):
        return b64decode(re.search(r"52;c;(.*?)\a", self.sent[-1])[1]).decode() if self.sent else ""

    async def press(self, *keys):
        """All at once, as when they are typed ahead over a slow link."""
        for key in keys:
            single = len(key) == 1
            event = events.Key(_character_to_key(key) if single else key, key if single else None)
            self.app.post_message(event)
        await self.settle()

    async def settle(self):
        done = []
        self.app.call_later(done.append, True)
        await until(lambda: done or not self.app.is_running)

    async def sees(self, *texts, selected=False):
        await self.waits(
            lambda: all(t in (self.selected if selected else self.text) for t in texts)
        )

    async def loses(self, text):
        await self.waits(lambda: text not in self.text)

    async def waits(self, condition):
        try:
            await until(condition, limit=30)
        except TimeoutError:
            raise AssertionError(f"The screen shows:\n{self.text}") from None

    async def place_of(self, text):
        await self.sees(text)
        await self.pilot.pause()
        await self.waits(lambda: not self.app.screen._layout_required and text in self.text)
        y, row = next((y, row) for y, row in enumerate(self.rows) if text in row)
        return cell_len(row[: row.index(text)]), y

    async def mouse(self, kind, x, y):
        self.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, x, y))
        await self.pilot.pause(0)

    async def click(self, text):
        place = await self.place_of(text)
        await self.mouse(events.MouseDown, *place)
        await self.mouse(events.MouseUp, *place)
        await self.settle()

    async def drag(self, start, end):
        await self.mouse(events.MouseDown, *start)
        await self.mouse(events.MouseMove, *end)
        await self.mouse(events.MouseUp, *end)


@asynccontextmanager
async def exploring(store, run=None, size=(80, 24), **options):
    app = Explorer(store, run.id if run else None, **options)
    async with app.run_test(size=size, tooltips=True) as pilot:
        user = User(app, pilot)
        await user.sees("? help")
        yield user
