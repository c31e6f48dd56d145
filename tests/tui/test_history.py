from datetime import timedelta

import pytest
from textual import events

from runglass.model import times
from runglass.model.events import Attempting, RunFinished, RunQueued
from runglass.model.status import Status, Trigger
from runglass.record.recorder import Recorder
from runglass.tui.drawing.runs import retry_news
from runglass.tui.drawing.spans import joined, text_of
from runglass.tui.widgets.run_list import RunList
from tests.support.factories import add_run
from tests.tui.driving import exploring
from tests.tui.samples import TOKEN, add_failed_sync


def noon(days_ago):
    return times.day_bounds(times.local_day(times.now()) - timedelta(days_ago))[0] + 12 * times.HOUR


async def add_many(store, count, days_ago=2):
    for n in range(count):
        await add_run(store, f"job-{n:03}", at=noon(days_ago) + n * 1000)


async def test_an_empty_store_says_how_to_record_and_then_shows_the_first_run(store):
    async with exploring(store) as user:
        await user.sees("No runs yet", "runglass exec", "127.0.0.1" if store.shared else "home")
        await add_run(store, "first")
        await user.sees("first", "✓ success", selected=True)


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_a_row_and_the_details_hold_every_fact(store, size):
    await add_failed_sync(store, at=noon(1), revision=12)
    async with exploring(store, size=size) as user:
        row = ("12:00:00", "✗ failed", "order-sync (shop)", "production", "manual", "1.0s")
        await user.sees(*row, "POST /invoices → 422", selected=True)
        await user.sees("✗ Yesterday", "1 run · 1 failed", "medium priority", "revision 12")
        await user.sees("CPU 310 ms", "data ", "score 0", "0 ok, 0 failed", "12:00:01")


@pytest.mark.parametrize("newer", [0, 3])
async def test_e_then_c_copies_the_latest_failing_call(store, newer):
    await add_run(store, "older", Status.FAILED, at=noon(3))
    await add_failed_sync(store, at=noon(2))
    await add_many(store, newer, days_ago=1)
    async with exploring(store) as user:
        await user.press("e", "c")
        assert '{"ref": "ORD-2"}' in user.clipboard
        assert TOKEN not in user.clipboard
        await user.sees("OSC 52", "repeats a write", "V view as plain text", "W write to a file")
        await user.press("C")
        assert f"Bearer {TOKEN}" in user.clipboard
        await user.press("e")
        await user.sees("older", selected=True)
        await user.press("c")
        await user.sees("has no recorded calls")


@pytest.mark.parametrize("presses", [0, 5, 150])
async def test_new_runs_never_move_the_cursor(store, presses):
    await add_many(store, 300)
    async with exploring(store) as user:
        await user.press(*"j" * presses)
        name = f"job-{299 - presses:03}"
        await user.sees(name, selected=True)
        await add_many(store, 3, days_ago=1)
        await user.sees("303 runs")
        await user.sees(name, selected=True)
        await user.press("g")
        await user.sees("job-002", selected=True)


async def test_a_change_of_status_appears_by_itself(store):
    with Recorder(store.home) as recorder:
        recording = recorder.begin(RunQueued("live", Trigger.API, times.now()))
        recording.emit(Attempting(2, 3))
        async with exploring(store) as user:
            await user.sees("● running", "attempt 2 of 3")
            recording.finish(RunFinished(Status.FAILED, times.now(), "It broke"))
            await user.sees("✗ failed", "It broke", "1 run · 1 failed")


async def test_scrolling_meets_every_run_once_and_pins_the_day(store):
    await add_many(store, 200, days_ago=2)
    await add_many(store, 200, days_ago=1)
    async with exploring(store) as user:
        runs = user.app.screen.query_one(RunList)
        for expected in range(399, 0, -1):
            await runs.action_step(1)
            assert runs.current.id == expected
        await user.press("{")
        await user.sees("job-199", " 200 ", selected=True)
        await user.press("{", "pagedown", "pagedown")
        await user.waits(lambda: "Yesterday" in user.rows[3] and "job-199" not in user.text)
        await user.press("}")
        await user.sees(" 200 job-199", selected=True)
        await user.drag((79, 4), (79, 12))
        await user.waits(lambda: 205 < runs.cursor < 235 and runs.current.id == 400 - runs.cursor)
        await user.press("G")
        await user.sees("  1 job-000", selected=True)
        await user.mouse(events.MouseScrollUp, 10, 10)
        await user.loses("  1 job-000")


