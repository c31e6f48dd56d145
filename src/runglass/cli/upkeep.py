"""`prune`, `backup`, `restore`, `migrate` and `doctor`."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import Command, Verbatim, current_home, json_option, with_store
from runglass.formats import words

if TYPE_CHECKING:
    from runglass.actions.doctor import Finding
    from runglass.store.database import Store

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command("prune", cls=Command, activity="Pruning")
@click.option("--dry-run", is_flag=True, help="Show what would go, and delete nothing.")
@click.option("--trust-clock", is_flag=True, help="Count ages to now, even if the clock has leapt.")
@with_store
async def prune_command(store: "Store", dry_run: bool, trust_clock: bool) -> None:
    """Apply [retention] of config.toml now, and give the space back.

    \b
    Example:
      runglass prune --dry-run
    """
    from runglass.config.settings import load_settings
    from runglass.runner.pruning import described, preview, prune
    from runglass.runner.retention_clock import doubt
    from runglass.store import ageing, upkeep

    retention, before = load_settings(store.home).retention, await store.read(upkeep.total_bytes)
    if dry_run:
        plan = await preview(store, retention, trust_clock=trust_clock)
        lists = {
            "RUNS": plan.runs,
            "ALL BUT OPERATIONS OF": plan.records,
            "BODIES OF": plan.contents,
            "OPERATIONS OF": plan.operations,
        }
        lists = {heading: ids for heading, ids in lists.items() if ids}
        counts = [await store.scan(ageing.names_of, ids) for ids in lists.values()]
        if names := sorted({name for count in counts for name in count}):
            output.table(("NAME", *lists), [[n, *(f"{c[n]:,}" for c in counts)] for n in names])
    else:
        plan = await prune(store, retention, trust_clock=trust_clock)
    if phrases := described(plan):
        output.line(f"{'Would delete' if dry_run else 'Deleted'} {', '.join(phrases)}.")
    elif retention.model_fields_set:
        output.line("Nothing is due to be deleted.")
    else:
        output.line(f"Nothing to delete: {store.home.settings} has no [retention].")
    if plan.held_back:
        output.line(doubt(plan.held_back))
    if plan.spared:
        output.line(f"Old enough, but still needed: {words.count(plan.spared, 'run')}.")
    if plan.over_budget:
        output.line(f"What must be kept is about {words.size(plan.over_budget)} over the budget.")
    if not dry_run and phrases:
        after = await store.read(upkeep.total_bytes)
        output.line(f"The store went from {words.size(before)} to {words.size(after)}.")


@click.command("backup", cls=Command, activity="Copying")
@click.argument("target", metavar="FILE", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def backup_command(target: Path, force: bool) -> None:
    """Copy the store to FILE, consistently, while runs go on.

    \b
    Example:
      runglass backup /backups/history.db
    """
    from runglass.actions.backup import back_up

    home = current_home()
    with _stages() as report:
        back_up(home, target, report, replace=force)
    output.say_line(f"Copied the store to {target} ({words.size(target.stat().st_size)}).")
    key = home.secret_key if os.path.lexists(home.secret_key) else "a runner's secret.key"
    output.say_line(
        f"The key is not in it. Keep {key} too, somewhere else:"
        " without it, the copy's secrets can't be shown or retried."
    )


@click.command("restore", cls=Command, activity="Restoring")
@click.argument("backup", metavar="FILE", type=click.Path(path_type=Path))
def restore_command(backup: Path) -> None:
    """Check the backup FILE, and put it in the store's place.

    The old store is kept. Pipelines are paused, since the backup knows nothing of the writes that
    were made after it.

    \b
    Example:
      runglass restore /backups/history.db
    """
    import asyncio

    from runglass.actions.restoring import restore

    for sentence in asyncio.run(restore(current_home(), backup)):
        output.say_line(sentence)


@click.command("migrate", cls=Command)
@click.argument("target", type=Verbatim("folder"))
def migrate_command(target: str) -> None:
    """Copy the whole store to the other kind of database, and verify the copy.

    TARGET is an empty PostgreSQL database. From PostgreSQL it is sqlite, for this home's own
    file, or a new home folder. Ids are kept, and the source is left as it is.

    \b
    Example:
      runglass migrate postgresql://runglass@db.example.com/runglass
    """
    from runglass.actions.migrating import migrate

    with _stages() as report:
        outcome = migrate(current_home(), target, report)
    output.say_line(outcome)


@contextmanager
def _stages() -> Iterator[Callable[[str, int, int], None]]:
    with ExitStack() as shown:
        bars: dict[str, output.Progress] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                shown.close()
                bars[stage] = shown.enter_context(output.Progress(stage))
            bars[stage].show(done / total)

        yield report


@click.command("doctor", cls=Command, activity="Checking")
@click.option("--repair", is_flag=True, help="First save all that is readable in a damaged store.")
@click.option("--reindex", is_flag=True, help="Build the search index again first.")
@json_option
def doctor_command(repair: bool, reindex: bool, as_json: bool) -> None:
    """Check the store, permissions, runner, pipelines, channels and clipboard.

    It says how to mend what it finds, and exits with 1 if there is a problem.

    \b
    Example:
      runglass doctor
    """
    import asyncio

    from runglass.actions.doctor import examine
    from runglass.store import database, indexer, search_index

    home = current_home()

    async def run() -> list["Finding"]:
        if repair:
            from runglass.actions import repairing

            for sentence in await repairing.repair(home):
                output.say_line(sentence)
        if reindex:
            async with database.Store(home) as store:
                await store.write(search_index.rebuild)
                await indexer.catch_up(store)
        return [_shown(finding, as_json) async for finding in examine(home)]

    findings = [*asyncio.run(run()), _shown(_clipboard(), as_json)]
    if any(finding.state == "problem" for finding in findings):
        raise click.exceptions.Exit(1)


def _clipboard() -> "Finding":
    from runglass.actions.doctor import Finding
    from runglass.tui.clipboard import route

    where = route()
    if where.startswith("none"):
        mend = "Use a terminal with OSC 52, or tmux. In the explorer, s saves to a file instead."
        return Finding("clipboard", "warning", "This terminal has no clipboard", mend)
    return Finding("clipboard", "ok", f"Copies go to {where}")


def _shown(finding: "Finding", as_json: bool) -> "Finding":
    from dataclasses import asdict

    if as_json:
        output.json_lines([asdict(finding)])
        return finding
    state = (f"{finding.state:<9}", _COLOURS[finding.state])
    output.line(state, (f"{finding.subject:<13}", "bold"), finding.message)
    if finding.mend:
        output.line(f"{'':<22}", ("→ ", "dim"), finding.mend)
    return finding
