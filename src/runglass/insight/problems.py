"""Failures grouped by their cause, or by the remote host that they met."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

from runglass.model import times
from runglass.model.filters import Filter, parse
from runglass.model.problems import Problem
from runglass.store import failures, runs
from runglass.store.sql import Sql

TREND_SLICES = 12


def problems(
    sql: Sql, wanted: Filter, limit: int, *, by_host: bool = False, largest_first: bool = False
) -> list[Problem]:
    """Those with unresolved runs come first, the latest at the top. A limit of 0 gives all."""
    groups = failures.groups(
        sql, wanted, limit or 2**62, by_remote=by_host, largest_first=largest_first
    )
    causes_of = [[int(cause) for cause in group.causes.split(",")] for group in groups]
    last_runs = failures.latest(sql, wanted, {group.last_seen for group in groups})
    latest = [
        max(last_runs.get((cause, group.last_seen), 0) for cause in causes)
        for group, causes in zip(groups, causes_of, strict=True)
    ]
    held = {run.id: run for run in runs.get_many(sql, latest)}
    found, by_cause = [], {}
    for group, causes, run in zip(groups, causes_of, map(held.__getitem__, latest), strict=True):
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
        _describe(sql, wanted, found, by_cause)
    return found


def runs_of(problem: Problem, wanted: Filter) -> Filter:
    """The filter for a problem's runs among those that `wanted` lets through."""
    return replace(wanted, terms=(*wanted.terms, *parse(problem.filter).terms))


def _describe(sql: Sql, wanted: Filter, found: list[Problem], by_cause: dict[int, Problem]) -> None:
    """Each problem's pipelines, its trend, and whether it has recovered."""
    last_success, pipelines = cache(partial(failures.last_success, sql)), failures.pipelines(sql)
    edges = _slices(wanted, found)
    names = {label: name for label, (name, _) in pipelines.items()}
    shares: dict[str, Counter[str]] = defaultdict(Counter)
    for problem in found:
        problem.trend, problem.trend_since, problem.recovered = [0] * TREND_SLICES, edges[0], True
    for cause, moments, labels in failures.hits(sql, wanted, by_cause):
        problem = by_cause[cause]
        shares[problem.filter].update(map(names.__getitem__, labels))
        for place, (first, stop) in enumerate(pairwise(bisect_left(moments, e) for e in edges)):
            problem.trend[place] += stop - first
        last_seen = dict(zip(map(pipelines.__getitem__, labels), moments, strict=True))
        problem.recovered = problem.recovered and all(
            (last_success(*pipeline) or 0) > moment for pipeline, moment in last_seen.items()
        )
    for problem in found:
        share = shares[problem.filter]
        problem.pipelines = sorted(sorted(share), key=share.__getitem__, reverse=True)


def _slices(wanted: Filter, listed: list[Problem]) -> range:
    """Where each slice of a trend starts, and the last one ends."""
    # To the end of the minute, so that an idle screen has nothing new to draw in between.
    now = -(-times.now() // times.MINUTE) * times.MINUTE
    end = max(min(wanted.until or now, now), *(problem.last_seen + 1 for problem in listed))
    start = wanted.since or min(end - times.HOUR, *(problem.first_seen for problem in listed))
    width = -(-(end - start) // TREND_SLICES)
    return range(start, start + width * TREND_SLICES + 1, width)
