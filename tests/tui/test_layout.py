"""Screens, cell for cell. After a change that you meant, run with RUNGLASS_SNAPSHOTS=write."""

import os
import time
from pathlib import Path

import pytest

from runglass.model import times
from runglass.model.status import Status
from runglass.tui.drawing.spans import Span
from runglass.tui.screens.page import Page
from tests.support.factories import add_run
from tests.tui.driving import exploring
from tests.tui.samples import add_failed_sync

FOLDER = Path(__file__).parent / "snapshots"
NOON = 1_709_553_600_000


@pytest.fixture
async def unchanging(store, monkeypatch):
    """The same runs at the same moment, on any machine."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        patch.setattr(times, "now", lambda: NOON)
        patch.setattr(Page, "_home", lambda _, width: [Span("~/runglass")] * (width >= 10))
        await add_run(store, "stock-check", at=NOON - times.DAY, environment="staging")
        low = {"error": "SKU-4 has 2 left, and the next delivery is not due for another nine days"}
        await add_run(store, "stock-check", Status.WARNINGS, at=NOON - 2 * times.HOUR, end=low)
        await add_failed_sync(store, at=NOON - times.HOUR)
        await store.write(lambda sql: sql.execute("UPDATE runs SET host = 'worker-1'"))
        yield store
    time.tzset()


@pytest.mark.parametrize(
    ("name", "size", "keys", "words"),
    [
        ("history", (80, 24), "", "score"),
        ("history", (40, 10), "", "3 runs"),
        ("history-ascii", (80, 14), "", "score"),
        ("problems", (80, 24), "2", "latest run"),
        ("problems", (200, 18), "2", "latest run"),
        ("dashboard", (40, 10), "6", "Top problems"),
        ("dashboard", (120, 30), "6", "Median"),
        ("logs", (80, 24), "enter", "line "),
        ("transactions", (120, 20), "enter 3", "total is missing"),
        ("help", (120, 40), "?", "Signs"),
    ],
    ids=str,
)
async def test_a_screen_is_laid_out_as_before(unchanging, name, size, keys, words):
    path = FOLDER / f"{name}-{size[0]}x{size[1]}.txt"
    async with exploring(unchanging, size=size, ascii_only="ascii" in name) as user:

        def picture():
            # What shows behind a dialog depends on whether that had been painted yet.
            is_dialog = not isinstance(user.app.screen, Page)
            rows = [row for row in user.rows if not is_dialog or row[0] in "╭│╰"]
            return "".join(f"{row.rstrip()}\n" for row in rows)

        await user.press(*keys.split())
        await user.sees(words)
        if os.environ.get("RUNGLASS_SNAPSHOTS") == "write":
            await user.pilot.pause(0.5)
            path.write_text(picture(), "utf-8")
        await user.waits(lambda: picture() == path.read_text("utf-8"))
