import math
import random
import statistics
import time
from datetime import date, datetime

import pytest

from runglass.formats.words import percentage
from runglass.insight import stats
from runglass.insight.news import look, since
from runglass.model import filters, times
from runglass.model.stats import Look
from runglass.model.status import Status
from tests.support.factories import add_run


@pytest.mark.parametrize("runs", [1, 2, 20, 41])
async def test_figures_are_those_of_the_finished_runs_of_the_period(store, runs):
    chance, now = random.Random(runs), times.now()
    took = [2 * chance.randrange(30) for _ in range(runs)]
    for number, duration in enumerate(took):
        status = Status.FAILED if number % 4 == 1 else Status.SUCCESS
        await add_run(store, status=status, at=now - number % 9 * times.DAY, took=duration)
    await add_run(store, status=Status.SKIPPED, took=10**6)
    await add_run(store, "waiting", Status.PENDING)
    await add_run(store, at=now - 31 * times.DAY, took=10**6)
    found = await store.read(stats.statistics, filters.Filter())
    job, waiting = found.pipelines
    assert (job.runs, found.total.runs) == (runs + 1, runs + 2)
    assert job.success_rate == (runs - len(took[1::4])) / runs
    assert job.median_ms == found.total.median_ms == statistics.median(took)
    assert job.p95_ms == sorted(took)[math.ceil(runs * 0.95) - 1]
    assert (waiting.success_rate, waiting.median_ms, waiting.score) == (None, None, None)
    assert sum(day.total() for day in found.days.values()) == runs + 2
    assert sum(problem.runs for problem in found.problems) == len(took[1::4])


@pytest.fixture
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


async def test_days_are_local_also_when_clocks_change(store, berlin):
    for moment in ("25T21:59", "25T22:00", "26T22:59", "26T23:00"):
        await add_run(store, at=times.from_datetime(datetime.fromisoformat(f"2025-10-{moment}Z")))
    found = await store.read(stats.statistics, filters.parse("until:2025-10-26"))
    runs = {day: outcomes.total() for day, outcomes in found.days.items()}
    assert runs == {date(2025, 10, 25): 1, date(2025, 10, 26): 2}
    assert times.local_day(found.since) == date(2025, 9, 27)


async def test_news_is_what_came_or_went_wrong_after_the_last_look(store):
    for at, error in ((1000, "Disk full"), (2000, "Slow"), (6000, "Disk full"), (7000, "No token")):
        await add_run(store, status=Status.FAILED, at=at, end={"error": error})
    await add_run(store, at=3000)
    await add_run(store, "other", at=8000)
    news = await store.read(since, filters.parse("job since:1h"), Look(5000, [2, 5]))
    assert (news.runs.runs, news.runs.failed, news.ended_badly) == (2, 2, [2])
    assert [problem.cause for problem in news.problems] == ["No token"]
    running = await add_run(store, status=Status.RUNNING)
    assert (await store.read(look)).unfinished == [running.id]


def test_one_failure_is_never_rounded_away():
    shown = map(percentage, (1, 0.99999, 0.5, 0.00001, 0, None))
    assert list(shown) == ["100%", "99.9%", "50.0%", "0.1%", "0%", ""]
