"""What is new since someone last looked at the dashboard."""

from collections import Counter
from dataclasses import replace

from runglass.insight.problems import problems, runs_of
from runglass.model import times
from runglass.model.filters import Filter, Term
from runglass.model.stats import Figures, Look, News
from runglass.model.status import ACTIVE, RETRYABLE, Status
from runglass.store import history
from runglass.store.sql import Sql

_REMEMBERED_RUNS = 40
_PROBLEMS_CHECKED = 200


def look(sql: Sql) -> Look:
    going_on = Filter(terms=(Term("status", (*ACTIVE, Status.PAUSED)),))
    unfinished = history.positions(sql, going_on, _REMEMBERED_RUNS)
    return Look(times.now(), [run_id for _, run_id in unfinished])


def since(sql: Sql, wanted: Filter, last: Look) -> News:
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
