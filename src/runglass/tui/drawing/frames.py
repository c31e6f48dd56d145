"""What frames a screen's content, drawn alike on every screen: tabs, rules and empty states."""

from collections.abc import Iterable

from runglass.tui.drawing.spans import Line, Span, fit, hint, width_of, wrapped

BACK = Span("‹ ", "accent", "app.back", "Back")
CLEAR = hint("Esc", "clear filters", "screen.clear_filters")

_ROOMY_ROWS = 12


def tab(number: int, name: str, action: str, *, chosen: bool, count: str = "") -> Line:
    """With a space at each end, which takes its colour when it is chosen."""
    if chosen:
        return [Span(f" {number} {name}{count} ", "accent inverse bold", action)]
    return [
        Span(f" {number} ", "muted", action),
        Span(name, "", action),
        Span(f"{count} ", "muted", action),
    ]


def alternative(name: str, action: str, *, chosen: bool) -> Line:
    """One of a few ways to show the same pane."""
    return [Span(name, "accent bold underline" if chosen else "muted", action)]


def tab_row(tabs: Iterable[Line]) -> Line:
    return [span for one in tabs for span in one]


def rule(width: int, said: Line | None = None) -> Line:
    start = [Span("── ", "faint"), *fit(said, width - 4), Span(" ")] if said else []
    return [*start, Span("─" * (width - width_of(start)), "faint")]


def empty_state(heading: str, *hints: Line) -> list[Line]:
    """Why there is nothing to list, and the keys that lead on."""
    return [[Span(heading, "bold")], *[[]] * bool(hints), *hints]


def centred(lines: list[Line], width: int, height: int) -> list[Line]:
    """One block above the middle. A passing remark, or a small space, has the corner."""
    rows = [row for line in lines for row in wrapped(line, max(1, min(width - 2, 76)))]
    is_remark = len(lines) < 2 and not any("bold" in span.look for row in rows for span in row)
    if height < _ROOMY_ROWS or is_remark:
        return [[]] * (height >= _ROOMY_ROWS) + [[Span("  "), *row] for row in rows]
    left = Span(" " * ((width + 3 - max(map(width_of, rows))) // 2))
    return [[]] * max(0, (height - len(rows)) // 3) + [[left, *row] for row in rows]
