"""What gives way where room is short, and what never does."""

import pytest

from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Status
from runglass.tui.drawing.icons import tallies
from runglass.tui.drawing.spans import Span, text_of, wrapped
from tests.support.factories import add_run, call
from tests.tui.driving import exploring
from tests.tui.samples import add_failed_sync

TINY = (40, 10)


@pytest.mark.parametrize(
    ("width", "said"),
    [
        (40, "20 runs · 8 failed · 2 with warnings"),
        (30, "20 runs  ✗ 8  ! 2"),
        (10, "✗ 8  ! 2"),
    ],
)
def test_counts_turn_to_signs_before_any_is_cut(width, said):
    counts = {Status.FAILED: 8, Status.STOPPED: 0, Status.WARNINGS: 2}
    assert text_of(tallies([Span("20 runs")], counts, width)) == said


def test_a_long_path_breaks_between_its_names():
    rows = wrapped([Span("/srv/runglass/home/config.toml")], 24)
    assert [*map(text_of, rows)] == ["/srv/runglass/home/", "config.toml"]


async def test_a_tiny_terminal_still_warns_that_a_command_repeats_a_write(store):
    async with exploring(store, await add_failed_sync(store), size=TINY) as user:
        await user.press("c")
        await user.sees("! Running this repeats a write.", "V view as plain text")


async def test_a_tiny_dialog_keeps_its_field_and_keys_under_a_long_cause(store):
    run = await add_run(store, status=Status.FAILED, end={"error": "It broke badly. " * 20})
    async with exploring(store, run, size=TINY) as user:
        await user.press("M")
        await user.sees("a note: what was done", "Enter resolve", "Esc close")


async def test_a_narrow_list_of_calls_keeps_what_tells_them_apart(store):
    def fill(recording):
        again = call("GET", "http://127.0.0.1:9/products/all?page=3")
        again.attempt = 2
        recording.transaction(again)
        file = call("GET", f"sftp://127.0.0.1:9/{'deep/' * 12}note-7.txt")
        file.protocol = "sftp"
        recording.transaction(file)

    async with exploring(store, await add_run(store, fill=fill), size=(120, 24)) as user:
        await user.press("3")
        await user.sees("/products/all?page=3", " #2 ", "deep/note-7.txt")


async def test_the_journal_marks_a_failure_by_more_than_colour(store):
    async with exploring(store, await add_failed_sync(store), size=(160, 50)) as user:
        await user.press("J")
        await user.sees("✗ POST /invoices → 422", "  POST /invoices → 201")


async def test_the_details_of_a_picker_stand_in_one_column(store):
    async with exploring(store, await add_failed_sync(store)) as user:
        await user.press("s")
        await user.sees("Journal   the whole run", "HAR       its calls", "Markdown  a report")


async def test_the_footer_names_the_grouping_that_its_key_leads_to(store):
    await add_failed_sync(store)
    async with exploring(store, size=(160, 24)) as user:
        await user.press("2")
        await user.sees("b by host", "1 problem")
        await user.press("b")
        await user.sees("b by cause", "1 host")


async def test_a_step_s_long_error_leaves_room_for_its_payload(store):
    def fill(recording):
        recording.emit(Step(1, "push", "http", Status.FAILED, error="It broke badly. " * 20))
        recording.payload(Payload(b'{"a": 1}', 1))

    async with exploring(store, await add_run(store, fill=fill), size=TINY) as user:
        await user.press("2", "t", *"push", "enter")
        await user.sees("✗ It broke", "Payload 1")
