"""`retry` and `writes`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import Command, json_option, with_store
from runglass.cli.history import filter_from, matching_runs
from runglass.cli.running import stream
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.operations import Write
from runglass.model.runs import Run
from runglass.model.status import RETRYABLE

if TYPE_CHECKING:
    from runglass.actions.retrying import RetryPlan
    from runglass.store.database import Store

_SHOWN_IDENTITY = 8


@click.command("retry", cls=Command)
@click.argument("references", nargs=-1, metavar="[RUN]...")
@click.option("--filter", "terms", metavar="FILTER", help="Retry the failures that match.")
@click.option("--from", "from_step", metavar="STEP", help="Rerun from this step.")
@click.option("--own-revision", is_flag=True, help="Use the definition as it was for the run.")
@click.option("--repeat-writes", is_flag=True, help="Send writes that are done once more.")
@click.option("-y", "--yes", is_flag=True, help="Accept a risk of duplicates.")
@click.option("--dry-run", is_flag=True, help="Only say what it would do.")
@with_store
async def retry_command(
    store: "Store",
    references: Sequence[str],
    terms: str | None,
    from_step: str | None,
    own_revision: bool,
    repeat_writes: bool,
    yes: bool,
    dry_run: bool,
) -> int:
    """Retry runs, skipping the writes that are done, and stream the log.

    \b
    Example:
      runglass retry last-failed
      runglass retry --filter 'order status:failed since:1d'
    """
    from runglass.actions.retrying import RetryChoices, plan_retry, retry

    choices = RetryChoices(from_step, own_revision, repeat_writes)
    plans = [
        await plan_retry(store, run, choices) for run in await _chosen(store, references, terms)
    ]
    for plan in plans:
        _describe(plan, with_risks=yes or dry_run)
    if dry_run:
        return int(any(plan.refusal for plan in plans))
    result = await retry(store, plans, accept_risks=yes)
    for plan in plans:
        if plan.run.id in result.refused and not plan.refusal:
            output.say(result.refused[plan.run.id])
            if plan.unknown and not yes:
                output.say(f"See and settle them with: runglass writes {plan.run.id}")
    if not yes and any(plan.risks and not plan.refusal for plan in plans):
        output.say("--yes accepts the risk of duplicates.")
    code = await stream(store, list(result.made.values()))
    return 1 if result.refused else code


@click.command("writes", cls=Command)
@click.argument("reference", metavar="RUN")
@click.option("--done", multiple=True, metavar="WRITE", help="It was applied: never send it again.")
@click.option("--again", multiple=True, metavar="WRITE", help="It was not: a retry may send it.")
@json_option
@with_store
async def writes_command(
    store: "Store", reference: str, done: Sequence[str], again: Sequence[str], as_json: bool
) -> None:
    """List a run's writes of unknown outcome, or settle them.

    Look in the other system first. WRITE is an id from the list, an item's name, or all.

    \b
    Example:
      runglass writes last-failed --done ORD-4821937
    """
    from runglass.store import ledger, runs

    run = await store.read(runs.resolve, reference)
    unknown = await store.read(ledger.unknown, run.ledger)
    if done or again:
        await _settle(store, run, _picked(unknown, done), _picked(unknown, again))
    elif as_json:
        output.json_lines(
            {"id": w.identity, "run": w.run, "step": w.step, "item": w.item}
            | {"time": times.iso(w.time), "call": w.call, "reason": w.note}
            for w in unknown
        )
    elif unknown:
        output.table(
            ("ID", "RUN", "STEP", "ITEM", "CALL", "REASON"),
            [
                [
                    w.identity[:_SHOWN_IDENTITY],
                    str(w.run),
                    w.step,
                    w.item,
                    str(w.call or ""),
                    w.note or "",
                ]
                for w in unknown
            ],
        )
    else:
        output.say(f"Run {run.id} has no writes of unknown outcome.")


async def _chosen(store: "Store", references: Sequence[str], terms: str | None) -> list[Run]:
    from runglass.store import runs

    if not references and not (terms or "").strip():
        raise InputError("Name a run, or give --filter", "For example: runglass retry last-failed")
    chosen = [await store.read(runs.resolve, reference) for reference in references]
    if terms and terms.strip():
        async for page in matching_runs(
            store, filter_from([terms, f"status:{','.join(RETRYABLE)}"])
        ):
            chosen += [run for run in page if not run.retried_in]
        if not chosen:
            output.say("No run that can be retried matches.")
    return sorted({run.id: run for run in chosen}.values(), key=lambda run: run.position)


def _describe(plan: "RetryPlan", with_risks: bool) -> None:
    if plan.refusal:
        output.say(plan.refusal)
        return
    for sentence in [*plan.sentences(), *(plan.risks if with_risks else ())]:
        output.say(f"Run {plan.run.id}: {sentence}")


def _picked(unknown: list[Write], names: Sequence[str]) -> list[Write]:
    picked: list[Write] = []
    for name in names:
        by_id = len(name) >= _SHOWN_IDENTITY
        found = [
            w for w in unknown if name in ("all", w.item) or (by_id and w.identity.startswith(name))
        ] or [w for w in unknown if w.item.rpartition(" in ")[0] == name]
        if name != "all" and len(found) != 1:
            how_many = words.count(len(found), "write")
            raise InputError(
                f"{name!r} names {how_many} of unknown outcome", "Give an id from the list."
            )
        picked += found
    return picked


async def _settle(store: "Store", run: Run, done: list[Write], again: list[Write]) -> None:
    from runglass.actions.retrying import settle_writes

    if {write.identity for write in done} & {write.identity for write in again}:
        raise InputError("A write can't be both done and to be sent again")
    for writes, is_done, verdict in ((done, True, "done"), (again, False, "to be sent again")):
        if writes:
            settled = await settle_writes(store, run, writes, done=is_done)
            output.say(f"Marked {words.count(settled, 'write')} as {verdict}.")
