"""`diff`, `problems`, `resolve` and `explain`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import Command, json_object_option, json_option, limit_option, with_store
from runglass.cli.history import filter_from
from runglass.cli.wording import diff_cell
from runglass.formats import words
from runglass.insight import documents
from runglass.model.comparison import Comparison
from runglass.model.errors import InputError
from runglass.model.filters import Filter
from runglass.model.problems import Problem
from runglass.model.status import RETRYABLE

if TYPE_CHECKING:
    from runglass.store.database import Store

_STATE_COLOURS = {"ongoing": "red", "recovered": "yellow", "resolved": "green"}


@click.command("diff", cls=Command, activity="Comparing")
@click.argument("reference", metavar="RUN")
@click.argument("other_reference", metavar="[OTHER]", required=False)
@json_object_option
@with_store
async def diff_command(
    store: "Store", reference: str, other_reference: str | None, as_json: bool
) -> None:
    """Show what changed since the last good run, or since OTHER.

    \b
    Example:
      runglass diff last-failed
    """
    from runglass.insight.comparison import compare
    from runglass.insight.comparison_words import nothing_to_compare
    from runglass.store import runs

    run = await store.read(runs.resolve, reference)
    other = await store.read(runs.resolve, other_reference) if other_reference else None
    found = await store.scan(compare, run, other)
    if found.other is None:
        raise InputError(nothing_to_compare(run), f"Name one: runglass diff {run.id} OTHER")
    if as_json:
        output.json_lines([documents.of_comparison(found)])
    else:
        _print_comparison(found)


@click.command("problems", cls=Command, activity="Working")
@click.argument("terms", nargs=-1, metavar="[FILTER]...")
@click.option("--by-host", is_flag=True, help="Group by remote host, not by cause.")
@click.option("--retry", is_flag=True, help="Retry their runs: one trial, then the rest.")
@click.option("-y", "--yes", is_flag=True, help="With --retry, accept a risk of duplicates.")
@json_option
@limit_option(50)
@with_store
async def problems_command(
    store: "Store",
    terms: Sequence[str],
    by_host: bool,
    retry: bool,
    yes: bool,
    as_json: bool,
    limit: int,
) -> int:
    """List failures grouped by cause, the unresolved first.

    In any filter, problem:N picks a problem's runs, and remote:HOST those that failed on a host.

    \b
    Example:
      runglass problems since:7d
      runglass problems problem:3 --retry
    """
    from runglass.insight.problems import problems

    wanted = filter_from(terms)
    if retry:
        return await _retry_group(store, wanted, yes)
    found = await store.scan(problems, wanted, limit and limit + 1, by_host=by_host)
    shown = found[: limit or None]
    if as_json:
        output.json_lines(map(documents.of_problem, shown))
    elif shown:
        titles = ("STATE", "RUNS", "UNRESOLVED", "FIRST SEEN", "LAST SEEN", "TREND", "PIPELINES")
        spare = ("FIRST SEEN", "TREND", "UNRESOLVED", "LAST SEEN")
        output.table(("HOST" if by_host else "ID", *titles, "CAUSE"), [*map(_row, shown)], spare)
    else:
        output.say("No failures match." if terms or by_host else "No run has failed.")
    if len(found) > len(shown):
        output.say("There are more; --limit 0 lists them all.")
    return 0


@click.command("resolve", cls=Command, activity="Resolving")
@click.argument("references", nargs=-1, metavar="[RUN]...")
@click.option("--filter", "terms", metavar="FILTER", help="Resolve the failures that match.")
@click.option("-m", "--note", default="", help="What was done about it.")
@click.option("--undo", is_flag=True, help="Mark these runs as unresolved again.")
@with_store
async def resolve_command(
    store: "Store", references: Sequence[str], terms: str | None, note: str, undo: bool
) -> None:
    """Mark failures as dealt with, and call off their scheduled retries.

    \b
    Example:
      runglass resolve 4821 --note 'Entered by hand'
      runglass resolve --filter problem:3
    """
    from runglass.actions import resolving
    from runglass.store import failures, runs

    wanted = filter_from([terms or ""])
    if undo and (terms or not references):
        raise InputError("--undo takes runs, not a filter")
    if not references and wanted == Filter():
        raise InputError("Name a run, or give --filter", "For example: runglass resolve 4821")
    named = [await store.read(runs.resolve, reference) for reference in references]
    for run in named:
        if run.status not in RETRYABLE:
            raise InputError(f"Run {run.id} is not a failure: its status is {run.status}")
        if run.resolved_at and not undo:
            output.say(f"Run {run.id} was already resolved, at {words.moment(run.resolved_at)}.")
    ids = [run.id for run in named]
    if wanted != Filter():
        ids += await store.scan(failures.unresolved, wanted)
    output.say(
        await (resolving.reopen(store, ids) if undo else resolving.resolve(store, ids, note))
    )


@click.command("explain", cls=Command, activity="Waiting for the answer")
@click.argument("reference", metavar="RUN")
@click.option("--again", is_flag=True, help="Ask anew, though an answer is stored.")
@click.option("--dry-run", is_flag=True, help="Only print what would be sent.")
@with_store
async def explain_command(store: "Store", reference: str, again: bool, dry_run: bool) -> None:
    """Have the language model under [ai] in the settings explain a run.

    \b
    Example:
      runglass explain last-failed
    """
    from runglass.actions import explaining
    from runglass.store import explanations, runs

    run = await store.read(runs.resolve, reference)
    if dry_run:
        output.block((await explaining.question_about(store, run)).text)
        return
    if not again and (answer := await store.read(explanations.get, run.id)):
        output.say_line(f"The answer of {words.moment(answer.time)}; --again asks anew.")
    else:
        answer = await explaining.ask(store, await explaining.question_about(store, run))
    output.say_line(f"{answer.caption}:")
    output.block(answer.text)


async def _retry_group(store: "Store", wanted: Filter, accept_risks: bool) -> int:
    from runglass.actions import group_retry

    if not (wanted.values("problem") or wanted.values("remote")):
        raise InputError("Say which problem to retry", "For example: problem:3, or remote:HOST")
    group = await group_retry.prepare(store, wanted)
    if not group.waiting:
        output.say("It has no unresolved run that is still to be retried.")
        return 0
    await group_retry.carry_out(store, group, output.say_line, accept_risks=accept_risks)
    output.say_line(group.outcome())
    if group.left_out and not accept_risks:
        output.say("--yes accepts a risk of duplicates.")
    return int(bool(group.relapse or group.left_out))


def _row(problem: Problem) -> list[output.Cell]:
    more = len(problem.pipelines) - 1
    return [
        str(problem.id or problem.remote),
        (problem.state, _STATE_COLOURS[problem.state]),
        f"{problem.runs:,}",
        f"{problem.unresolved:,}",
        (words.moment(problem.first_seen)[:-3], "dim"),
        (words.moment(problem.last_seen)[:-3], "dim"),
        words.sparkline(problem.trend),
        words.shorten(problem.pipelines[0], 24) + f" +{more}" * bool(more),
        problem.cause,
    ]


def _print_comparison(found: Comparison) -> None:
    from runglass.insight.comparison_words import STEP_TITLES, grouped, heading, step_row

    output.line((heading(found), "bold"))
    for title, changes in grouped(found).items():
        output.lines([(), [(title, "bold")]])
        output.table(None, [[(f"  {change.area}", "dim"), change.text] for change in changes])
    if not found.changes:
        output.lines([(), ["Nothing differs, apart from ids and times."]])
    if found.definition:
        output.lines([(), [("Definition", "bold")]])
        output.lines(["  ", diff_cell(line)] for line in found.definition)
    if found.steps:
        output.line()
        output.table([t.upper() for t in STEP_TITLES], [step_row(*pair) for pair in found.steps])
    output.lines([(note, "dim")] for note in found.notes)
