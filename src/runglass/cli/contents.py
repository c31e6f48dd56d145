"""`payload`, `curl` and `definition`: one recorded thing, ready to use."""

from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import Command, with_store
from runglass.cli.wording import diff_cell
from runglass.model.errors import InputError, RunglassError

if TYPE_CHECKING:
    from runglass.store.database import Store


@click.command("payload", cls=Command, activity="Reading")
@click.argument("reference", metavar="RUN")
@click.argument("n", type=click.IntRange(min=1))
@click.option("--pretty", is_flag=True, help="Indent JSON, JSON Lines or XML.")
@click.option("--schema", is_flag=True, help="Print a JSON Schema made from it.")
@click.option("--save-schema", metavar="NAME", help="Save that schema to the run's pipeline.")
@with_store
async def payload_command(
    store: "Store", reference: str, n: int, pretty: bool, schema: bool, save_schema: str | None
) -> None:
    """Print a run's Nth payload, counting from 1.

    \b
    Example:
      runglass payload last 1 --pretty
    """
    from runglass.model.transactions import BodyState
    from runglass.store import payloads, runs

    if pretty and (schema or save_schema):
        raise InputError("Choose either --pretty or --schema")
    run = await store.read(runs.resolve, reference)
    payload = await store.read(payloads.get, run.id, n)
    if payload.state is BodyState.CUT:
        output.say(f"Only the first {payload.size:,} bytes of this payload were recorded.")
    elif payload.state is BodyState.EXPIRED:
        raise RunglassError(f"Payload {n} of run {run.id} has expired (retention.bodies)")
    elif payload.state is not BodyState.WHOLE:
        raise RunglassError(f"Payload {n} of run {run.id} is {payload.state}")
    if schema or save_schema:
        from runglass.formats.schema import json_schema

        text = json_schema(payload.data)
        if not save_schema:
            output.block(text)
            return
        from runglass.actions import authoring, pipelines

        path = authoring.save_schema(
            await pipelines.definition_today(store, run), save_schema, text
        )
        output.say(f"Saved {path}. Use it in a map step with: schema: {save_schema}")
    elif pretty:
        from runglass.formats.prettify import prettify

        indented = prettify(payload.data, payload.media_type)
        output.data(indented if indented.endswith(b"\n") else indented + b"\n", payload.media_type)
    else:
        output.data(payload.data, payload.media_type)


@click.command("curl", cls=Command)
@click.argument("reference", metavar="RUN")
@click.argument("n", type=click.IntRange(min=1), required=False)
@click.option("--with-secrets", is_flag=True, help="Include credentials; needs the home's key.")
@with_store
async def curl_command(store: "Store", reference: str, n: int | None, with_secrets: bool) -> None:
    """Print a command that repeats call N, or the one that failed.

    Each secret is a shell variable, so the command is safe to paste in a ticket.

    \b
    Example:
      runglass curl last-failed
    """
    from runglass.actions.commands import curl_for
    from runglass.store import runs

    run = await store.read(runs.resolve, reference)
    command = await curl_for(store, run, n, with_secrets=with_secrets)
    output.block(command.text)
    if not output.is_terminal():
        # On a terminal they are already in view, as comments in the command.
        for note in command.notes:
            output.say(note)


@click.command("definition", cls=Command)
@click.argument("reference", metavar="RUN")
@click.option("--diff", is_flag=True, help="Show how today's file differs from it.")
@with_store
async def definition_command(store: "Store", reference: str, diff: bool) -> None:
    """Print the pipeline's definition as it was for a run.

    \b
    Example:
      runglass definition last-failed --diff
    """
    from runglass.actions.pipelines import definition_of
    from runglass.store import runs

    found = await definition_of(store, await store.read(runs.resolve, reference))
    if not diff:
        output.block(found.revision.source)
    elif found.changes is None:
        raise RunglassError(f"{found.revision.pipeline} has no valid file today")
    elif found.changes:
        output.lines([diff_cell(line)] for line in found.changes)
    else:
        output.say(f"Today's file is the same as revision {found.revision.number}.")
