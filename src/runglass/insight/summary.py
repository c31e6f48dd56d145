"""A run's outcome in a sentence, and for a failure where it happened, why, and what to try."""

from runglass.formats import calls, words
from runglass.formats.remote_errors import remote_message
from runglass.insight import results
from runglass.insight.advice import advice_for
from runglass.model.runs import Run, Step
from runglass.model.status import RETRYABLE, Level, Status
from runglass.model.summary import Summary
from runglass.model.transactions import Transaction, header
from runglass.store import ledger, logs, runs, transactions
from runglass.store.sql import Sql

_QUOTED_BYTES = 64 * 1024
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
    if run.ledger:
        summary.writes_done = sum(
            ledger.done_by_step(sql, run.ledger, runs.lineage(sql, run)).values()
        )
        summary.writes_unknown = run.unknown_writes
    if run.status in RETRYABLE:
        _explain(sql, run, summary)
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
    if run.details.get("dry_run"):
        sentence += " (a dry run: nothing was sent)"
    tally = results.tally(sql, run, steps)
    return f"{sentence}: {tally}." if tally else f"{sentence}."


def _explain(sql: Sql, run: Run, summary: Summary) -> None:
    summary.step, summary.call = run.failed_step, run.failed_call
    call = transactions.get(sql, run.id, summary.call, _QUOTED_BYTES) if summary.call else None
    if call:
        summary.step = summary.step or call.step
        summary.cause = _cause(run, call)
    level = Level.ERROR if run.status is Status.FAILED else Level.WARNING
    about = logs.LogQuery(call=summary.call, level=level, first_lines_only=True)
    summary.line = logs.find(sql, run.id, about, run.log_lines, backwards=True)
    summary.advice = advice_for(run, call)
    if not summary.advice and run.status is Status.FAILED:
        summary.advice = ["Read the log up to the last error to see what led to it."]


def _cause(run: Run, call: Transaction) -> str:
    cause = run.error or calls.outcome(call)
    if response := call.response:
        said = remote_message(response.body.data, header(response.headers, "content-type"))
        if said and said not in cause and call.failed:
            return f"{cause.rstrip('.')}. {words.host(call.request.url)} said: “{said}”"
    return cause
