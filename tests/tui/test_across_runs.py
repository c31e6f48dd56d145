"""Search, Operations and the Dashboard."""

import csv
import threading

import pytest

from runglass.config import looks
from runglass.formats.needle import Needle
from runglass.model import times
from runglass.model.events import RunQueued
from runglass.model.payloads import Payload
from runglass.model.stats import Look
from runglass.model.status import Level, Status, Trigger
from runglass.record.masking import Masker
from runglass.record.recording import Recording
from runglass.store import writer
from runglass.tui.tabs import TABS
from tests.support.factories import add_run, call
from tests.support.orders import TOKEN, operations, order_run
from tests.tui.driving import exploring


def tab(name):
    return str(list(TABS).index(name) + 1)


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_enter_lands_on_each_kind_of_match(store, size):
    await order_run(store, "ORD-7", failed=True)
    async with exploring(store, size=size) as user:
        await user.press("S", *"ord-7", "enter")
        await user.sees("7 matches in 1 run")
        for label, shown, selected in (
            ("run ", "Failed at step push", ""),
            ("step ", "step: push", ""),
            ("operation 1", "call 2 of 2", ""),
            ("response 2", "call 2 of 2", "ORD-7 was refused"),
            ("request 2", "call 2 of 2", "ORD-7"),
            ("payload 2", "payload 2 of 2", '"ref": "ORD-7"'),
            ("line 2", "line 2 of 4", "Read ORD-7"),
        ):
            await user.sees(label, selected=True)
            await user.press("enter")
            await user.loses("Search everything")
            await user.sees(shown)
            await user.sees(selected, selected=True)
            await user.press("q", "down")


async def test_it_lands_deep_in_a_large_body_in_folded_headers_and_on_escaped_text(store):
    def fill(recording):
        recording.payload(Payload(b"[" + b'{"a": 1},' * 60_000 + b'{"who": "ann@example.com"}]'))
        headers = [*((f"X-{n}", "v") for n in range(40)), ("X-User", "ann%40example.com")]
        recording.transaction(call(headers=headers))

    await add_run(store, at=times.now() - 1000, fill=fill)
    async with exploring(store) as user:
        await user.press("S", *"ann@example.com", "enter")
        await user.sees("2 matches")
        await user.press("enter")
        await user.sees("X-User", "ann%40example.com", selected=True)
        await user.press("q", "down", "enter")
        await user.loses("Search everything")
        await user.sees('"who": "ann@example.com"', selected=True)


async def test_c_copies_the_call_of_a_match_and_no_other(store):
    await order_run(store, "ORD-7")
    async with exploring(store) as user:
        await user.press("S", *"ord-7", "enter")
        await user.sees("5 matches")
        await user.press("G", "c")
        await user.sees("The command for run 1, call 2")
        assert "curl" in user.clipboard and "ORD-7" in user.clipboard
        assert TOKEN not in user.clipboard
        await user.press("e")
        await user.sees("No call that holds this has failed")
        await user.press("S", *"starting", "enter")
        await user.sees("1 match in")
        await user.press("c")
        await user.sees("No call of run 1 holds this")


async def test_e_goes_to_a_match_whose_call_failed(store):
    await order_run(store, "ORD-7", at=times.now() - 2000, failed=True)
    await order_run(store, "ORD-7", at=times.now() - 1000)
    async with exploring(store) as user:
        await user.press("S", *"ord-7", "enter")
        await user.sees("in 2 runs")
        await user.press("e", "c")
        await user.sees("The command for run 1, call 2", "422")


async def test_modes_filters_and_mistakes(store):
    await order_run(store, "ORD-7", environment="staging")
    await add_run(store, fill=lambda recording: recording.log(Level.INFO, "[/b] \x1b[2JORD-75"))
    async with exploring(store) as user:
        await user.press("S", *"RD-7", "enter")
        await user.sees("Nothing holds “RD-7”")
        await user.click("also look inside words")
        await user.sees("6 matches in 2 runs", "[/b] ORD-75")
        await user.press("/", *"env:staging", "enter")
        await user.sees("5 matches in 1 run")
        await user.press("escape", "S", "tab", "(", "enter")
        await user.sees("not a regular expression")
        await user.press("backspace", *r"\d5$", "enter")
        await user.sees("1 match in 1 run")
        await user.press("escape")
        await user.sees("2 runs", "filter by name")


async def test_escape_stops_a_scan(store, monkeypatch):
    await order_run(store, "ORD-7")
    held = threading.Event()
    monkeypatch.setattr(Needle, "first", lambda *_: held.wait(30) and None)
    async with exploring(store) as user:
        await user.press("S", "tab", *"RD-7", "enter")
        await user.sees("searching, Esc stops")
        await user.press("escape")
        await user.sees("· stopped", "Stopped before")
        held.set()


