import pytest

from tests.tui.driving import exploring
from tests.tui.test_run import with_lines


@pytest.mark.parametrize(("count", "line"), [(20, 1), (21, 21), (5000, 5000)])
async def test_a_log_longer_than_the_screen_opens_at_its_end(store, count, line):
    run = await with_lines(store, [f"message {n}." for n in range(1, count + 1)])
    async with exploring(store, run, (80, 24)) as user:
        await user.sees(f"line {line:,} of {count:,}", f"message {count}.")


async def test_a_pane_is_drawn_even_if_its_place_was_asked_for_before_the_layout(store):
    async with exploring(store, await with_lines(store, ["the only line"])) as user:
        await user.sees("the only line")
        screen = user.app.screen
        with user.app.batch_update():
            await user.press("4")
            screen._compositor._full_map_invalidated = True
            assert screen.pane.rows in screen._compositor.full_map
        await user.sees("Run      ")


async def test_a_notice_never_covers_the_selected_row(store):
    run = await with_lines(store, [f"message {n}." for n in range(1, 51)])
    async with exploring(store, run, (80, 24)) as user:
        await user.sees("message 50.", selected=True)
        before = user.text
        await user.press("y")
        await user.sees("view as plain text")
        await user.sees("message 50.", selected=True)
        await user.press("G")
        await user.waits(lambda: user.text == before)
