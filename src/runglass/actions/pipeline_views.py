"""How each pipeline is doing. It imports little, so that a list can show before files are read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from runglass.config.home import Home
from runglass.model import times
from runglass.model.filters import Filter, Term
from runglass.model.runs import Run
from runglass.model.schedules import cron_slots
from runglass.store import definitions, history, runs
from runglass.store.sql import Sql

if TYPE_CHECKING:
    from runglass.config.catalog import Catalog
    from runglass.config.pipeline import Definition

RECENT_RUNS = 10


@dataclass(slots=True)
class PipelineView:
    name: str
    path: Path
    definition: "Definition | None" = None
    problem: str | None = None
    """What is wrong with its file."""
    paused: bool = False
    triggers: list[str] = field(default_factory=list)
    """Each in a few words."""
    next_run: int | None = None
    recent: list[Run] = field(default_factory=list)
    """Newest first."""
    score: int | None = None


def by_file_name(home: Home) -> list[PipelineView]:
    """Until the files are read. Most are named after their pipeline."""
    return _in_order([PipelineView(path.stem, path) for path in home.pipeline_files()])


def with_history(sql: Sql, views: list[PipelineView]) -> list[PipelineView]:
    paused = definitions.paused(sql)
    for view in views:
        view.paused, view.score = view.name in paused, runs.score(sql, view.name)
        its_runs = Filter(terms=(Term("pipeline", (view.name,)),))
        view.recent = history.page(sql, its_runs, RECENT_RUNS)
    return views


def overview(sql: Sql, catalog: "Catalog") -> list[PipelineView]:
    views = {d.path: PipelineView(name, d.path, d) for name, d in catalog.definitions.items()}
    for path, problem in catalog.problems.items():
        views.setdefault(path, PipelineView(path.stem, path)).problem = str(problem)
    now = times.now()
    for view in with_history(sql, list(views.values())):
        triggers = view.definition.pipeline.triggers if view.definition else []
        view.triggers = [trigger.described for trigger in triggers]
        slots = (next(cron_slots(t.cron, t.timezone, now), None) for t in triggers if t.cron)
        view.next_run = None if view.paused else min(filter(None, slots), default=None)
    return _in_order(list(views.values()))


def _in_order(views: list[PipelineView]) -> list[PipelineView]:
    return sorted(views, key=lambda view: view.name.casefold())