async def test_operations_are_filtered_opened_and_saved(store, tmp_path):
    await order_run(store, "=ORD-1", failed=True)
    for number in range(150):
        await add_run(store, fill=operations(f"a{number}", f"b{number}"))
    async with exploring(store) as user:
        await user.press(tab("Operations"))
        await user.sees("301 operations", "b149")
        await user.press("G")
        await user.sees("order-sync", "push", "=ORD-1", "rejected", selected=True)
        await user.press("t", *"failed", "enter")
        await user.sees(" 1 operation ")
        await user.press("s")
        await user.sees("Save 1 operation")
        await user.press("ctrl+u", *str(tmp_path / "o.csv"), "enter")
        await user.sees("Saved to")
        await user.press("c")
        assert "=ORD-1" in user.clipboard
        await user.press("enter")
        await user.sees("call 2 of 2")
    with (tmp_path / "o.csv").open(encoding="utf-8-sig", newline="") as saved:
        assert [row["item"] for row in csv.DictReader(saved)] == ["'=ORD-1"]


async def test_new_operations_appear_and_leave_the_cursor_where_it_is(store):
    live = Recording(store.home, Masker({}))
    live.emit(RunQueued("live", Trigger.EXEC, times.now()))

    async def record(*items):
        operations(*items)(live)
        await store.write(writer.apply, live.take())

    async with exploring(store) as user:
        await user.press(tab("Operations"))
        await user.sees("No operations yet")
        await record("first", "second", "third")
        await user.sees("3 operations")
        await user.press("down")
        await add_run(store, fill=operations("newer"))
        await record("fourth", "fifth")
        await user.sees("6 operations")
        await user.sees("second", selected=True)
        await user.press("g")
        await user.sees("newer", "fifth", "first")


async def test_anything_on_the_dashboard_opens_the_history_with_its_filter(store):
    noon = sum(times.day_bounds(times.local_day(times.now()))) // 2
    await order_run(store, "ORD-1", at=noon - 40 * times.DAY, failed=True)
    await order_run(store, "ORD-2", at=noon - times.DAY, failed=True)
    for _ in range(3):
        await add_run(store, "daily [report]")
    async with exploring(store) as user:

        async def opens(count):
            await user.sees(f" {count} of 5 ")
            await user.press(tab("Dashboard"))

        await user.press(tab("Dashboard"))
        await user.sees("30 days", "4 runs · 1 failed · 75.0% success")
        assert "last looked" not in user.text
        await user.press("enter")
        await opens(3)
        await user.press("left", "enter")
        await opens(1)
        await user.click("ORD-2 was refused")
        await opens(1)
        await user.click("daily [report]")
        await opens(3)
        await user.click("█")
        await opens(3)
        await user.press("p", *"90", "enter")
        await user.sees("90 days", "5 runs · 2 failed")
        await user.click("ORD-2 was refused")
        await opens(2)
    assert looks.last(store.home)


async def test_the_dashboard_says_what_is_new_and_keeps_up(store):
    await add_run(store, at=times.now() - times.HOUR)
    looks.remember(store.home, Look(times.now() - times.MINUTE))
    async with exploring(store) as user:
        await user.press(tab("Dashboard"))
        await user.sees("New since you last looked", "No runs")
        await add_run(store, status=Status.FAILED, end={"error": "Disk full"})
        await user.sees("1 failure", "new Disk full")
        await user.click("1 failure")
        await user.sees(" 1 of 2 ")


async def test_the_period_picker_opens_on_the_period_on_show(store):
    await add_run(store)
    async with exploring(store) as user:
        await user.press(tab("Dashboard"))
        await user.sees("30 days ▾")
        await user.press("p", "up", "enter")
        await user.sees("7 days ▾")
        await user.press("p", "down", "enter")
        await user.sees("30 days ▾")


@pytest.mark.parametrize("size", [(40, 10), (80, 24), (100, 30)])
async def test_each_screen_fits_and_any_period_can_be_drawn(store, size):
    await order_run(store, "ORD-1", failed=True)
    async with exploring(store, size=size) as user:
        if size[0] >= 80:
            await user.sees(*TABS)
        await user.press(tab("Operations"))
        await user.sees("ORD-1")
        await user.press(tab("Dashboard"), "/", *"since:1971-01-01", "enter")
        await user.sees(",", " days ▾")
        await user.press("escape", "/", *"until:1h", "enter")
        await user.sees("No runs in this period")
        await user.press("S", *"ord-1", "enter")
        await user.sees("7 matches")
