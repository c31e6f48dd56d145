"""A run's outcome in a sentence, and for a failure where it happened, why, and what to try."""

from runglass.formats import calls, words
from runglass.insight import results
from runglass.insight.advice import advice_for
from runglass.insight.aftermath import what_expired, who_was_told
from runglass.insight.comparison import compare, not_compared
from runglass.insight.failure import Failure, failure_of
from runglass.insight.retry_reasons import retry_reasons
from runglass.insight.safety import add_writes
from runglass.model.comparison import LIKELY_WEIGHT
from runglass.model.runs import Run, Step
from runglass.model.status import RETRYABLE, Category, Status
from runglass.model.summary import Claim, Summary
from runglass.store import explanations, failures, runs
from runglass.store.sql import Sql

_MAX_CHANGES = 3
_CATEGORIES = {
    Category.SETUP: "Setup: something on the job's side has to be corrected.",
    Category.EXTERNAL: "External: the other system or the network failed, and may recover.",
    Category.AUTHENTICATION: "Authentication: a credential was refused.",
    Category.RUNNER: "Runner: the process or machine that ran it failed.",
}
_OUTCOMES = {
    Status.PENDING: "Waiting to start",
    Status.RUNNING: "Running{where}",
    Status.STOPPING: "Stopping{where}",
    Status.PAUSED: "Paused{where}",
    Status.SUCCESS: "Succeeded in {took}",
    Status.WARNINGS: "Finished with warnings in {took}",
    Status.FAILED: "Failed{where} after {took}",
    Status.STOPPED: "Stopped{where} after {took}",
    Status.SKIPPED: "Skipped",
}


def summarise(sql: Sql, run: Run) -> Summary:
    steps = runs.steps(sql, run)
    summary = Summary(_headline(sql, run, steps), cause=run.error)
    summary.results = results.details(sql, run, steps)
    summary.explanation = explanations.get(sql, run.id)
    summary.told, summary.expired = who_was_told(sql, run), what_expired(run)
    add_writes(sql, run, steps, summary)
    if run.status in RETRYABLE:
        _explain(sql, failure_of(sql, run), summary)
    elif run.status is Status.PAUSED:
        summary.step = run.failed_step
        summary.advice = ["Resume it to finish publishing, or abandon it."]
    return summary


def _headline(sql: Sql, run: Run, steps: list[Step]) -> str:
    current = next(
        (
            step
            for step in reversed(steps)
            if step.number and (step.number == run.failed_step or step.status is Status.RUNNING)
        ),
        None,
    )
    sentence = _OUTCOMES[run.status].format(
        where=f" at step {current.name}" if current else "",
        took=words.duration(run.duration_ms or 0),
    )
    if run.is_dry_run:
        sentence += " (a dry run: nothing was sent)"
    tally = results.tally(sql, run, steps)
    return f"{sentence}: {tally}." if tally else f"{sentence}."


def _explain(sql: Sql, failure: Failure, summary: Summary) -> None:
    run, call = failure.run, failure.call
    summary.step = run.failed_step or (call.step if call else None)
    summary.call, summary.line = call.n if call else None, failure.line
    summary.cause = Claim(_cause(failure), call=summary.call, line=summary.line, step=summary.step)
    summary.category = run.failure_category
    summary.problem = _problem(sql, run)
    if run.details.get("record_expired"):
        return  # With the evidence gone, anything more would be a guess.
    summary.advice = advice_for(sql, failure)
    summary.retries = retry_reasons(sql, failure)
    if run.status is not Status.STOPPED:
        summary.changes = _changes(sql, failure)


def _cause(failure: Failure) -> str:
    cause = failure.run.error or (calls.outcome(failure.call) if failure.call else None)
    if cause and failure.said and failure.said not in cause:
        return f"{cause.rstrip('.')}. {failure.host} said: “{failure.said}”"
    return cause or "No cause was recorded."


def _changes(sql: Sql, failure: Failure) -> list[str]:
    found = compare(sql, failure.run, depth=1, error=failure.said or "")
    if found.other is None:
        return []
    other = found.other.id
    likely = [change for change in found.changes if change.weight >= LIKELY_WEIGHT]
    changes: list[str] = [
        Claim(change.text, comparison=None if n else other, call=change.call, line=change.line)
        for n, change in enumerate(likely[:_MAX_CHANGES])
    ] or [Claim("Nothing stands out since the last good run.", comparison=other)]
    return [*changes, *filter(None, map(not_compared, (found.other, found.run)))]


def _problem(sql: Sql, run: Run) -> list[str]:
    lines = [_CATEGORIES[run.failure_category]] if run.failure_category else []
    if cause := failures.cause_of(sql, run.id):
        count, first = failures.extent(sql, cause)
        if count > 1:
            text = f"{count:,} runs have had this cause, the first at {words.moment(first)}."
            lines.append(Claim(text, problem=cause))
    if word := failures.resolution(sql, run.id):
        by = f" by {word.author}" if word.author else " by a retry" if run.retried_in else ""
        note = f": {word.note}" if word.note else "."
        lines.append(f"Resolved{by} at {words.moment(word.time)}{note}")
    return lines