async def test_the_filter_narrows_completes_explains_and_clears(store):
    await add_run(store, "Order-Sync", environment="staging")
    await add_run(store, "order-check", Status.FAILED)
    await add_run(store, "backup")
    async with exploring(store) as user:
        await user.press(*"/ORDER")
        await user.sees("2 of 3")
        await user.press(*" sta", "tab", "f", "tab")
        await user.sees("ORDER status:failed", "1 of 3")
        await user.press(*"colour:red", "enter")
        await user.sees("There is no filter 'colour'", "1 of 3")
        await user.click("✕ clear")
        await user.sees("3 runs", "backup")
        await user.click("env all")
        await user.click("staging   ")
        await user.sees("env:staging", "1 of 3")
        await user.press("t", *"ed", "down", "down", "up", "enter")
        await user.sees("status:failed", "No run matches")
        await user.press("escape")
        await user.sees("backup")


async def test_going_back_restores_cursor_scroll_and_filter(store):
    await add_many(store, 80)
    async with exploring(store) as user:
        await user.press(*"/job", "enter", *"j" * 30)
        await user.sees("job-049", selected=True)
        await user.sees("80 of 80", "score")
        before = user.rows
        await user.press("enter")
        await user.sees("1 Logs", "job-049")
        await user.press("q")
        await user.waits(lambda: user.rows == before)


async def test_retry_links_can_be_followed_by_key_and_mouse(store):
    failed = await add_failed_sync(store, at=noon(1))
    await add_run(store, "order-sync", trigger=Trigger.RETRY, retry_of=failed.id)
    async with exploring(store) as user:
        await user.sees("↻✓ success", "retry of 1", "retried in 2")
        await user.press("o")
        await user.sees("✗ 1 order-sync")
        await user.click("2 · POST")
        await user.sees("↻✓ 2 order-sync")


async def test_the_next_scheduled_retry_is_shown_or_held(store):
    run = await add_run(store, status=Status.FAILED)
    run.next_retry_at, run.retry_number, run.retry_limit = noon(0), 1, 3
    assert text_of(joined(retry_news(run))) == "retry 2/3 at 12:00"
    run.unknown_writes = 1
    assert text_of(joined(retry_news(run))) == "retry 2/3 held: 1 unknown write"


async def test_a_pending_run_says_what_it_waits_for(store):
    await add_run(store, status=Status.PENDING)
    async with exploring(store) as user:
        await user.sees("○ pending", "waiting for a runner")


async def test_a_list_selects_some_or_all(store):
    await add_many(store, 5)
    async with exploring(store) as user:
        for keys, marked in ((["space", "space"], 2), (["a"], 5), (["space"], 4), (["escape"], 0)):
            await user.press(*keys)
            await user.waits(lambda marked=marked: user.text.count("◆") == marked)


async def test_help_and_the_palette_hold_the_keys_that_work_here(store):
    await add_failed_sync(store)
    async with exploring(store, size=(120, 50)) as user:
        await user.click("? help")
        await user.sees("Next failure", "Copy as curl, secrets included")
        await user.press("G")
        await user.sees("since:2d")
        await user.press("escape", "ctrl+p", *"secrets inc", "enter")
        assert TOKEN in user.clipboard


async def test_a_filter_longer_than_its_field_shows_the_end_that_is_being_typed(store):
    await add_run(store)
    async with exploring(store) as user:
        await user.press("/", *"first", *"-" * 100, *"last")
        await user.sees("---last")
        await user.press("home")
        await user.sees("first---")
