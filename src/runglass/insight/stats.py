"""How the runs of a period went."""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from itertools import accumulate

from runglass.insight.problems import problems
from runglass.model import times
from runglass.model.filters import Filter
from runglass.model.stats import FINISHED, Figures, Stats
from runglass.model.status import Status
from runglass.store import runs, stats
from runglass.store.sql import Sql

DEFAULT_DAYS = 30
TOP_PROBLEMS = 5


def _by_day(sql: Sql, wanted: Filter) -> Stats:
    now = times.now()
    end = now if wanted.until is None else min(now, wanted.until - 1)
    since = wanted.since
    if since is None:
        since = times.day_bounds(times.local_day(max(0, end)) - timedelta(DEFAULT_DAYS - 1))[0]
    found = Stats(since, wanted.until)
    for day, counts in stats.days(sql, replace(wanted, since=since)).items():
        found.days[day] = Counter(counts)
        found.total.outcomes.update(counts)
    return found


def statistics(
    sql: Sql,
    wanted: Filter,
    report: Callable[[float], None] = lambda _: None,
    preview: Callable[[Stats], None] = lambda _: None,
) -> Stats:
    """Without `since`, for the last 30 days of the period.

    `report` is told the share done, and `preview` the days as soon as they are counted.
    """
    found = _by_day(sql, wanted)
    preview(Stats(found.since, found.until, Figures(outcomes=found.total.outcomes), found.days))
    wanted = replace(wanted, since=found.since)
    named: dict[Status, Counter[str]] = defaultdict(Counter)
    durations: dict[str, array[int]] = defaultdict(lambda: array("q"))
    for done, day in enumerate(stats.durations(sql, wanted, list(found.days))):
        for status, names, taken in day:
            named[status].update(names)
            if status in FINISHED:
                for name, duration in zip(names, taken, strict=True):
                    durations[name].append(duration)
        report(0.8 * done / len(found.days))
    of_all = Counter[int]()
    for name in set().union(*named.values()):
        counts = Counter({status: n[name] for status, n in named.items() if name in n})
        found.pipelines.append(figures := Figures(name, counts, score=runs.score(sql, name)))
        _add_durations(figures, Counter(durations[name]))
        of_all.update(durations[name])
    _add_durations(found.total, of_all)
    found.pipelines.sort(key=_worst_first)
    report(0.9)
    found.problems = problems(sql, wanted, TOP_PROBLEMS, largest_first=True)
    return found


def _worst_first(figures: Figures) -> tuple[float, int, str]:
    return 2 if figures.success_rate is None else figures.success_rate, -figures.runs, figures.name


def _add_durations(figures: Figures, counts: Counter[int]) -> None:
    # Counted, since a million runs have far fewer different durations than that.
    del counts[stats.UNKNOWN_DURATION]
    if total := counts.total():
        ascending = sorted(counts)
        reached = list(accumulate(map(counts.__getitem__, ascending)))
        ranks = (total + 1) // 2, total // 2 + 1, -(-total * 95 // 100)
        low, high, figures.p95_ms = (ascending[bisect_left(reached, rank)] for rank in ranks)
        figures.median_ms = (low + high) // 2
