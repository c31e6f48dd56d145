"""`serve`."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import Command, with_store
from runglass.config.home import Home
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import StoreCrowdedError, StoreError, StoreRefusedError

if TYPE_CHECKING:
    from runglass.store.database import Store


@click.command("serve", cls=Command)
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    help="Take webhooks and OpenTelemetry here. Without a host, only on loopback.",
)
def serve_command(listen: str | None) -> None:
    """Run the queue, schedules, triggers and scheduled retries.

    It picks up edits to pipelines and settings. SIGINT or SIGTERM ends it once the active runs
    have finished.

    \b
    Example:
      runglass serve --listen 127.0.0.1:8400
    """
    with_store(_serve, _wait_for_database)(listen=listen)


def _wait_for_database(store: "Store") -> None:
    """At boot it may come up later than we do. A wrong address will not mend by waiting."""

    def give_up_unless_crowded(error: StoreRefusedError) -> None:
        if not isinstance(error, StoreCrowdedError):
            raise StoreError(error.message, error.hint)

    store.outage_patience, store.on_refusal = float("inf"), give_up_unless_crowded
    store.report_outage = partial(_report, store.home)


async def _serve(store: "Store", listen: str | None) -> None:
    from runglass.runner.service import Service

    service = Service(store, partial(_report, store.home))
    if listen is None:
        await service.run(None)
        return
    from runglass.runner.listener import bind

    with bind(listen) as listening:
        await service.run(listening)


def _report(home: Home, message: str) -> None:
    from runglass.record.home_secrets import home_masker

    # A closed terminal or log must not end the service.
    with suppress(OSError):
        output.say(f"{words.moment(times.now())}  {home_masker(home).text(message)}")
