"""Runs in from files, and out to them."""

from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import Choice, Command, Verbatim, home_flag, with_store
from runglass.formats import words
from runglass.model.errors import InputError

if TYPE_CHECKING:
    from runglass.capture.importers.staging import Imported
    from runglass.store.database import Store

_LISTED_RUNS = 10


@click.command("import", cls=Command)
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=Verbatim("file"))
@click.option("--name", help="Call the runs this.  [default: from the file]")
@click.option("--env", "environment", help="Their environment.  [default: from the file]")
@click.option(
    "--format",
    "chosen",
    type=Choice(["har", "otlp", "journal", "log"]),
    help="Read the files as this.  [default: by content]",
)
@with_store
async def import_command(
    store: "Store", files: list[str], name: str | None, environment: str | None, chosen: str | None
) -> int:
    """Import HAR, OTLP/JSON, journals and plain logs.

    Each file goes in whole or not at all, and importing it again adds nothing. A file may be
    gzipped, and - is standard input.

    \b
    Example:
      runglass import checkout.har
      journalctl -u backup | runglass import --name backup -
    """
    from runglass.capture.importers.detection import Format
    from runglass.capture.importers.files import import_file
    from runglass.capture.importers.staging import Naming
    from runglass.store import indexer

    exit_code = 0
    naming, file_format = Naming(name, environment), Format(chosen) if chosen else None
    for path in files:
        try:
            with output.Progress(path) as progress:
                found = await import_file(store, path, naming, file_format, progress.show)
        except InputError as error:
            output.say_line(f"runglass: {error}")
            exit_code = error.exit_code
        else:
            _report(store, path, found)
    await indexer.start_if_due(store)
    return exit_code


@click.command("export", cls=Command, activity="Exporting")
@click.argument("reference", metavar="RUN")
@click.option(
    "--format",
    "chosen",
    type=Choice(["journal", "har", "markdown"]),
    default="journal",
    show_default=True,
    help="All of the run; its HTTP calls; or an incident note.",
)
@with_store
async def export_command(store: "Store", reference: str, chosen: str) -> None:
    """Write a run to standard output, with its secrets masked.

    A journal holds one event a line, and `runglass import` makes the same run of it elsewhere.

    \b
    Example:
      runglass export last-failed > case.jsonl
      runglass export 4821 --format markdown
    """
    from runglass.actions.exporting import export
    from runglass.store import runs

    await export(store, await store.read(runs.resolve, reference), chosen, output.data)


def _report(store: "Store", path: str, found: "list[Imported]") -> None:
    added = [imported.run for imported in found if imported.changed]
    runs = added or [imported.run for imported in found]
    which = f"run {runs[0].id}" if len(runs) == 1 else words.count(len(runs), "run")
    if added:
        counts = {
            "call": sum(run.transactions for run in runs),
            "log line": sum(run.log_lines for run in runs),
        }
        held = ", ".join(words.count(number, noun) for noun, number in counts.items() if number)
        state = f"{runs[0].name}, {runs[0].status}" if len(runs) == 1 else ""
        about = ", ".join(filter(None, (state, held)))
        output.say_line(f"{path}: imported as {which} ({about})")
    else:
        output.say_line(f"{path}: already here as {which}; nothing was added")
    command = f"runglass{home_flag()}"
    runs.sort(key=lambda run: run.error is None)
    output.lines([f"{command} open {run.id}"] for run in runs[:_LISTED_RUNS])
    if len(runs) > _LISTED_RUNS:
        output.say(f"`{command} ls trigger:import` lists them all.")
