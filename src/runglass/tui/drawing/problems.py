"""A problem, in a list and in detail."""

from runglass.formats import words
from runglass.insight.problems import sparkline
from runglass.model import times
from runglass.model.problems import Problem
from runglass.tui.drawing.icons import status_icon, status_look
from runglass.tui.drawing.spans import Line, Span, cell, fit, joined, spread, wrapped

_LOOKS = {"recovered": "warning", "resolved": "success"}


def problem_rows(problem: Problem, width: int) -> list[Line]:
    look = _LOOKS.get(problem.state) or status_look(problem.status)
    icon = status_icon(problem.status) if problem.unresolved else Span("✓", look)
    count = cell(f"{problem.runs:,} × ", 9, "bold", right=True)
    name = problem.cause if problem.id else problem.remote or ""
    trend = Span(sparkline(problem.trend), look, tip=f"Since {words.moment(problem.trend_since)}")
    first = [icon, count, Span(name, "" if problem.unresolved else "muted", tip=name)]
    about = [", ".join(problem.pipelines[:20])]
    if not problem.id:
        about.insert(0, words.count(problem.causes, "cause"))
    elif problem.remote and width >= 100:
        about.append(problem.remote)
    second = [Span(" " * 10), *joined([Span(fact, "muted")] for fact in about)]
    seen = dict.fromkeys(map(_when, (problem.first_seen, problem.last_seen)))
    return [
        spread(first, [trend] if width >= 60 else [], width),
        spread(
            second, [Span(" – ".join(seen), "muted"), Span(f"{problem.state:>11}", look)], width
        ),
    ]


def problem_details(problem: Problem, advice: str, width: int, height: int) -> list[Line]:
    """Always `height` rows, so that the list above never moves."""
    facts = (
        problem.filter,
        f"{problem.unresolved:,} unresolved",
        problem.category,
        problem.id and problem.remote,
        f"latest run {problem.last_run}",
    )
    rows = [joined([Span(str(fact), "muted")] for fact in facts if fact)]
    for line, most in (
        ([Span(problem.cause, status_look(problem.status))], (height - 1) // 2),
        ([Span(advice)], height // 2),
    ):
        parts = wrapped(line, width)
        rest = [span for row in parts[most - 1 :] for span in row]
        rows += [*parts[: most - 1], fit(rest, width)] if len(parts) > most else parts
    return [*rows, *([] for _ in range(height - len(rows)))]


def _when(moment: int) -> str:
    day, today, clock = times.local_day(moment), times.local_day(times.now()), words.clock(moment)
    if day.year != today.year:
        return day.isoformat()
    return clock[:5] if day == today else f"{day.day} {day:%b} {clock[:5]}"
