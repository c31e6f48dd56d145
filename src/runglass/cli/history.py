"""`ls` and `show`."""

from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import (
    PAGE_ROWS,
    UNLIMITED,
    Command,
    json_object_option,
    json_option,
    limit_option,
    with_store,
)
from runglass.cli.wording import status_cell
from runglass.formats import words
from runglass.insight import documents
from runglass.model import filters
from runglass.model.runs import Run

if TYPE_CHECKING:
    from runglass.store.database import Store

_TITLES = ("ID", "TRIGGERED", "STATUS", "NAME", "ENVIRONMENT", "TRIGGER", "TIME", "REASON")


@click.command("ls", cls=Command, activity="Listing")
@click.argument("terms", nargs=-1, metavar="[FILTER]...")
@json_option
@limit_option(50)
@with_store
async def ls_command(store: "Store", terms: Sequence[str], as_json: bool, limit: int) -> None:
    """List runs, newest first.

    A bare word matches part of a name. Keys: status, env, pipeline, group, kind, trigger, is,
    since, until and id, as key:a,b or key!=a.

    \b
    Example:
      runglass ls order status:failed,warnings since:2d
    """
    from runglass.store import history, runs

    wanted, scores, shown = filter_from(terms), dict[str, int | None](), 0
    table = output.Table(_TITLES, spare=("TRIGGER", "ENVIRONMENT", "TIME"))
    async for page in matching_runs(store, wanted, limit):
        if as_json:
            for name in {run.name for run in page} - scores.keys():
                scores[name] = await store.read(runs.score, name)
            output.json_lines(documents.of_run(run, scores[run.name]) for run in page)
        else:
            table.print([_row(run) for run in page])
        shown += len(page)
    if not shown and not as_json:
        first = "No runs yet. Record one with: runglass exec -- COMMAND"
        output.say("No runs match." if terms else first)
    elif shown == limit and (total := await store.read(history.count, wanted)) > shown:
        output.say(f"{shown:,} of {total:,} runs; --limit 0 lists them all.")


@click.command("show", cls=Command, activity="Reading")
@click.argument("reference", metavar="RUN")
@json_object_option
@with_store
async def show_command(store: "Store", reference: str, as_json: bool) -> None:
    """Show one run: its summary, steps and calls.

    \b
    Example:
      runglass show last-failed
    """
    from runglass.cli import report
    from runglass.store import runs

    run = await store.read(runs.resolve, reference)
    await (report.as_json if as_json else report.as_text)(store, run)


def filter_from(terms: Sequence[str]) -> filters.Filter:
    return filters.parse_finished(" ".join(terms))


async def matching_runs(
    store: "Store", wanted: filters.Filter, limit: int = 0
) -> AsyncIterator[list[Run]]:
    from runglass.store import history

    left, position = limit or UNLIMITED, None
    while left and (
        page := await store.read(history.page, wanted, min(left, PAGE_ROWS), older_than=position)
    ):
        yield page
        left, position = left - len(page), page[-1].position


def _row(run: Run) -> list[output.Cell]:
    original = run.retry_of or run.rerun_of
    return [
        str(run.id),
        (words.moment(run.queued_at), "dim"),
        status_cell(run.status),
        run.title,
        run.environment,
        run.trigger,
        words.duration(run.duration_ms),
        run.error or (f"retry of {original}" if original else ""),
    ]
