"""The tools: queries, or coroutines on the store. A docstring is what a model reads of each."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Literal

from pydantic import Field

from runglass.actions.summarising import full_summary
from runglass.formats.curl import command_for
from runglass.formats.needle import Needle
from runglass.insight import documents, stats
from runglass.insight.comparison import compare
from runglass.insight.documents import Document
from runglass.insight.problems import problems
from runglass.mcp import contents
from runglass.mcp.bounds import (
    MAX_ANSWER_CHARACTERS,
    WINDOW_BYTES,
    Cursor,
    Limit,
    Number,
    Offset,
    bounded,
    numbers,
    page,
    start_of,
)
from runglass.model import filters
from runglass.model.errors import InputError, suggest
from runglass.model.runs import Run
from runglass.model.search import Mode
from runglass.model.status import Level
from runglass.model.transactions import Transaction, header
from runglass.store import all_operations, history, logs, payloads, runs, transactions
from runglass.store.database import Store
from runglass.store.search import search as find
from runglass.store.sql import Sql

MAX_HITS = 2000

_LINES_AT_ONCE = 32768
_PREVIEW_CHARACTERS = 200

Reference = Annotated[int | str, Field(description="A run's id, `last` or `last-failed`")]
Terms = Annotated[str, Field(description="A filter, such as `order status:failed since:2d`")]
StepName = Annotated[str | None, Field(description="Only this step's")]


def list_runs(sql: Sql, filter: Terms = "", limit: Limit = 20, cursor: Cursor = None) -> Document:
    """List runs of any kind, newest first."""
    wanted, after = filters.parse_finished(filter), numbers(cursor, 2)
    found = history.page(sql, wanted, limit + 1, older_than=(after[0], after[1]) if after else None)
    score = cache(partial(runs.score, sql))
    listed = [documents.of_run(run, score(run.name)) for run in found]
    total = history.count(sql, wanted)
    return page("runs", listed, limit, lambda last: found[last].position) | {"total": total}


async def get_run(store: Store, run: Reference) -> Document:
    """One run with its summary and steps, and how many lines, calls and payloads it has."""
    found = await store.read(runs.resolve, str(run))
    kinds = ("log_lines", "transactions", "payloads", "operations")
    whole = documents.of_run(found, await store.read(runs.score, found.name)) | {
        "summary": documents.of_summary(await full_summary(store, found)),
        "counts": {kind: getattr(found, kind) for kind in kinds},
        "steps": [documents.of_step(step) for step in await store.read(runs.steps, found)],
    }
    return bounded(whole)


async def get_summary(store: Store, run: Reference) -> Document:
    """Why a run failed, what to try, what changed, and whether it is safe to retry."""
    found = await store.read(runs.resolve, str(run))
    return bounded(documents.of_summary(await full_summary(store, found)))


def get_logs(
    sql: Sql,
    run: Reference,
    step: StepName = None,
    grep: Annotated[str, Field(description="Only lines that hold this, in any case")] = "",
    level: Literal["debug", "info", "warning", "error"] = "debug",
    from_line: Annotated[
        int, Field(ge=-(2**40), le=2**40, description="From 1; -50 starts 50 before the end")
    ] = 1,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Document:
    """A run's log lines of a level or worse, oldest first."""
    found = runs.resolve(sql, str(run))
    names = documents.step_names(runs.steps(sql, found))
    query = logs.LogQuery(grep, level=Level[level.upper()])
    if step is not None:
        query = replace(query, steps=frozenset(_steps_named(found, names, step)))
    start = start_of(cursor) or max(
        0, found.log_lines + from_line if from_line < 0 else from_line - 1
    )
    indexes: list[int] = []
    while len(indexes) <= limit and start < found.log_lines:
        indexes += logs.matches(sql, found.id, query, start, start + _LINES_AT_ONCE)
        start += _LINES_AT_ONCE
    lines = zip(indexes, logs.pick(sql, found.id, indexes[: limit + 1]), strict=False)
    listed = [{"n": index + 1} | documents.of_line(line, names) for index, line in lines]
    return page("lines", listed, limit, lambda last: [indexes[last] + 1])


def list_transactions(
    sql: Sql, run: Reference, failed_only: bool = False, limit: Limit = 50, cursor: Cursor = None
) -> Document:
    """The calls that a run made to outside systems, in order."""
    found, after = runs.resolve(sql, str(run)), start_of(cursor)
    calls = [] if failed_only else transactions.page(sql, found.id, after, limit + 1)
    while failed_only and len(calls) <= limit:
        if not (after := transactions.next_failed(sql, found.id, after) or 0):
            break
        calls += transactions.page(sql, found.id, after - 1, 1)
    names = documents.step_names(runs.steps(sql, found))
    listed = [documents.of_transaction(call, names) for call in calls]
    return page("transactions", listed, limit, lambda last: [calls[last].n])


