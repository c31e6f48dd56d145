"""Keys that come before the rows that they are meant for."""

import asyncio
import math

import pytest

from runglass.config import looks
from runglass.insight import stats
from runglass.model.status import Status
from runglass.notify import wake
from runglass.tui import jobs
from tests.support.factories import add_run
from tests.support.notifying import Post, configure, hook
from tests.support.orders import order_run
from tests.tui.driving import exploring
from tests.tui.samples import add_failed_sync


@pytest.fixture(autouse=True)
def slow_store(monkeypatch):
    """No job ends in the moment that its own key waits, nor takes longer than the next would."""
    monkeypatch.setattr(jobs, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(jobs, "_LOOKUP_SECONDS", 600)


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ("2M", "Mark run 2 as resolved"),
        ("3/item:ORD-1\nM", "Mark run 1 as resolved"),
        ("4r", "Resend notification"),
        ("6\n", " 2 of 2 "),
        ("SORD-1\nM", "Mark run 1 as resolved"),
    ],
)
async def test_a_key_waits_for_the_rows_that_it_acts_on(store, server, monkeypatch, keys, shown):
    monkeypatch.setattr(wake, "_start", lambda *_: None)
    configure(store.home, hook(server))
    async with (post := Post(store)).notifier:
        await order_run(store, "ORD-1", failed=True)
        await add_run(store, "other", Status.FAILED, end={"error": "Disk full"})
        await post.turn()
    async with exploring(store) as user:
        await user.press(*("enter" if key == "\n" else key for key in keys))
        await user.sees(shown)


@pytest.mark.parametrize("keys", ["&201\n", "/201\n", "3&201\n", "3/201\n"])
async def test_a_copy_waits_for_the_call_that_is_being_looked_for(store, keys):
    async with exploring(store, await add_failed_sync(store)) as user:
        await user.sees("Cleaning up")
        await user.press(*("enter" if key == "\n" else key for key in keys), "c")
        assert "ORD-1" in user.clipboard


async def test_a_dashboard_that_is_left_while_it_counts_is_remembered_once_seen(store, monkeypatch):
    await add_run(store)
    left, scan = asyncio.Event(), store.scan_apart

    async def held(lane, query, *arguments):
        if query is stats.statistics:
            await left.wait()
        return await scan(lane, query, *arguments)

    monkeypatch.setattr(store, "scan_apart", held)
    async with exploring(store) as user:
        await user.press("6")
        dashboard = user.app.screen
        await user.press("1")
        left.set()
        await dashboard.lookup.wait()
        assert not looks.last(store.home)
        dashboard._rested_at = math.inf
        await user.press("6")
        await user.waits(lambda: looks.last(store.home))
