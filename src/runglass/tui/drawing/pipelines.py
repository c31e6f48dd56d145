"""A pipeline as a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from runglass.formats import words
from runglass.model import times
from runglass.tui.drawing.icons import status_icon
from runglass.tui.drawing.spans import Line, Span, cell, fit, width_of

if TYPE_CHECKING:
    from runglass.actions.pipeline_views import PipelineView

_MIN_DESCRIPTION = 32
_KIND, _PRIORITY, _NEXT, _RECENT, _SCORE = 11, 10, 13, 11, 5


@dataclass(slots=True)
class Layout:
    name: int
    has_kind: bool
    has_score: bool
    is_one_row: bool

    @classmethod
    def of(cls, views: Sequence["PipelineView"], width: int) -> "Layout":
        has_kind, has_score = width >= 68, width >= 48
        room = width - 3 - (_KIND + _PRIORITY) * has_kind - _NEXT - _RECENT - _SCORE * has_score
        longest = max((width_of(_name(view)) for view in views), default=0)
        name = max(8, min(longest + 1, room, 44))
        return cls(name, has_kind, has_score, room - name >= _MIN_DESCRIPTION)


def titles(layout: Layout) -> Line:
    kind = f"{'Kind':<{_KIND}}{'Priority':<{_PRIORITY}}" * layout.has_kind
    said = f"  {'Pipeline':<{layout.name}} {kind}{'Next run':<{_NEXT}}{'Recent':<{_RECENT}}"
    said += "Score" * layout.has_score
    return [Span(said + "  Description" * layout.is_one_row, "muted bold")]


def rows(view: "PipelineView", layout: Layout, width: int) -> list[Line]:
    pipeline = view.definition.pipeline if view.definition else None
    name = fit(_name(view), layout.name)
    row = [_mark(view), *name, Span(" " * (layout.name - width_of(name) + 1))]
    if layout.has_kind:
        row.append(cell(pipeline.kind if pipeline else "", _KIND, "muted"))
        row.append(cell(pipeline.priority if pipeline else "", _PRIORITY, "muted"))
    row += [_next_run(view), *_recent(view)]
    if layout.has_score:
        row.append(cell("" if view.score is None else str(view.score), _SCORE, right=True))
    if view.problem:
        said = Span(problem(view), "error", tip=view.problem)
    else:
        described = " ".join(pipeline.description.split()) if pipeline else ""
        said = Span(described, "muted", tip=described)
    if layout.is_one_row:
        return [fit([*row, Span("  "), said], width)]
    return [row, fit([Span("  "), said], width)] if said.text else [row]


def problem(view: "PipelineView") -> str:
    """Without the folder, which would push the cause out of sight."""
    return (view.problem or "").removeprefix(f"{view.path.parent}/")


def _name(view: "PipelineView") -> Line:
    group = view.definition.pipeline.group if view.definition else None
    return [Span(view.name, "bold"), Span(f" ({group})" if group else "", "muted")]


def _mark(view: "PipelineView") -> Span:
    if view.problem:
        return Span("✗ ", "error", tip="Its file is broken")
    return Span("‖ ", "warning", tip="Paused") if view.paused else Span("  ")


def _next_run(view: "PipelineView") -> Span:
    if view.paused:
        return cell("paused", _NEXT, "warning")
    if view.next_run is None:
        said = "on an event" if view.triggers else "by hand" if view.definition else ""
        return cell(said, _NEXT, "muted")
    day = times.local_day(view.next_run)
    days, clock = (day - times.local_day(times.now())).days, words.clock(view.next_run)[:-3]
    said = clock if days == 0 else f"{day:%a} {clock}" if days < 7 else day.isoformat()
    return Span(f"{said:<{_NEXT}}", tip=words.moment(view.next_run))


def _recent(view: "PipelineView") -> Line:
    """Oldest first, and each opens its run."""
    icons = []
    for run in reversed(view.recent):
        icon = status_icon(run.status)
        icon.action = f"app.open_run({run.id:d})"
        icon.tip = f"Run {run.id}, {words.moment(run.queued_at)}: {run.status}"
        icons.append(icon)
    return [*icons, Span(" " * (_RECENT - len(icons)))]