def get_transaction(
    sql: Sql,
    run: Reference,
    n: Number,
    side: Annotated[
        Literal["both", "request", "response"], Field(description="Whose body")
    ] = "both",
    offset: Offset = 0,
) -> Document:
    """One call: its headers, a window of each body, and a curl command that holds no secret."""
    found = runs.resolve(sql, str(run))
    call = transactions.get(sql, found.id, n, offset + WINDOW_BYTES)
    names = documents.step_names(runs.steps(sql, found))
    whole = documents.of_transaction(transactions.page(sql, found.id, n - 1, 1)[0], names)
    whole |= {"url": call.request.url, "timings_ms": call.timings, "notes": call.notes}
    messages = {"request": call.request, "response": call.response}
    for name, message in messages.items():
        whole[name] = message and {"headers": [f"{key}: {text}" for key, text in message.headers]}
    whole = bounded(whole, MAX_ANSWER_CHARACTERS // 2)
    for name, message in messages.items():
        if message and side in ("both", name):
            body, media_type = message.body, header(message.headers, "content-type")
            window = contents.window(body.data, body.size, media_type, body.state, offset)
            whole[name]["body"] = window
    return whole | {"curl": _curl(call)}


def list_payloads(
    sql: Sql, run: Reference, step: StepName = None, limit: Limit = 50, cursor: Cursor = None
) -> Document:
    """The items that a run's steps put out, each with its first characters."""
    found, start = runs.resolve(sql, str(run)), start_of(cursor)
    names = documents.step_names(runs.steps(sql, found))
    number = None if step is None else _steps_named(found, names, step)[0]
    listed = []
    for item in payloads.page(sql, found.id, start, limit + 1, number):
        text = contents.window(item.data, item.size, item.media_type, item.state, 0)["text"]
        begins = text and text[:_PREVIEW_CHARACTERS]
        listed.append(documents.of_payload(item, names) | {"label": item.label, "begins": begins})
    return page("payloads", listed, limit, lambda last: [start + last + 1])


def get_payload(sql: Sql, run: Reference, n: Number, offset: Offset = 0) -> Document:
    """A window of one payload's text."""
    found = runs.resolve(sql, str(run))
    item = payloads.get(sql, found.id, n, offset + WINDOW_BYTES)
    described = bounded(documents.of_payload(item, documents.step_names(runs.steps(sql, found))))
    return described | contents.window(item.data, item.size, item.media_type, item.state, offset)


def diff_runs(sql: Sql, run: Reference, other: Reference | None = None) -> Document:
    """What changed since the last good run, or since `other`; the likeliest cause first."""
    earlier = None if other is None else runs.resolve(sql, str(other))
    return bounded(documents.of_comparison(compare(sql, runs.resolve(sql, str(run)), earlier)))


def search(
    sql: Sql,
    text: str,
    filter: Terms = "",
    mode: Literal["words", "parts", "regex"] = "words",
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Document:
    """Find an order number, address or error text in every run, step, log line, payload, call and
    operation, newest first. Whole words are quick; `parts` and `regex` read everything, so give
    them a filter. With `incomplete`, older runs hold more matches than can be listed."""
    found = find(sql, Needle(text, Mode(mode)), filters.parse_finished(filter), MAX_HITS)
    # By a hit's own place, so that new matches between two pages repeat nothing.
    after = tuple(numbers(cursor, 4))
    hits = [hit for hit in reversed(found.hits) if not after or hit.position < after][: limit + 1]
    answer = page("hits", [*map(documents.of_hit, hits)], limit, lambda last: hits[last].position)
    return answer | {"total": len(found.hits), "incomplete": found.more}


def list_problems(
    sql: Sql, filter: Terms = "", by_host: bool = False, limit: Limit = 20, cursor: Cursor = None
) -> Document:
    """Failures grouped by cause, or by remote host; unresolved ones first."""
    start = start_of(cursor)
    found = problems(sql, filters.parse_finished(filter), start + limit + 1, by_host=by_host)
    listed = [*map(documents.of_problem, found[start:])]
    return page("problems", listed, limit, lambda last: [start + last + 1])


def list_operations(
    sql: Sql, filter: Terms = "", limit: Limit = 50, cursor: Cursor = None
) -> Document:
    """What became of each item, across runs. The filter also takes `step:`, `type:`, `item:` and
    `error:`, and its `status:` is processed, failed, needs_review or waiting."""
    wanted = filters.parse_finished(filter, choices=filters.OPERATION_CHOICES)
    at = numbers(cursor, 3)
    found = all_operations.page(sql, wanted, limit + 1, (at[0], at[1], at[2]) if at else None)
    listed = [*map(documents.of_operation, found)]
    return page("operations", listed, limit, lambda last: found[last].position)


def get_stats(sql: Sql, filter: Terms = "") -> Document:
    """Outcomes by day, success rate, durations and score by pipeline, and the top problems. For
    the last 30 days, unless the filter gives a period."""
    found = documents.of_stats(stats.statistics(sql, filters.parse_finished(filter)), None)
    # If some days must be left out, let it be the oldest.
    return bounded(found | {"days": found["days"][::-1]})


def _curl(call: Transaction) -> str | None:
    """Half a command could do harm, so a long one is left to the command line."""
    with suppress(InputError):  # Some recorded calls have none.
        if call.request.body.size <= WINDOW_BYTES:
            text = command_for(call).text
            return text.encode(errors="replace").decode() if len(text) <= WINDOW_BYTES else None
    return None


def _steps_named(run: Run, names: documents.StepNames, step: str) -> list[int]:
    if found := [number for number, name in names.items() if name == step]:
        return found
    raise InputError(f"Run {run.id} has no step {step!r}", suggest(step, set(names.values())))


TOOLS = (
    *(list_runs, get_run, get_summary, get_logs, list_transactions, get_transaction),
    *(list_payloads, get_payload, diff_runs, search, list_problems, list_operations, get_stats),
)
