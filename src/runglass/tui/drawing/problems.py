"""A problem, in a list and in detail."""

from itertools import groupby

from runglass.formats import words
from runglass.model import times
from runglass.model.problems import Problem
from runglass.tui.drawing.icons import status_icon, status_look
from runglass.tui.drawing.spans import Line, Span, cell, fit, joined, spread, wrapped

_STATE = len("recovered  ")
_RUNS = len("99,999 runs")
_PERIOD = len("  28 Dec 19:25 – 29 Dec 19:25")
_ONE_ROW_FROM = 180
_LOWER = str.maketrans("▃▄▅▆▇█", "▂▃▄▅▅▆")
_LOOKS = {"recovered": "warning", "resolved": "success"}


def icon_and_look(problem: Problem) -> tuple[Span, str]:
    look = _LOOKS.get(problem.state) or status_look(problem.status)
    return status_icon(problem.status) if problem.unresolved else Span("✓", look), look


def problem_rows(problem: Problem, width: int) -> list[Line]:
    icon, look = icon_and_look(problem)
    name = problem.cause if problem.id else problem.remote or ""
    state = Span(f" {problem.state:<{_STATE}}" if width >= 50 else " ", look)
    first = [icon, state, Span(name, "" if problem.unresolved else "muted", tip=name)]
    about = [", ".join(problem.pipelines[:20])]
    if not problem.id:
        about.insert(0, words.count(problem.causes, "cause"))
    elif problem.remote and width >= 100:
        about.append(problem.remote)
    seen = _period(problem.first_seen, problem.last_seen)
    if width >= _ONE_ROW_FROM:
        runs = cell(words.count(problem.runs, "run"), _RUNS, "bold", right=True)
        where = [cell(" · ".join(about), width // (5 if problem.id else 2), "muted"), Span("  ")]
        when = [*trend(problem, look), cell(seen, _PERIOD, "muted", right=True)]
        return [spread([icon, state, runs, Span("  "), first[-1]], where + when, width)]
    count = Span(f"  {words.count(problem.runs, 'run') + ' ':<{_STATE}}", "bold")
    second = [count, *joined([Span(fact, "muted")] for fact in about)]
    return [
        spread(first, trend(problem, look) if width >= 60 else [], width),
        spread(second, [Span(seen, "muted")] if width >= 50 else [], width),
    ]


def trend(problem: Problem, look: str) -> Line:
    """No bar is full height, so those of neighbouring rows never run together."""
    tip = f"Since {words.moment(problem.trend_since)}"
    bars = words.sparkline(problem.trend).translate(_LOWER)
    return [
        Span("".join(run), "faint" if is_quiet else look, tip=tip)
        for is_quiet, run in groupby(bars, "·".__eq__)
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
    for line, last_row in (
        ([Span(problem.cause, status_look(problem.status))], (height + 1) // 2),
        ([Span(advice)], height),
    ):
        parts, most = wrapped(line, width), last_row - len(rows)
        rest = [span for row in parts[most - 1 :] for span in row]
        rows += [*parts[: most - 1], fit(rest, width)] if len(parts) > most else parts
    return [*rows, *([] for _ in range(height - len(rows)))]


def _period(first: int, last: int) -> str:
    start, end = _when(first), _when(last)
    if times.local_day(first) == times.local_day(last):
        return start if start == end else f"{start} – {words.clock(last)[:5]}"
    return f"{start} – {'today ' * (times.local_day(last) == times.local_day(times.now()))}{end}"


def _when(moment: int) -> str:
    day, today, clock = times.local_day(moment), times.local_day(times.now()), words.clock(moment)
    if day.year != today.year:
        return day.isoformat()
    return clock[:5] if day == today else f"{day.day} {day:%b} {clock[:5]}"
