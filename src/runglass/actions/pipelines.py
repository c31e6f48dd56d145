"""The pipelines of a home: how each is doing, pausing, and definitions past and present."""

import difflib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from runglass.config.catalog import Catalog
from runglass.config.pipeline import Definition
from runglass.engine.revisions import masked_source, trusted_definition
from runglass.model import times
from runglass.model.errors import NotFoundError, RunglassError
from runglass.model.filters import Filter, Term
from runglass.model.runs import Revision, Run
from runglass.model.schedules import cron_slots
from runglass.runner.launch import masker_for
from runglass.runner.retries import current_definition
from runglass.store import definitions, history, runs
from runglass.store.database import Store
from runglass.store.sql import Sql

RECENT_RUNS = 10


@dataclass(slots=True)
class PipelineView:
    name: str
    path: Path
    definition: Definition | None = None
    problem: str | None = None
    """What is wrong with its file."""
    paused: bool = False
    triggers: list[str] = field(default_factory=list)
    """Each in a few words."""
    next_run: int | None = None
    recent: list[Run] = field(default_factory=list)
    """Newest first."""
    score: int | None = None


@dataclass(slots=True)
class RunDefinition:
    revision: Revision
    changes: list[str] | None
    """A unified diff from that revision to today's file; None if there is no such file."""


def overview(sql: Sql, catalog: Catalog) -> list[PipelineView]:
    views = {d.path: PipelineView(name, d.path, d) for name, d in catalog.definitions.items()}
    for path, problem in catalog.problems.items():
        views.setdefault(path, PipelineView(path.stem, path)).problem = str(problem)
    paused, now = definitions.paused(sql), times.now()
    for view in views.values():
        view.paused, view.score = view.name in paused, runs.score(sql, view.name)
        its_runs = Filter(terms=(Term("pipeline", (view.name,)),))
        view.recent = history.page(sql, its_runs, RECENT_RUNS)
        triggers = view.definition.pipeline.triggers if view.definition else []
        view.triggers = [trigger.described for trigger in triggers]
        slots = (next(cron_slots(t.cron, t.timezone, now), None) for t in triggers if t.cron)
        view.next_run = None if view.paused else min(filter(None, slots), default=None)
    return sorted(views.values(), key=lambda view: view.name.casefold())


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
