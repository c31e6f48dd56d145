"""`ops` and `stats`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from runglass.cli import output
from runglass.cli.base import Command, json_object_option, json_option, limit_option, with_store
from runglass.formats import words
from runglass.insight import documents
from runglass.model import filters
from runglass.model.errors import InputError
from runglass.model.operations import ListedOperation, Outcome
from runglass.model.stats import Figures, News, Stats
from runglass.model.status import Status

if TYPE_CHECKING:
    from runglass.store.database import Store

_TITLES = ("TIME", "RUN", "NAME", "STEP", "TYPE", "ITEM", "OUTCOME", "ERROR")
_COLOURS = {Outcome.PROCESSED: "green", Outcome.FAILED: "red", Outcome.NEEDS_REVIEW: "yellow"}
_ITEM_WIDTH = 60
_LISTED_DAYS = 31


@click.command("ops", cls=Command, activity="Listing")
@click.argument("terms", nargs=-1, metavar="[FILTER]...")
@click.option("--csv", "as_csv", is_flag=True, help="For a spreadsheet; all, without --limit.")
@json_option
@limit_option(50)
@with_store
async def ops_command(
    store: "Store", terms: Sequence[str], as_csv: bool, as_json: bool, limit: int
) -> None:
    """List what became of each item, newest run first.

    It takes the filters of ls, and step, type, item and error. Here status is the operation's
    outcome: processed, failed, needs_review or waiting.

    \b
    Example:
      runglass ops status:failed since:7d
      runglass ops order step:push --csv > pushed.csv
    """
    from runglass.actions import operations

    if as_csv and as_json:
        raise InputError("Choose either --csv or --json")
    wanted, shown = filters.parse_finished(" ".join(terms), choices=filters.OPERATION_CHOICES), 0
    if as_csv:
        source = click.get_current_context().get_parameter_source("limit")
        limit = 0 if source is ParameterSource.DEFAULT else limit
        output.data(operations.csv_heading(), "text/csv")
    table = output.Table(_TITLES, spare=("TYPE", "NAME", "TIME"))
    async for page in operations.matching_operations(store, wanted, limit):
        if as_csv:
            output.data(operations.csv_rows(page), "text/csv")
        elif as_json:
            output.json_lines(map(documents.of_operation, page))
        else:
            table.print([*map(_operation_row, page)])
        shown += len(page)
    if not shown and not as_json:
        output.say("No operations match." if terms else "No run has recorded an operation yet.")
    elif shown and shown == limit:
        output.say(f"The first {shown:,}; --limit 0 lists them all.")


def _operation_row(listed: ListedOperation) -> list[output.Cell]:
    operation = listed.operation
    return [
        (words.moment(operation.time), "dim"),
        str(listed.run.id),
        listed.run.name,
        listed.step or "",
        listed.step_type or "",
        words.shorten(operation.item, _ITEM_WIDTH),
        (operation.outcome.value, _COLOURS.get(operation.outcome, "dim")),
        ": ".join(filter(None, (operation.error_type, operation.detail))),
    ]


@click.command("stats", cls=Command)
@click.argument("terms", nargs=-1, metavar="[FILTER]...")
@json_object_option
@with_store
async def stats_command(store: "Store", terms: Sequence[str], as_json: bool) -> None:
    """Show outcomes, durations and the top problems of a period.

    The period is the last 30 days, unless since or until gives another.

    \b
    Example:
      runglass stats
      runglass stats group:shop since:7d --json
    """
    from runglass.config import looks
    from runglass.insight import news, stats

    wanted, last = filters.parse_finished(" ".join(terms)), looks.last(store.home)
    look = await store.read(news.look)
    with output.Progress("Counting") as progress:
        found = await store.scan(stats.statistics, wanted, progress.show)
        new = await store.scan(news.since, wanted, last) if last else None
    if as_json:
        output.json_lines([documents.of_stats(found, new)])
        return
    _print_stats(found, new)
    if output.is_terminal() and not terms:
        looks.remember(store.home, look)


def _print_stats(found: Stats, news: News | None) -> None:
    def counts(figures: Figures) -> list[output.Cell]:
        warned = figures.outcomes[Status.WARNINGS]
        return [
            f"{figures.runs:,}",
            words.percentage(figures.success_rate),
            (f"{figures.failed:,}", "red" if figures.failed else "dim"),
            (f"{warned:,}", "yellow" if warned else "dim"),
        ]

    end = "now" if found.until is None else words.moment(found.until)
    runs = words.count(found.total.runs, "run")
    output.line((f"{runs} from {words.moment(found.since)} to {end}", "bold"))
    if news:
        failed = news.runs.failed + len(news.ended_badly)
        output.line(
            f"Since you last looked, {words.moment(news.since)}: ",
            f"{words.count(news.runs.runs, 'run')}, {words.count(failed, 'failure')}, ",
            words.count(len(news.problems), "new problem"),
        )
    if not found.total.runs:
        return
    titles = ("RUNS", "SUCCESS", "FAILED", "WARNINGS")
    output.line()
    output.table(
        ("PIPELINE", *titles, "MEDIAN", "P95", "SCORE"),
        [
            [
                figures.name or ("all", "bold"),
                *counts(figures),
                words.duration(figures.median_ms),
                words.duration(figures.p95_ms),
                "" if figures.score is None else str(figures.score),
            ]
            for figures in (*found.pipelines, found.total)
        ],
    )
    days = list(found.days.items())[-_LISTED_DAYS:]
    output.line()
    output.table(("DAY", *titles), [[str(day), *counts(Figures(outcomes=n))] for day, n in days])
    if len(found.days) > len(days):
        output.line((f"The last {len(days)} of {len(found.days):,} days; --json has all", "dim"))
    if found.problems:
        output.line()
        output.table(
            ("PROBLEM", "RUNS", "STATE", "CAUSE"),
            [[str(p.id), f"{p.runs:,}", p.state, p.cause] for p in found.problems],
        )
