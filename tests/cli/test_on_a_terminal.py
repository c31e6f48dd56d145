import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from runglass.cli.columns import GAP, fitted
from runglass.formats.display import strip_colour
from runglass.model.status import Status
from tests.capture.jobs import python
from tests.cli.terminal import on_terminal, shown_by
from tests.support.cli import runglass
from tests.support.factories import add_run

NAME = "注文-" + "a-long-name-" * 8
ERROR = "The warehouse refused the order, " + "and said more " * 9


@given(st.lists(st.integers(1, 300), min_size=1, max_size=10), st.integers(10, 250))
def test_columns_fit_and_none_is_cut_without_need(widths, room):
    chosen = fitted(widths, room, range(1, len(widths) - 1, 2))
    assert sum(width + GAP for width in chosen[:-1] if width) + chosen[-1] <= room
    assert chosen[0] and chosen[-1]
    if sum(widths) + GAP * (len(widths) - 1) <= room:
        assert chosen[:-1] == widths[:-1] and chosen[-1] >= widths[-1]


@pytest.mark.parametrize("columns", [60, 80, 200])
async def test_a_table_fits_and_keeps_room_for_the_reason(store, columns):
    await add_run(store, NAME, Status.FAILED, end={"error": ERROR})
    shown = shown_by("ls", columns=columns)
    titles, row = strip_colour(shown).splitlines()
    assert "\x1b[31mfailed" in shown and "注文-a" in row and "The wareh" in row
    assert cell_len(row) == columns and row.endswith("…")
    assert titles.index("REASON") == cell_len(row.partition("The wareh")[0])
    assert ("ENVIRONMENT" in titles) == (columns == 200)


async def test_a_pipe_gets_every_cell_whole_and_no_colour(store):
    await add_run(store, NAME, Status.FAILED, end={"error": ERROR})
    printed = runglass("ls").stdout
    assert NAME in printed and ERROR.strip() in printed and "\x1b" not in printed
    assert "\x1b" not in shown_by("ls", NO_COLOR="1").replace("\x1b[K", "")


def test_slow_work_says_so_and_takes_the_line_back(home):
    job = python("""
        import sys
        from runglass.store import liveness
        async def slow(store):
            sys.stdin.readline()
        liveness.fail_lost_runs = slow
        import runglass.__main__
    """)
    with on_terminal([*job, "prune"]) as terminal:
        terminal.shows("\rPruning: ")
        terminal.type("\n")
        assert "\r\x1b[KNothing to delete" in terminal.shows()
