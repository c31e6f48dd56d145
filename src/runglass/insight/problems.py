"""Failures grouped by their cause, or by the remote host that they met."""

from collections import Counter
from dataclasses import replace
from functools import cache, partial

from runglass.model import times
from runglass.model.filters import Filter, parse
from runglass.model.problems import Problem
from runglass.store import failures, runs
from runglass.store.sql import Sql

TREND_SLICES = 12

_BARS = "▁▂▃▄▅▆▇█"


def problems(
    sql: Sql, wanted: Filter, limit: int, *, by_host: bool = False, largest_first: bool = False
) -> list[Problem]:
    """Those with unresolved runs come first, the latest at the top. A limit of 0 gives all."""
    groups = failures.groups(
        sql, wanted, limit or 2**62, by_remote=by_host, largest_first=largest_first
    )
    found, by_cause = [], {}
    for group in groups:
        causes = [int(cause) for cause in group.causes.split(",")]
        run = runs.get(sql, failures.latest(sql, wanted, causes, group.last_seen))
        problem = Problem(
            id=None if by_host else causes[0],
            remote=group.remote,
            cause=run.error or "No cause was recorded",
            category=run.failure_category,
            status=run.status,
            last_run=run.id,
            runs=group.runs,
            unresolved=group.unresolved,
            first_seen=group.first_seen,
            last_seen=group.last_seen,
            causes=len(causes),
        )
        found.append(problem)
        by_cause.update(dict.fromkeys(causes, problem))
    if found:
        _add_pipelines(sql, wanted, by_cause)
        _add_trends(sql, wanted, by_cause)
    return found


def runs_of(problem: Problem, wanted: Filter) -> Filter:
    """The filter for a problem's runs among those that `wanted` lets through."""
    return replace(wanted, terms=(*wanted.terms, *parse(problem.filter).terms))


def sparkline(counts: list[int]) -> str:
    most = max(counts, default=0)
    return "".join(_BARS[(count * len(_BARS) - 1) // most] if count else "·" for count in counts)


def _add_pipelines(sql: Sql, wanted: Filter, by_cause: dict[int, Problem]) -> None:
    last_success = cache(partial(failures.last_success, sql))
    hits: dict[str, Counter[str]] = {}
    still_failing = set()
    for share in failures.shares(sql, wanted, by_cause):
        key = by_cause[share.cause].filter
        hits.setdefault(key, Counter())[share.name] += share.runs
        if (last_success(share.name, share.environment) or 0) <= share.last_seen:
            still_failing.add(key)
    for problem in by_cause.values():
        problem.pipelines = [name for name, _ in hits[problem.filter].most_common()]
        problem.recovered = problem.filter not in still_failing


def _add_trends(sql: Sql, wanted: Filter, by_cause: dict[int, Problem]) -> None:
    listed = by_cause.values()
    # To the end of the minute, so that an idle screen has nothing new to draw in between.
    now = -(-times.now() // times.MINUTE) * times.MINUTE
    end = max(min(wanted.until or now, now), *(problem.last_seen + 1 for problem in listed))
    start = wanted.since or min(end - times.HOUR, *(problem.first_seen for problem in listed))
    width = -(-(end - start) // TREND_SLICES)
    for problem in listed:
        problem.trend, problem.trend_since = [0] * TREND_SLICES, start
    for cause, place, count in failures.by_slice(sql, wanted, by_cause, start, width):
        by_cause[cause].trend[place] += count
