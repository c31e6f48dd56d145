"""Retrying all the runs of a problem: one trial, then the rest, stopping on a relapse."""

from collections import deque
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from runglass.actions.following import states
from runglass.actions.retrying import plan_retry, retry
from runglass.config.settings import load_settings
from runglass.formats import words
from runglass.model.filters import Filter
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.store import failures, runs
from runglass.store.database import Store

_FINE = (Status.SUCCESS, Status.SKIPPED)


@dataclass(slots=True)
class GroupRetry:
    waiting: deque[int]
    """The runs that have not had their turn, oldest first."""
    succeeded: int = 0
    running: int = 0
    left_out: dict[int, str] = field(default_factory=dict)
    relapse: Run | None = None
    """The first retry that did not succeed."""

    def outcome(self) -> str:
        said = [f"{words.count(self.succeeded, 'retry', 'retries')} succeeded."]
        if run := self.relapse:
            what = "Stopped, since" if self.succeeded else "Stopped at the trial:"
            said.append(f"{what} run {run.id} ended as {run.status}: {run.error}.")
        if self.waiting:
            said.append(f"{words.count(len(self.waiting), 'run')} not tried.")
        if self.left_out:
            said.append(f"{words.count(len(self.left_out), 'run')} left out.")
        return " ".join(said)


async def prepare(store: Store, wanted: Filter) -> GroupRetry:
    return GroupRetry(deque(await store.scan(failures.unresolved, wanted, retryable=True)))


async def carry_out(
    store: Store, group: GroupRetry, report: Callable[[str], object], *, accept_risks: bool = False
) -> None:
    """Retries are made a few at a time, so that a relapse leaves none in the queue."""
    at_once = load_settings(store.home).concurrency
    while group.waiting and not group.relapse:
        made = await _start(store, group, at_once if group.succeeded else 1, report, accept_risks)
        group.running = len(made)
        for original, run_id in made.items():
            if not group.succeeded and not group.relapse:
                report(f"Run {run_id} is the trial, as a retry of {original}.")
            async with aclosing(states(store, run_id)) as changing:
                async for run in changing:
                    if not run.active:
                        break
            group.running -= 1
            if run.status in _FINE:
                group.succeeded += 1
            else:
                group.relapse = group.relapse or run
            report(f"Run {run.id}, the retry of {original}: {run.status}")


async def _start(
    store: Store, group: GroupRetry, most: int, report: Callable[[str], object], accept_risks: bool
) -> dict[int, int]:
    # Read afresh: someone else may have retried, resolved or pruned them in the meantime.
    ids = [group.waiting.popleft() for _ in range(min(most, len(group.waiting)))]
    found = reversed(await store.read(runs.get_many, ids))
    plans = [await plan_retry(store, run) for run in found if run.resolved_at is None]
    result = await retry(store, plans, accept_risks=accept_risks)
    group.left_out |= result.refused
    for reason in result.refused.values():
        report(reason)
    return result.made
