"""One run in full, for people or as JSON."""

import json
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from runglass.actions.runner_state import waiting_for
from runglass.actions.summarising import full_summary
from runglass.cli import output
from runglass.cli.base import PAGE_ROWS
from runglass.cli.wording import status_cell
from runglass.formats import words
from runglass.insight import documents
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.model.summary import cited
from runglass.model.transactions import TransactionRow
from runglass.store import payloads, runs, transactions
from runglass.store.database import Store

_LISTED_CALLS = 20
_LISTED_STEPS = 100


async def as_json(store: Store, run: Run) -> None:
    """Streamed, since a run may have a million payloads."""
    steps = await store.read(runs.steps, run)
    names = documents.step_names(steps)
    head = documents.of_run(run, await store.read(runs.score, run.name)) | {
        "summary": documents.of_summary(await full_summary(store, run)),
        "steps": [documents.of_step(step) for step in steps],
    }
    if run.status is Status.PENDING:
        head["waiting"] = await waiting_for(store, run)
    output.fragment(json.dumps(head).removesuffix("}"))
    lists: list[tuple[str, Callable[..., Any], Callable[..., Any]]] = [
        ("payloads", payloads.page, documents.of_payload),
        ("transactions", transactions.page, documents.of_transaction),
    ]
    for key, query, describe in lists:
        output.fragment(f', "{key}": [')
        separator = ""
        async for page in _pages(store, query, run):
            output.fragment(separator + json.dumps([describe(row, names) for row in page])[1:-1])
            separator = ", "
        output.fragment("]")
    output.fragment("}\n")


async def as_text(store: Store, run: Run) -> None:
    steps, summary = await store.read(runs.steps, run), await full_summary(store, run)
    output.line(
        (f"Run {run.id} · {run.title}", "bold"), f" · {run.environment} · ", status_cell(run.status)
    )
    output.line((" · ".join(_facts(run, await store.read(runs.score, run.name))), "dim"))
    output.line()
    waiting = run.status is Status.PENDING
    output.line(f"Waiting {await waiting_for(store, run)}." if waiting else summary.headline)
    for title, lines in summary.sections().items():
        _section(title, lines)
    if answer := summary.explanation:
        _section(answer.caption, answer.text.splitlines())
    if steps:
        output.line()
        output.table(
            ("STEP", "TYPE", "STATUS", "TIME", "IN", "OUT", "FAILED"),
            [
                [s.name, s.type, status_cell(s.status), words.duration(s.duration_ms)]
                + [f"{number:,}" for number in (s.items_in, s.items_out, s.items_failed)]
                for s in steps[:_LISTED_STEPS]
            ],
        )
    if len(steps) > _LISTED_STEPS:
        output.line((f"{_LISTED_STEPS} of {len(steps):,} steps; --json has them all", "dim"))
    await _calls(store, run, summary.call, documents.step_names(steps))
    if run.payloads:
        output.line()
        output.line((f"{words.count(run.payloads, 'payload')}: runglass payload {run.id} N", "dim"))


async def _calls(store: Store, run: Run, failed: int | None, names: documents.StepNames) -> None:
    """Those around the one that failed, else the first."""
    start = max(0, min((failed or 0) - _LISTED_CALLS // 2, run.transactions - _LISTED_CALLS))
    calls = await store.read(transactions.page, run.id, start, _LISTED_CALLS)
    if not calls:
        return
    output.line()
    output.table(
        ("CALL", "STEP", "RESULT", "TIME", "REQUEST"),
        [
            [
                str(c.n),
                names.get(c.step, ""),
                _result(c),
                words.duration(c.duration_ms),
                f"{c.method} {c.url}",
            ]
            for c in calls
        ],
    )
    if run.transactions > len(calls):
        output.line((f"{len(calls)} of {run.transactions:,} calls; --json has them all", "dim"))


def _result(call: TransactionRow) -> output.Cell:
    if call.status is None:
        return ("error", "red") if call.failed else ("not sent", "dim")
    return str(call.status) if call.protocol == "http" else "ok", "red" if call.failed else "green"


def _facts(run: Run, score: int | None) -> list[str]:
    retry = f"retry {run.retry_number + 1}/{run.retry_limit}"
    when = "held" if run.unknown_writes else f"at {words.moment(run.next_retry_at or 0)}"
    facts = {
        f"{run.trigger} at {words.moment(run.queued_at)}": True,
        f"{run.priority} priority, revision {run.revision}": run.revision,
        f"CPU {words.duration(run.cpu_ms)}": run.cpu_ms is not None,
        words.size(run.data_bytes): run.data_bytes,
        words.count(run.tokens or 0, "token"): run.tokens,
        f"score {score}": score is not None,
        f"attempt {run.attempt} of {run.attempt_limit}": run.attempt > 1,
        f"retry of {run.retry_of}": run.retry_of,
        f"rerun of {run.rerun_of} from {run.from_step}": run.rerun_of,
        f"retried in {run.retried_in}": run.retried_in,
        f"{retry} {when}": run.next_retry_at,
    }
    return [fact for fact, holds in facts.items() if holds]


def _section(title: str, lines: Sequence[str]) -> None:
    if lines:
        output.lines([(), [(title, "bold")], *map(_claim, lines)])


def _claim(text: str) -> list[output.Cell]:
    return ["  ", str(text), (cited(text).removeprefix(text), "dim")]


async def _pages(
    store: Store, query: Callable[..., list[Any]], run: Run
) -> AsyncIterator[list[Any]]:
    start = 0
    while page := await store.read(query, run.id, start, PAGE_ROWS):
        yield page
        start += len(page)
