"""Steps as bars on a run's time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from runglass.formats import words
from runglass.model import times
from runglass.model.runs import Step
from runglass.model.status import EXECUTING
from runglass.tui.drawing.icons import status_icon, status_look, step_icon
from runglass.tui.drawing.spans import Line, Span, cell, shown_width, width_of

_MAX_DEPTH = 8


@dataclass(slots=True)
class StepBar:
    step: Step
    depth: int


class Timeline:
    def __init__(self, steps: Iterable[Step]) -> None:
        self.bars = _nested(list(steps))
        moments = [moment for bar in self.bars for moment in _period(bar.step) or ()]
        self._start = min(moments, default=0)
        self._length = max(1, max(moments, default=0) - self._start)
        self._names = max((2 * b.depth + shown_width(b.step.name) for b in self.bars), default=0)
        self._counts = max((len(_counts(bar.step)) for bar in self.bars), default=0)

    def rows(self, bar: StepBar, width: int) -> list[Line]:
        step, look = bar.step, status_look(bar.step.status)
        period = _period(step)
        names = max(4, min(self._names, width * 2 // 5))
        row = [
            status_icon(step.status),
            Span(" "),
            step_icon(step),
            cell(" " + "  " * bar.depth + step.name, names + 1),
            cell(words.duration(period and period[1] - period[0]), 9, "muted", right=True),
        ]
        if width >= 60 and self._counts:
            row.append(cell(f"  {_counts(step)}", self._counts + 2, "muted"))
        if period and (room := width - width_of(row) - 2) >= 4:
            first, last = (room * (moment - self._start) // self._length for moment in period)
            first = min(first, room - 1)
            row += [Span("  " + "·" * first, "faint"), Span("━" * max(1, last - first), look)]
        if not step.error:
            return [row]
        return [row, [Span("    └ ", "muted"), cell(step.error, max(1, width - 6), "error")]]


def _period(step: Step) -> tuple[int, int] | None:
    if step.started_at is None:
        return None
    end = step.finished_at or (times.now() if step.status in EXECUTING else step.started_at)
    return step.started_at, max(step.started_at, end)


def _counts(step: Step) -> str:
    if not (step.items_in or step.items_out or step.items_failed):
        return ""
    failed = f", {step.items_failed:,} failed" if step.items_failed else ""
    return f"{step.items_in:,} in, {step.items_out:,} out{failed}"


def _nested(steps: list[Step]) -> list[StepBar]:
    """Each step, followed by its children. A lost parent or a loop hides no step."""
    children = defaultdict(list)
    numbers = {step.number for step in steps}
    for step in steps:
        children[step.parent if step.parent in numbers else None].append(step)
    bars: dict[int, StepBar] = {}
    waiting = [StepBar(step, 0) for step in reversed(children[None] + steps)]
    while waiting:
        if (bar := waiting.pop()).step.number not in bars:
            bars[bar.step.number] = bar
            depth = min(_MAX_DEPTH, bar.depth + 1)
            waiting += [StepBar(child, depth) for child in reversed(children[bar.step.number])]
    return list(bars.values())
