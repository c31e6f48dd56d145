"""Recorded text is shown as it was typed, and is never markup."""

import re

import pytest
from textual import events
from textual.widgets import Tooltip

from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status
from tests.support.factories import add_run, call
from tests.support.waiting import until
from tests.tui.driving import exploring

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
        await user.press("j")
        await until(lambda: not tooltip.display)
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
