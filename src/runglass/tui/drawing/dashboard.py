"""The dashboard's lines. Each leads to the history, with a filter of its own."""

from collections.abc import Iterator
from dataclasses import dataclass

from runglass.formats import words
from runglass.model import times
from runglass.model.filters import quote
from runglass.model.problems import Problem
from runglass.model.stats import Figures, News, Stats
from runglass.model.status import Status
from runglass.tui.drawing.chart import Column
from runglass.tui.drawing.icons import status_icon, tallies
from runglass.tui.drawing.problems import icon_and_look, trend
from runglass.tui.drawing.runs import clock_or_date
from runglass.tui.drawing.spans import Line, Span, cell, fit, shown_width, spread, width_of

_FAILED = "status:failed,stopped"
_NEW_PROBLEMS = 3
_MIN_SHARES, _MAX_SHARES = 12, 60
_TITLES = ("Runs", "Success", "Failed", "Median", "p95", "Score")
_SIZES = (10, 9, 8, 9, 9, 7)


@dataclass(slots=True)
class Entry:
    line: Line
    filter: str
    section: Line | None = None
    """The heading that it stands under."""
    in_period: bool = True
    """Otherwise its filter holds whatever period the dashboard shows."""


def outcome_counts(figures: Figures, width: int) -> Line:
    counts = {Status.FAILED: figures.failed, Status.WARNINGS: figures.outcomes[Status.WARNINGS]}
    return tallies([Span(words.count(figures.runs, "run"))], counts, width)


def day_entry(column: Column, width: int) -> Entry:
    label = Span(f"{column.label}  ", "bold")
    return Entry([label, *outcome_counts(column.figures, width - len(label.text))], column.filter)


def news_entries(news: News, width: int) -> Iterator[Entry]:
    section = [
        Span("New since you last looked", "bold"),
        Span(f"  {clock_or_date(news.since)[:-3]}", "muted"),
    ]
    since = f"since:{times.iso(news.since)}"
    said = words.count(news.runs.runs, "run") if news.runs.runs else "No runs"
    yield Entry([Span(f"  {said}")], since, section, False)
    if news.runs.failed:
        failures = Span(f" {words.count(news.runs.failed, 'failure')}")
        yield Entry([status_icon(Status.FAILED), failures], f"{_FAILED} {since}", section, False)
    if ended := news.ended_badly:
        late = Span(f" {words.count(len(ended), 'earlier run')} went wrong since")
        ids = ",".join(map(str, ended))
        yield Entry([status_icon(Status.FAILED), late], f"id:{ids}", section, False)
    for problem in news.problems[:_NEW_PROBLEMS]:
        line = _problem(problem, [Span("new ", "warning bold")], width)
        yield Entry(line, f"{problem.filter} {since}", section, False)


def problem_entries(stats: Stats, width: int) -> Iterator[Entry]:
    for problem in stats.problems:
        yield Entry(_problem(problem, [], width), problem.filter, [Span("Top problems", "bold")])


def _problem(problem: Problem, mark: Line, width: int) -> Line:
    icon, look = icon_and_look(problem)
    left = [icon, Span(f" {problem.runs:>{5 * (width >= 60)},} × ", "muted"), *mark]
    left.append(Span(problem.cause, tip=problem.cause))
    right = [
        *[cell(", ".join(problem.pipelines[:20]), width // 6, "muted"), Span("  ")] * (width >= 70),
        *([*trend(problem, look), Span(" ")] if width >= 110 else []),
        Span(f"{problem.state:>9}" * (width >= 50), look),
    ]
    return spread(left, right, width)


def pipeline_entries(stats: Stats, width: int) -> Iterator[Entry]:
    shown = range(len(_SIZES)) if width >= 70 else (0, 1, 3)
    longest = max(shown_width(figures.name) for figures in stats.pipelines)
    room = max(9, min(max(longest, 24), width - sum(_SIZES[n] for n in shown)))
    titles = [cell(_TITLES[n], _SIZES[n], "muted", right=True) for n in shown]
    section = [cell("Pipelines", room, "bold"), *titles]
    for figures in (stats.total, *stats.pipelines):
        rate = figures.success_rate
        values = (
            (f"{figures.runs:,}", ""),
            (
                words.percentage(rate),
                "success" if rate == 1 else "error" if (rate or 0) < 0.9 else "",
            ),
            (f"{figures.failed:,}", "error" if figures.failed else "muted"),
            (words.duration(figures.median_ms), ""),
            (words.duration(figures.p95_ms), ""),
            ("" if figures.score is None else str(figures.score), ""),
        )
        name = cell(figures.name or "all", room, "" if figures.name else "bold")
        line = [name, *(cell(values[n][0], _SIZES[n], values[n][1], right=True) for n in shown)]
        if (rest := min(_MAX_SHARES, width - width_of(line) - 3)) >= _MIN_SHARES:
            line += [Span("   "), *_shares(figures, rest)]
        terms = f"pipeline:{quote(figures.name)}" if figures.name else ""
        yield Entry(fit(line, width), terms, section)


def _shares(figures: Figures, width: int) -> Line:
    """A bar of how its runs ended, with a stroke for each outcome. A failure always shows."""
    line: Line = []
    warned, good = figures.outcomes[Status.WARNINGS], figures.outcomes[Status.SUCCESS]
    total = max(1, figures.failed + warned + good)
    for count, stroke, look in ((figures.failed, "━", "error"), (warned, "╍", "warning")):
        line.append(Span(stroke * min(width - width_of(line), -(-width * count // total)), look))
    return [*line, Span("─" * (width - width_of(line)) * bool(good), "success")]
