"""Recorded text stays text, and no order of keys, clicks and sizes crashes the explorer."""

import asyncio
import random
import re
from contextlib import asynccontextmanager
from itertools import count

import pytest
from textual import events
from textual.widgets import Tooltip

from runglass.model import times
from runglass.model.events import RunQueued
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status, Trigger
from runglass.record.recorder import Recorder
from tests.support.factories import add_run, call
from tests.support.waiting import until
from tests.tui.driving import exploring
from tests.tui.samples import add_failed_sync

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
HOSTILE = "a\x1b]0;title\x07\x1b[2Jb\x00\x9b\u202e界c"


async def add_run_made_of(store, text):
    def fill(run):
        run.emit(Step(1, text, text, Status.FAILED, 0, None, 1, 2, error=text))
        run.log(Level.ERROR, text, 1)
        run.payload(Payload(text.encode(), 1, "text/plain", text))
        url = f"http://127.0.0.1:9/{text}"
        data = text.encode()
        run.transaction(call("POST", url, 500, [("X", text)], data, data, step=1, notes=[text]))

    end = {"error": text, "failed_step": 1, "failed_call": 1}
    return await add_run(store, text, Status.FAILED, fill=fill, end=end, environment=text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        *((text, text) for text in ("bad path [/", "sent [/var/out]", '{"flags": [true, false]}')),
        (HOSTILE, "b␀\\u009b\\u202e界c"),
    ],
)
async def test_text_is_shown_as_typed_everywhere(store, text, shown):
    await add_run_made_of(store, text)
    async with exploring(store, size=(200, 40)) as user:
        tour = [[], ["i"], ["escape", "enter"], ["2"], ["t"], ["escape", "3", "h"], ["c"], ["4"]]
        for keys in tour:
            await user.press(*keys)
            await user.pilot.pause(0)
            await user.sees(shown)
            assert not CONTROLS.search(user.text)
        user.app.notify(f"said {text}")
        await user.sees("said ")
        assert user.text.split("said ")[-1].splitlines()[0].rstrip().endswith(shown)
        await user.press("1")
        user.app.TOOLTIP_DELAY = 0.01
        await user.mouse(events.MouseMove, *await user.place_of("• "))
        tooltip = user.app.screen.get_child_by_type(Tooltip)
        await until(lambda: tooltip.display)
        assert shown in str(tooltip.content)
        await user.press("q", "/")
        user.app.post_message(events.Paste(text))
        await until(lambda: shown in user.rows[1])
        assert not CONTROLS.search(user.text)


async def test_a_progress_line_shows_its_last_state_in_its_own_colour(store):
    message = "\x1b[2K\x1b[1A10%\r\x1b[38;2;1;2;3m100%\x1b[0m\r\n"
    run = await add_run(store, fill=lambda run: run.log(Level.INFO, message))
    async with exploring(store, run) as user:
        await user.sees("100%")
        assert "10%" not in user.text and not CONTROLS.search(user.text)
        style = user.app.screen.get_style_at(*await user.place_of("100%"))
        assert style.color.triplet == (1, 2, 3)


@asynccontextmanager
async def live_run(store):
    async def write(run):
        for n in count(1):
            run.emit(Step(n % 5 + 1, f"step-{n % 5}", "http", source=n % 5))
            run.payload(Payload(b'{"n":[%d]}' % n, n % 5 + 1))
            run.transaction(call(status=200 if n % 7 else 500, reply=b"[1]", step=n % 5 + 1))
            await asyncio.sleep(0.03)

    with Recorder(store.home) as recorder:
        # It is dated ahead, so that it stays at the top of the history.
        run = recorder.begin(RunQueued("live", Trigger.API, times.now() + times.HOUR))
        await run.commit()
        writing = asyncio.create_task(write(run))
        try:
            yield
        finally:
            writing.cancel()


KEYS = [
    *"jkgGeEcCoti/&nNfwpmhlJLyY1234[]{}?:Vxa",
    *["enter"] * 8,
    *["escape"] * 4,
    *"234",
    *("tab", "shift+tab", "pagedown", "pageup", "left", "right", "down", "space", "backspace"),
]
SIZES = [(40, 10), (80, 24), (160, 45), (41, 30), (121, 11), (12, 4)]


@pytest.mark.parametrize("seed", range(3))
async def test_random_keys_clicks_and_resizes(store, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance = random.Random(seed)
    await add_run(store, "queued", Status.PENDING)
    await add_run_made_of(store, HOSTILE * 40)
    await add_failed_sync(store)
    async with live_run(store), exploring(store) as user:
        user.app.exit = lambda: None
        for _ in range(160):
            roll, (width, height) = chance.random(), user.app.size
            place = chance.randrange(width), chance.randrange(height)
            if roll < 0.7:
                await user.press(*chance.choices(KEYS, k=chance.randint(1, 3)))
            elif roll < 0.9:
                end = place if roll < 0.85 else (chance.randrange(width), chance.randrange(height))
                await user.drag(place, end)
            elif roll < 0.94:
                await user.mouse(
                    chance.choice([events.MouseScrollUp, events.MouseScrollDown]), *place
                )
            elif roll < 0.98:
                await user.pilot.resize_terminal(*chance.choice(SIZES))
            else:
                await add_failed_sync(store)
            assert user.app.is_running and not CONTROLS.search(user.text)
        await user.pilot.resize_terminal(80, 24)
        await user.press(*["escape"] * 40)
        await user.sees("History", "order-sync")
