"""Outcomes by day, as stacked columns."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

from runglass.model import times
from runglass.model.stats import Figures, Stats
from runglass.model.status import RETRYABLE, Status, worst
from runglass.tui.drawing.icons import status_icon
from runglass.tui.drawing.spans import Line, Span, cell

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS = 8
_WIDEST_COLUMN = 14
_NUMBERED_FROM, _MONTHS_FROM, _WEEKDAYS_FROM = 4, 7, 9
_FEWEST_DAYS = 14


@dataclass(slots=True)
class Column:
    first: date
    last: date
    figures: Figures

    @property
    def label(self) -> str:
        if self.first == self.last:
            return f"{self.first:%a} {_short(self.first)}"
        return f"{_short(self.first)} to {_short(self.last)}"

    @property
    def filter(self) -> str:
        return f"since:{self.first} until:{self.last}"


def period(stats: Stats) -> tuple[date, date]:
    end = times.now() if stats.until is None else min(times.now(), stats.until - 1)
    last = max([times.local_day(max(0, end)), *stats.days])
    return min(last, times.local_day(max(0, stats.since))), last


def columns(stats: Stats, width: int) -> list[Column]:
    """One for each day, or for several where there is no room for that.

    Most of the empty days before the first run are left out, for the others to be wider.
    """
    first, last = period(stats)
    first = max(first, min([last - timedelta(_FEWEST_DAYS - 1), *stats.days]))
    days = (last - first).days + 1
    size = -(-days // max(1, width - _AXIS))
    found = [
        Column(max(first, day - timedelta(size - 1)), day, Figures())
        for day in (last - timedelta(back) for back in range(0, days, size))
    ]
    for day, outcomes in stats.days.items():
        found[(last - day).days // size].figures.outcomes += outcomes
    return found[::-1]


def chart(shown: list[Column], chosen: int, width: int, height: int) -> list[Line]:
    """`height` rows of columns, one of signs and one of dates. A click runs `column(N)`."""
    most = max(column.figures.runs for column in shown)
    step = max(1, min(_WIDEST_COLUMN, (width - _AXIS) // len(shown)))
    rows: list[Line] = [
        [
            cell(f"{most:,} " * (y == 0), _AXIS - 1, "muted", right=True),
            Span("│" if y else "┤", "faint"),
        ]
        for y in range(height)
    ]
    for number, column in enumerate(shown):
        action, tip = f"screen.column({number})", f"{column.label}: {column.figures.runs:,} runs"
        cells = _stack(column.figures.outcomes, most, height)
        for row, (glyph, look) in zip(rows, reversed(cells), strict=True):
            bar = _bar(step)
            drawn = glyph.center(bar) if glyph == "·" else glyph * bar
            row += [Span(drawn, look, action, tip), Span(" " * (step - bar))]
    axis = _days if step >= _NUMBERED_FROM else _ends
    return [*rows, _signs(shown, step), axis(shown, chosen, step)]


def _bar(step: int) -> int:
    return max(1, step - 1 - step // 10)


def _signs(shown: list[Column], step: int) -> Line:
    """The worst outcome of each column that had a bad one, so that colour is not the only sign."""
    line = [Span(" " * _AXIS)]
    for column in shown:
        bad = [status for status in RETRYABLE if column.figures.outcomes[status]]
        icon = status_icon(worst(bad)) if bad else Span(" ")
        line.append(Span(icon.text.center(_bar(step)).ljust(step), icon.look))
    return line


def _days(shown: list[Column], chosen: int, step: int) -> Line:
    """Each column's day. The month is named where it changes, if there is room."""
    line = [Span(" " * _AXIS)]
    for number, column in enumerate(shown):
        day, said = column.last, str(column.last.day)
        if step >= _MONTHS_FROM and (number == 0 or day.day == 1):
            said = f"{said} {day:%b}"
        elif step >= _WEEKDAYS_FROM:
            said = f"{day:%a} {said}"
        look = "accent inverse bold" if number == chosen else "muted"
        label = Span(said.center(_bar(step)), look, f"screen.column({number})", column.label)
        line += [label, Span(" " * (step - _bar(step)))]
    return line


def _ends(shown: list[Column], chosen: int, step: int) -> Line:
    """A mark under the chosen column, and the first and last dates where it leaves them room."""
    mark = Span("▲", "accent bold")
    left, right = chosen * step, (len(shown) - chosen) * step - len(mark.text) - (step > 1)
    first, last = _short(shown[0].first), _short(shown[-1].last)
    return [
        Span(" " * _AXIS + (first * (len(first) < left)).ljust(left), "muted"),
        mark,
        Span((last * (len(last) < right)).rjust(right), "muted"),
    ]


def _stack(outcomes: Counter[Status], most: int, height: int) -> list[tuple[str, str]]:
    """A glyph and its look for each cell, from the bottom. One failure always shows."""
    failed, warned = Figures(outcomes=outcomes).failed, outcomes[Status.WARNINGS]
    counts = {"error": failed, "warning": warned, "success": outcomes[Status.SUCCESS]}
    counts["muted"] = outcomes.total() - sum(counts.values())
    looks = [
        look
        for look, count in counts.items()
        if count
        for _ in range(max(1, round(8 * height * count / most)))
    ]
    cells = []
    for start in range(0, 8 * height, 8):
        part = looks[start : start + 8]
        if not part:
            cells.append(("·" if start == 0 else " ", "faint"))
        elif len(part) == 8:
            # A cell has two colours: the lowest is drawn over the highest. With the same one
            # behind it, a full block leaves no gap between lines, whatever the font.
            lower = 8 - part.count(part[-1]) or 8
            cells.append((_EIGHTHS[lower], f"{part[0]} on-{part[-1]}"))
        else:
            cells.append((_EIGHTHS[len(part)], part[0]))
    return cells


def _short(day: date) -> str:
    this_year = day.year == times.local_day(times.now()).year
    return f"{day.day} {day:%b}" + ("" if this_year else f" {day.year}")
