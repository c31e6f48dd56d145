"""Why a run was or wasn't tried again."""

from collections.abc import Iterator

from runglass.formats import words
from runglass.insight.failure import Failure
from runglass.model.runs import Run
from runglass.model.status import Category, Status
from runglass.model.summary import Claim
from runglass.store import runs
from runglass.store.sql import Sql


def retry_reasons(sql: Sql, failure: Failure) -> list[str]:
    within = _within_the_run(failure) if failure.run.is_pipeline else ()
    return [*within, _as_a_new_run(sql, failure)]


def _within_the_run(failure: Failure) -> Iterator[Claim]:
    run, call = failure.run, failure.call
    held = failure.line_with("It may have been applied")
    if call and call.attempt > 1:
        first = failure.line_with("Attempt 2 of")
        yield Claim(f"The call was tried {call.attempt} times.", line=first, call=call.n)
    elif run.failure_category is Category.RUNNER and run.attempt > 1:
        text = f"The run was started {run.attempt} times, each time on a new worker."
        yield Claim(text, line=failure.line_with("Starting attempt"))
    if (asked := failure.line_with("Not trying again: asked to wait")) is not None:
        yield Claim(f"{failure.host} asked for a longer wait than a run sits through.", line=asked)
    elif held is not None and run.unknown_writes:
        yield Claim("The write was not sent again, since it may have been applied.", line=held)
    elif run.failure_category is Category.SETUP and not (call and call.attempt > 1):
        yield Claim("The step was tried once: a setup failure lasts until something is changed.")


def _as_a_new_run(sql: Sql, failure: Failure) -> Claim:
    run = failure.run
    for retry in runs.get_many(sql, [run.retried_in] if run.retried_in else []):
        return Claim(f"Run {retry.id} retried it: {retry.status}.", run=retry.id)
    if run.is_imported:
        return Claim("An imported run is never executed here.")
    if not run.is_pipeline:
        return Claim("runglass only recorded this job, and never retries one by itself.")
    return Claim(_schedule(run))


def _schedule(run: Run) -> str:
    retry = f"Scheduled retry {run.retry_number + 1} of {run.retry_limit}"
    if run.retried_in:
        return f"Run {run.retried_in} retried it."
    if run.next_retry_at and run.unknown_writes:
        return f"{retry} is held until the writes of unknown outcome are settled."
    if run.next_retry_at:
        return f"{retry} is due at {words.moment(run.next_retry_at)}."
    if run.status is Status.STOPPED:
        return "A stopped run is only retried by hand."
    if not run.retry_limit:
        return "No retry is scheduled: the pipeline has no retry setting."
    if run.retry_number >= run.retry_limit:
        return f"The schedule has used up its {words.count(run.retry_limit, 'retry', 'retries')}."
    if run.failure_category is None:
        return "No retry is scheduled: a finding is a result, and would only be found again."
    return f"{retry} was called off; " + ("it is resolved." if run.resolved_at else "see the log.")
