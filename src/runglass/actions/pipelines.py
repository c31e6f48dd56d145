"""Pausing pipelines, and their definitions past and present."""

import difflib
from dataclasses import dataclass

from runglass.config.catalog import Catalog
from runglass.config.pipeline import Definition
from runglass.engine.revisions import masked_source, then_and_now
from runglass.model.errors import NotFoundError, RunglassError
from runglass.model.runs import Revision, Run
from runglass.runner.launch import masker_for
from runglass.store import definitions
from runglass.store.database import Store


@dataclass(slots=True)
class RunDefinition:
    revision: Revision
    changes: list[str] | None
    """A unified diff from that revision to today's file; None if there is no such file."""


async def set_paused(store: Store, name: str, paused: bool) -> str:
    if name not in await store.read(definitions.paused):
        Catalog(store.home).find(name)
    await store.write(definitions.set_paused, name, paused)
    return f"{name} is paused. Active runs will finish" if paused else f"{name} can run again"


async def definition_today(store: Store, run: Run) -> Definition:
    if not run.is_pipeline:
        raise _no_definition(run)
    return then_and_now(store.home, await store.read(definitions.get, run.name, run.revision))[1]


async def definition_of(store: Store, run: Run) -> RunDefinition:
    if not (revision := await store.read(definitions.shown_for, run)):
        raise _no_definition(run)
    try:
        if run.is_imported:
            today = Catalog(store.home).find(run.name)
        else:
            today = await definition_today(store, run)
    except RunglassError:
        return RunDefinition(revision, None)
    masker = masker_for(store.home, today, run.environment)
    masked = masked_source(today, masker)[0]
    lines = (revision.source.splitlines(), masked.splitlines())
    changes = difflib.unified_diff(*lines, f"revision {revision.number}", "today", lineterm="")
    return RunDefinition(revision, list(changes))


def _no_definition(run: Run) -> NotFoundError:
    return NotFoundError(f"Run {run.id} has no pipeline definition here")
