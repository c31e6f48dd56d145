import pytest

from tests.tui.driving import exploring
from tests.tui.test_run import with_lines


@pytest.mark.parametrize(("count", "line"), [(20, 1), (21, 21), (5000, 5000)])
async def test_a_log_longer_than_the_screen_opens_at_its_end(store, count, line):
    run = await with_lines(store, [f"message {n}." for n in range(1, count + 1)])
    async with exploring(store, run, (80, 24)) as user:
        await user.sees(f"line {line:,} of {count:,}", f"message {count}.")
