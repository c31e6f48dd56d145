"""Pausing pipelines, and their definitions past and present."""

import difflib
from contextlib import suppress
from dataclasses import dataclass

from runglass.config.catalog import Catalog
from runglass.config.pipeline import Definition
from runglass.engine.revisions import masked_source, trusted_definition
from runglass.model.errors import NotFoundError, RunglassError
from runglass.model.runs import Revision, Run
from runglass.runner.launch import masker_for
from runglass.runner.retries import current_definition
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
    stored, own = await _stored(store, run), None
    with suppress(RunglassError):
        own = trusted_definition(store.home, stored)
    return current_definition(store.home, stored.revision.pipeline, own)


async def definition_of(store: Store, run: Run) -> RunDefinition:
    if not (revision := await store.read(definitions.shown_for, run)):
        raise NotFoundError(f"Run {run.id} has no pipeline definition here")
    try:
        if run.is_imported:
            today = current_definition(store.home, run.name, None)
        else:
            today = await definition_today(store, run)
    except RunglassError:
        return RunDefinition(revision, None)
    masker = masker_for(store.home, today, run.environment)
    masked = masked_source(today, masker)[0]
    lines = (revision.source.splitlines(), masked.splitlines())
    changes = difflib.unified_diff(*lines, f"revision {revision.number}", "today", lineterm="")
    return RunDefinition(revision, list(changes))


async def _stored(store: Store, run: Run) -> definitions.SealedRevision:
    if run.revision is None or run.details.get("imported"):
        raise NotFoundError(f"Run {run.id} has no pipeline definition here")
    return await store.read(definitions.get, run.name, run.revision)
