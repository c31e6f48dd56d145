"""No query behind a key press reads a whole table that grows with the history."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from runglass.actions.pipeline_views import PipelineView, with_history
from runglass.insight.problems import problems
from runglass.insight.stats import statistics
from runglass.insight.summary import summarise
from runglass.model import filters
from runglass.model.notifications import NotificationFilter
from runglass.model.payloads import Payload
from runglass.model.status import Status
from runglass.store import (
    history,
    indexer,
    logs,
    notifications,
    payloads,
    queue,
    retry_times,
    runs,
    transactions,
)
from runglass.store.sql import Sql
from runglass.store.sqlite.connection import SqliteConnection
from tests.support.factories import add_run, call

pytestmark = pytest.mark.sqlite_only
GROWING = "runs|steps|log_chunks|payload_chunks|transactions|body_parts|operations|writes|outbox"
# Each stops at its LIMIT, or holds only the few rows that it is for.
BOUNDED_INDEXES = ("runs_by_time", "runs_pending")
FILTERS = ("", "job", "status:failed", "env:production trigger:manual", "is:unresolved since:2d")
FILTERS += ("is!=resolved", "is!=retried is!=active remote!=example.org")


class Explaining(Sql):
    def __init__(self, connection):
        super().__init__()
        self.connection, self.plans = connection, []

    def rows(self, statement, /, **values):
        for *_, step in self.connection.rows(f"EXPLAIN QUERY PLAN {statement}", values):
            self.plans.append((step, statement))
        return super().rows(statement, **values)

    def scans(self):
        return [
            (step, statement)
            for step, statement in self.plans
            if re.match(rf"SCAN ({GROWING})\b", step)
            and not (step.endswith(BOUNDED_INDEXES) and "LIMIT" in statement)
        ]


@pytest.fixture
async def sql(store):
    def fill(recording):
        recording.transaction(call(status=500, step=1))
        recording.payload(Payload(b"1", 1))

    await add_run(store, fill=fill)
    await add_run(store, status=Status.FAILED, fill=fill, ledger="a", end={"failed_call": 1})
    with closing(SqliteConnection(store.home, readonly=True, patience=30)) as connection:
        yield Explaining(connection)


@pytest.mark.parametrize("text", FILTERS)
def test_the_history(sql, text):
    wanted = filters.parse(text)
    (newest, *_) = history.page(sql, wanted, 50)
    history.page(sql, wanted, 50, older_than=newest.position)
    history.page(sql, wanted, 50, newer_than=history.BEFORE_ALL)
    history.count(sql, wanted)
    history.totals(sql, wanted, 0, 1000)
    assert sql.scans() == []


def test_an_open_run_and_the_queue(sql):
    run = runs.resolve(sql, "last-failed")
    runs.score(sql, run.name)
    summarise(sql, run)
    logs.read(sql, run.id, 0, 50)
    for step in (None, 1):
        payloads.page(sql, run.id, 0, 50, step)
        transactions.page(sql, run.id, 0, 50, step)
    transactions.get(sql, run.id, 1)
    queue.next_pending(sql, 4)
    retry_times.due_retries(sql, 0)
    assert sql.scans() == []


def test_the_other_tabs_and_the_chores_of_a_launch(sql):
    problems(sql, filters.parse(""), 50)
    statistics(sql, filters.parse(""))
    with_history(sql, [PipelineView("job", Path("job.yaml"))])
    notifications.matching_ids(sql, NotificationFilter(is_global=False), 50)
    indexer.is_due(sql)
    assert [scan for scan in sql.scans() if not scan[0].endswith("runs_by_cause")] == []


def test_a_scan_would_be_noticed(sql):
    sql.rows("SELECT id FROM runs WHERE error = 'x'")
    assert len(sql.scans()) == 1
