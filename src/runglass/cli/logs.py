"""`logs`, and the streaming that `run` and `retry` share with it."""

from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import UNLIMITED, Choice, Command, json_option, limit_option, with_store
from runglass.cli.wording import LEVEL_COLOURS
from runglass.formats import words
from runglass.insight import documents
from runglass.model.errors import InputError, suggest
from runglass.model.logs import LogLine
from runglass.model.runs import Run
from runglass.model.status import Level, Status

if TYPE_CHECKING:
    from runglass.store.database import Store


@click.command("logs", cls=Command)
@click.argument("reference", metavar="RUN")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@click.option("--step", metavar="STEP", help="Only this step's lines.")
@click.option("--grep", metavar="TEXT", default="", help="Only lines that hold TEXT, in any case.")
@click.option(
    "--level",
    type=Choice([level.word for level in Level], case_sensitive=False),
    default="debug",
    help="Only lines of this level or worse.",
)
@json_option
@limit_option(0)
@with_store
async def logs_command(
    store: "Store",
    reference: str,
    follow: bool,
    step: str | None,
    grep: str,
    level: str,
    as_json: bool,
    limit: int,
) -> None:
    """Print a run's log.

    \b
    Example:
      runglass logs last -f --grep timeout
    """
    from runglass.store import runs

    run = await store.read(runs.resolve, reference)
    if step is not None and not (follow and run.active):
        names = dict.fromkeys(known.name for known in await store.read(runs.steps, run))
        if step not in names:
            raise InputError(f"Run {run.id} has no step {step!r}", suggest(step, names))
    if run.details.get("record_expired"):
        output.say_line(f"The log of run {run.id} has expired, as [retention] asks.")
    printer = LogPrinter(store, step, grep, Level[level.upper()], as_json, limit)
    await (printer.follow(run.id) if follow else printer.catch_up(run))


class LogPrinter:
    def __init__(
        self,
        store: "Store",
        step: str | None = None,
        text: str = "",
        level: Level = Level.DEBUG,
        as_json: bool = False,
        limit: int = 0,
    ) -> None:
        from runglass.store.logs import LogQuery

        self._store = store
        self._step = step
        self._query = LogQuery(text, level=level)
        self._as_json = as_json
        self._left = limit or UNLIMITED
        self._read = 0

    async def follow(self, run_id: int) -> Run:
        """Print until the run ends. While it is pending, say what it waits for."""
        from runglass.actions.following import states
        from runglass.actions.runner_state import waiting_for

        said, looks = "", 0
        self._store.outage_patience, self._store.report_outage = float("inf"), output.say_line
        async with aclosing(states(self._store, run_id)) as updates:
            async for run in updates:
                await self.catch_up(run)
                looks += 1
                if run.status is Status.PENDING and looks > 3:
                    if (reason := await waiting_for(self._store, run)) != said:
                        output.say(f"Run {run.id} is waiting {reason}")
                    said = reason
                if not self._left:
                    break
        return run

    async def catch_up(self, run: Run) -> None:
        from runglass.actions.following import log_pages
        from runglass.store import runs

        if run.log_lines == self._read:
            return
        names, query = documents.step_names(await self._store.read(runs.steps, run)), self._query
        if self._step is not None:
            query = replace(query, steps=frozenset(n for n in names if names[n] == self._step))
        async with aclosing(log_pages(self._store, run, query, self._read)) as pages:
            async for page in pages:
                self._print(page[: self._left], names)
                self._left -= min(self._left, len(page))
                if not self._left:
                    break
        self._read = run.log_lines

    def _print(self, lines: list[LogLine], names: documents.StepNames) -> None:
        if self._as_json:
            output.json_lines(documents.of_line(line, names) for line in lines)
            return
        leads = {number: f"{name}: " for number, name in names.items() if number}
        output.lines(
            (
                (f"{words.clock(line.time, millis=True)} ", "dim"),
                (
                    f"{line.level.word:<7} {leads.get(line.step, '')}{line.message}",
                    LEVEL_COLOURS[line.level],
                ),
            )
            for line in lines
        )
