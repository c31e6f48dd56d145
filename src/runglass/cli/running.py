"""`run`, `stop`, `resume` and `abandon`."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, BinaryIO

import click

from runglass.cli import output
from runglass.cli.base import Command, Verbatim, current_home, home_flag, with_store
from runglass.cli.logs import LogPrinter
from runglass.cli.wording import exit_code
from runglass.model.errors import InputError
from runglass.model.runs import Run
from runglass.model.transactions import MAX_BODY_BYTES

if TYPE_CHECKING:
    from runglass.store.database import Store

_RUNS = click.argument("references", nargs=-1, required=True, metavar="RUN...")


@click.command("run", cls=Command)
@click.argument("reference", metavar="PIPELINE|FILE", type=Verbatim("pipeline or file"))
@click.option("--env", "environment", metavar="E", help="The environment.  [default: production]")
@click.option("--input", "input_file", type=click.File("rb"), help="JSON for the first step.")
@click.option("--detach", is_flag=True, help="Only queue it for serve, and print its id.")
@click.option("--dry-run", is_flag=True, help="Show the writes without sending them.")
@click.option("--until", metavar="STEP", help="End after this step.")
def run_command(
    reference: str,
    environment: str | None,
    input_file: BinaryIO | None,
    detach: bool,
    dry_run: bool,
    until: str | None,
) -> None:
    """Run a pipeline and stream its log. Ctrl+C stops the run.

    \b
    Example:
      runglass run order-sync --env staging --dry-run
    """
    from runglass.actions import starting
    from runglass.config.catalog import find_definition

    definition = find_definition(current_home(), reference)
    data = _json_input(input_file) if input_file else None

    @with_store
    async def start(store: "Store") -> int:
        run_id = await starting.queue_run(
            store, definition, environment, data, dry_run=dry_run, until=until
        )
        if detach:
            output.line(str(run_id))
            return 0
        starting.have_run(store, [run_id])
        return await stream(store, [run_id])

    start()


@click.command("stop", cls=Command)
@_RUNS
@with_store
async def stop_command(store: "Store", references: Sequence[str]) -> None:
    """Stop runs, with all that they started, or cancel a scheduled retry.

    \b
    Example:
      runglass stop last
    """
    from runglass.actions.control import stop

    await _for_each(store, references, stop)


@click.command("resume", cls=Command)
@click.argument("reference", metavar="RUN")
@with_store
async def resume_command(store: "Store", reference: str) -> int:
    """Finish the publication of a paused run, and stream its log.

    \b
    Example:
      runglass resume 4821
    """
    from runglass.actions.control import resume

    return await stream(store, await _for_each(store, [reference], resume))


@click.command("abandon", cls=Command)
@_RUNS
@with_store
async def abandon_command(store: "Store", references: Sequence[str]) -> None:
    """End paused runs as stopped, without finishing their publication.

    \b
    Example:
      runglass abandon 4821
    """
    from runglass.actions.control import abandon

    await _for_each(store, references, abandon)


async def stream(store: "Store", run_ids: Sequence[int]) -> int:
    """Print each run's log until it ends. Returns the exit code of the worst."""
    from runglass.actions.people import current_user
    from runglass.store import queue

    loop, interrupted = asyncio.get_running_loop(), asyncio.Event()

    async def stop_when_interrupted() -> None:
        await interrupted.wait()
        loop.remove_signal_handler(signal.SIGINT)
        output.say("Stopping. Ctrl+C again leaves without waiting.")
        for run_id in run_ids:
            await store.write(queue.request_stop, run_id, current_user())

    loop.add_signal_handler(signal.SIGINT, interrupted.set)
    stopper, codes = asyncio.create_task(stop_when_interrupted()), set()
    for run_id in run_ids:
        run = await LogPrinter(store).follow(run_id)
        output.say(
            f"Run {run.id}: {run.status}. Explore it with: runglass{home_flag()} open {run.id}"
        )
        codes.add(exit_code(run.status))
    stopper.cancel()
    return 1 if 1 in codes else max(codes, default=0)


async def _for_each(
    store: "Store", references: Sequence[str], action: Callable[["Store", Run], Awaitable[str]]
) -> list[int]:
    from runglass.store import runs

    found = [await store.read(runs.resolve, reference) for reference in references]
    for run in found:
        output.say(await action(store, run))
    return [run.id for run in found]


def _json_input(file: BinaryIO) -> bytes:
    from runglass.formats import jsonvalues

    data = file.read(MAX_BODY_BYTES + 1)
    try:
        if len(data) > MAX_BODY_BYTES:
            raise InputError(f"larger than the limit of {MAX_BODY_BYTES >> 20} MiB")
        data = data.removeprefix(jsonvalues.BOM)
        jsonvalues.loads(data)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    return data
