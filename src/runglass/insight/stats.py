"""How the runs of a period went, and what is new since someone last looked."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from runglass.insight.problems import problems, runs_of
from runglass.model import times
from runglass.model.filters import Filter, Term
from runglass.model.stats import FINISHED, Figures, Look, News, Stats
from runglass.model.status import ACTIVE, RETRYABLE, Status
from runglass.store import history, runs, stats
from runglass.store.sql import Sql

DEFAULT_DAYS = 30
TOP_PROBLEMS = 5

_REMEMBERED_RUNS = 40
_PROBLEMS_CHECKED = 200


def statistics(sql: Sql, wanted: Filter, report: Callable[[float], None] = lambda _: None) -> Stats:
    """Without `since`, for the last 30 days of the period. `report` is told the share done."""
    now = times.now()
    end = now if wanted.until is None else min(now, wanted.until - 1)
    since = wanted.since
    if since is None:
        since = times.day_bounds(times.local_day(max(0, end)) - timedelta(DEFAULT_DAYS - 1))[0]
    wanted, found = replace(wanted, since=since), Stats(since, wanted.until)
    pipelines: dict[str, Figures] = defaultdict(Figures)
    durations: dict[str, array[int]] = defaultdict(lambda: array("q"))
    began = None
    for day, groups in stats.days(sql, wanted):
        found.days[day] = Counter()
        for group in groups:
            found.days[day][group.status] += group.runs
            pipelines[group.name].outcomes[group.status] += group.runs
            if group.status in FINISHED:
                durations[group.name].fromlist(group.durations)
        found.total.outcomes += found.days[day]
        began = began or day
        report(0.8 * min(1, (day - began).days / max(1, (times.local_day(end) - began).days)))
    for name, figures in pipelines.items():
        figures.name, figures.score = name, runs.score(sql, name)
        _add_durations(figures, durations[name])
    _add_durations(found.total, chain.from_iterable(durations.values()))
    found.pipelines = sorted(pipelines.values(), key=_worst_first)
    report(0.9)
    found.problems = problems(sql, wanted, TOP_PROBLEMS, largest_first=True)
    return found


def _worst_first(figures: Figures) -> tuple[float, int, str]:
    return 2 if figures.success_rate is None else figures.success_rate, -figures.runs, figures.name


def _add_durations(figures: Figures, durations: Iterable[int]) -> None:
    # Counted, since a million runs have far fewer different durations than that.
    counts = Counter(durations)
    if not (total := counts.total()):
        return
    ranks = [(total + 1) // 2, total // 2 + 1, -(-total * 95 // 100)]
    found, seen = list[int](), 0
    for duration in sorted(counts):
        seen += counts[duration]
        found += [duration for rank in ranks[len(found) :] if rank <= seen]
    figures.median_ms, figures.p95_ms = (found[0] + found[1]) // 2, found[2]


def look(sql: Sql) -> Look:
    going_on = Filter(terms=(Term("status", (*ACTIVE, Status.PAUSED)),))
    unfinished = history.positions(sql, going_on, _REMEMBERED_RUNS)
    return Look(times.now(), [run_id for _, run_id in unfinished])


def news(sql: Sql, wanted: Filter, last: Look) -> News:
    """Among the runs that `wanted` lets through, whatever its period."""
    ever = replace(wanted, since=None, until=None)
    outcomes = Counter(history.totals(sql, ever, last.time, 2**62))
    went_wrong = (Term("id", tuple(map(str, last.unfinished))), Term("status", (*RETRYABLE,)))
    ended = history.positions(sql, replace(ever, terms=ever.terms + went_wrong), _REMEMBERED_RUNS)
    before = replace(ever, until=last.time)
    lately = problems(sql, replace(ever, since=last.time), _PROBLEMS_CHECKED, largest_first=True)
    return News(
        last.time,
        Figures(outcomes=outcomes),
        [run_id for queued_at, run_id in ended if queued_at < last.time],
        [problem for problem in lately if not history.positions(sql, runs_of(problem, before), 1)],
    )


def percentage(share: float | None) -> str:
    """Never rounded to all or nothing when it is neither."""
    if share is None:
        return ""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"
