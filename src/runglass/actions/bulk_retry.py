"""Retrying many runs at once: which can go, which carry a risk, and which are refused."""

from collections.abc import AsyncIterator, Collection
from dataclasses import replace

from runglass.actions.retrying import RetryPlan, plan_retry
from runglass.model.errors import InputError
from runglass.model.filters import Filter, Term
from runglass.model.status import RETRYABLE
from runglass.store import history, runs
from runglass.store.database import Store

MAX_RUNS = 2000


async def matching(store: Store, wanted: Filter, except_for: Collection[object] = ()) -> list[int]:
    """The runs of a filter that went wrong and have not been retried, oldest first."""
    terms = (Term("status", tuple(RETRYABLE)), Term("is", ("retried",), negated=True))
    narrowed = replace(wanted, terms=wanted.terms + terms)
    found = await store.scan(history.positions, narrowed, MAX_RUNS + len(except_for) + 1)
    ids = [run_id for _, run_id in reversed(found) if run_id not in except_for]
    if len(ids) > MAX_RUNS:
        raise InputError(f"More than {MAX_RUNS:,} runs could be retried", "Narrow the filter.")
    return ids


async def plans(store: Store, run_ids: Collection[int]) -> AsyncIterator[RetryPlan]:
    """Oldest first. They change nothing."""
    for run in sorted(await store.scan(runs.get_many, run_ids), key=lambda run: run.position):
        plan = await plan_retry(store, run)
        if run.resolved_at is not None and not plan.refusal:
            plan.refusal = f"Run {run.id} is resolved. Retry it by itself if you mean to"
        yield plan
