"""`init`, `check` and `pipelines`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runglass.cli import output
from runglass.cli.base import (
    Choice,
    Command,
    Text,
    current_home,
    home_flag,
    json_option,
    limit_option,
    with_store,
)
from runglass.cli.wording import status_cell
from runglass.formats import words
from runglass.insight import documents
from runglass.model.errors import InputError

if TYPE_CHECKING:
    from runglass.actions.pipeline_views import PipelineView
    from runglass.store.database import Store


@click.command("init", cls=Command)
@click.option("--group", "writers", metavar="G", help="Let this group record, run and retry.")
@click.option("--readers", metavar="G", help="Let this group only browse.")
@click.option("--key-group", metavar="G", help="Let this group read the key and secrets/ too.")
@click.option("--private", is_flag=True, help="Stop sharing the home.")
def init_command(
    writers: str | None, readers: str | None, key_group: str | None, private: bool
) -> None:
    """Write a starter pipeline and a schema for your editor, or say who shares the home.

    The groups that you name replace any that had access before.

    \b
    Example:
      runglass init && runglass run starter
      runglass init --home /srv/runglass --group ops --readers support
    """
    from runglass.actions.authoring import write_starter

    home, groups = current_home(), (writers, readers, key_group)
    if private or groups != (None, None, None):
        from runglass.actions.sharing import share

        if private and any(groups):
            raise InputError("--private can't go with a group")
        for sentence in share(home, *groups):
            output.say_line(sentence)
        if private or home.pipeline_files():
            return
    path, is_new = write_starter(home)
    output.say(f"Wrote {path}" if is_new else f"Kept {path} as it is")
    output.say(f"Run it with: runglass{home_flag()} run starter")


@click.command("check", cls=Command)
@click.argument("paths", nargs=-1, metavar="[FILE]...", type=click.Path(path_type=Path))
@click.option("--schema", is_flag=True, help="Print the JSON Schema of pipeline files instead.")
def check_command(paths: Sequence[Path], schema: bool) -> None:
    """Validate pipelines, settings and themes: these files, or the home's.

    \b
    Example:
      runglass check order-sync.yaml
    """
    from runglass.actions import authoring, checking

    if schema:
        output.block(authoring.editor_schema())
        return
    checked, problems = checking.check(current_home(), list(paths))
    for problem in problems:
        output.say_line(str(problem))
    if problems:
        raise click.exceptions.Exit(InputError.exit_code)
    output.say(f"Checked {words.count(checked, 'file')}: no problems.")


@click.command("pipelines", cls=Command)
@click.argument("action", type=Choice(["pause", "unpause", "cursor"]), required=False)
@click.argument("name", type=Text("pipeline"), required=False)
@click.option("--env", "environment", metavar="E", help="Whose cursor.  [default: production]")
@click.option("--set", "value", metavar="VALUE", help="Put the cursor here.")
@click.option("--reset", is_flag=True, help="Put the cursor back to the checkpoint's start.")
@json_option
@limit_option(0)
@with_store
async def pipelines_command(
    store: "Store",
    action: str | None,
    name: str | None,
    environment: str | None,
    value: str | None,
    reset: bool,
    as_json: bool,
    limit: int,
) -> None:
    """List the pipelines, pause or unpause one, or see or set a sync's cursor.

    Pausing blocks new runs, and lets active ones finish. After a cursor is set back, the
    ledger skips the writes that it still knows: pruned or changed records are sent again.

    \b
    Example:
      runglass pipelines pause order-sync
      runglass pipelines cursor order-sync --set 2026-03-01T00:00:00Z
    """
    from runglass.actions.pipeline_views import overview
    from runglass.config.catalog import Catalog

    if action == "cursor":
        if not name:
            raise InputError("Name the sync whose cursor you mean")
        if reset and value is not None:
            raise InputError("--set can't go with --reset")
        await _cursor(store, name, environment, value, reset, as_json)
        return
    if reset or (environment, value) != (None, None):
        raise InputError("--env, --set and --reset go with: runglass pipelines cursor NAME")
    if action:
        from runglass.actions import pipelines

        if not name:
            raise InputError(f"Name the pipeline to {action}")
        output.say(await pipelines.set_paused(store, name, action == "pause"))
        return
    views = (await store.read(overview, Catalog(store.home)))[: limit or None]
    if as_json:
        output.json_lines(map(_document, views))
    elif views:
        titles = ("NAME", "KIND", "PRIORITY", "NEXT RUN", "LAST RUN", "SCORE", "DESCRIPTION")
        output.table(titles, [_row(view) for view in views], spare=("PRIORITY", "KIND"))
    else:
        output.say(f"No pipelines in {store.home.pipelines}. `runglass init` writes a first one.")


async def _cursor(
    store: "Store", name: str, env: str | None, value: str | None, reset: bool, as_json: bool
) -> None:
    from runglass.actions import cursors

    sync, before = cursors.find_sync(store, name, env), None
    if reset or value is not None:
        before, now = await cursors.place(store, sync, value)
    else:
        now = await cursors.current(store, sync)
    if as_json:
        whose = {"name": sync.name, "environment": sync.environment}
        output.json_lines([whose | {"cursor": now.value, "sealed": now.sealed}])
        return
    output.line(f"The cursor of {sync.name} in {sync.environment} is {now}.")
    if before:
        output.say_line(f"It was {before}.")
        output.say(cursors.CAUTION)
        trial = f"runglass{home_flag()} run {sync.name} --env {sync.environment} --dry-run"
        output.say_line(f"See what would be sent: {trial}")


def _row(view: "PipelineView") -> list[output.Cell]:
    pipeline = view.definition.pipeline if view.definition else None
    upcoming = words.moment(view.next_run) if view.next_run else ", ".join(view.triggers)
    return [
        view.name,
        pipeline.kind if pipeline else "",
        pipeline.priority if pipeline else "",
        ("paused", "yellow") if view.paused else upcoming,
        status_cell(view.recent[0].status) if view.recent else "",
        "" if view.score is None else str(view.score),
        (view.problem, "red") if view.problem else pipeline.description if pipeline else "",
    ]


def _document(view: "PipelineView") -> dict[str, Any]:
    pipeline = view.definition.pipeline if view.definition else None
    described = ("description", "group", "kind", "priority")
    return {
        "name": view.name,
        **{key: getattr(pipeline, key, None) for key in described},
        "file": str(view.path),
        "paused": view.paused,
        "triggers": view.triggers,
        "next_run": documents.moment(view.next_run),
        "recent": [run.status for run in view.recent],
        "score": view.score,
        "error": view.problem,
    }
