"""Screens keep their place, and show their times in the chosen zone."""

import os
import time

import pytest

from runglass.model import times
from runglass.model.status import Status
from tests.support.factories import add_run
from tests.tui.driving import exploring
from tests.tui.shop import Shop


async def test_going_back_restores_the_cursor_the_scroll_and_the_filter(store):
    for n in range(40):
        await add_run(store, f"job-{n}", Status.FAILED, end={"error": "It broke " + "z" * n})
    async with exploring(store) as user:
        await user.press("/", *"job", "enter", *"j" * 25)
        await user.sees("job-14", "40 failed", selected=False)
        await user.sees("job-14", selected=True)
        before = user.rows
        for away, words, back in (
            (["enter"], "Logs", ["escape"]),
            (["S"], "Search everything", ["escape"]),
            (["2"], "ongoing", ["1"]),
            (["2", "enter"], "problem:", ["1"]),
            (["enter", "4", "q", "d"], "Comparison", ["q"]),
        ):
            await user.press(*away)
            await user.sees(words)
            await user.press(*back)
            await user.waits(lambda: user.rows == before)


@pytest.mark.parametrize("back", ["q", "escape"])
async def test_the_runs_of_a_problem_lead_back_to_it(store, back):
    for error in ("The disk is full", "The key was refused"):
        await add_run(store, "job", Status.FAILED, end={"error": error})
    async with exploring(store) as user:
        await user.press("2")
        await user.sees("2 problems")
        await user.press("j")
        chosen = user.selected
        await user.press("enter")
        await user.sees("problem:", "1 of 2", "q back")
        await user.press(back)
        await user.waits(lambda: user.selected == chosen)


async def test_the_operations_keep_their_place(engine):
    await Shop(engine).run({})
    async with exploring(engine.store) as user:
        await user.press("3")
        await user.sees("A-3")
        await user.press("j")
        await user.sees("A-2", selected=True)
        await user.press("1", "3")
        await user.sees("A-2", selected=True)


async def test_a_click_selects_a_run_and_one_on_its_name_then_shows_its_definition(engine):
    await Shop(engine).run({})
    await add_run(engine.store, "newer")
    async with exploring(engine.store) as user:
        await user.click("job")
        await user.sees("job", selected=True)
        user.app._last_mouse_down_widget = user.app._click_chain_last_offset = None
        await user.click("job")
        await user.sees("Definition of run 1")


@pytest.fixture
def tokyo(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


async def test_times_switch_to_utc_everywhere_and_stay_so(store, tokyo):
    # 20:30 on Sunday in UTC is 05:30 on Monday in Tokyo.
    run = await add_run(store, "job", at=1_709_497_800_000)
    async with exploring(store, size=(100, 30)) as user:
        await user.sees("JST", "05:30:00", "4 Mar")
        await user.press("/", *"until:2024-03-03", "enter")
        await user.sees("No run matches")
        await user.press("2", "Z", "1")
        await user.sees("UTC", "20:30:00", "3 Mar", "1 of 1")
        assert os.environ["TZ"] == "JST-9"
    assert times.viewer_zone() is None
    async with exploring(store, run, size=(100, 30)) as user:
        await user.press("4")
        await user.sees("UTC", "20:30:00")
        await user.press(":", *"utc", "enter")
        await user.sees("Times are local (JST)", "05:30:00")
        await user.press("q")
        await user.sees("05:30:00", "4 Mar")
