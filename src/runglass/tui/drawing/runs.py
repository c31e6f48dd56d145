"""A run as a row, a day as a heading, and the facts of the selected run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from runglass.formats import words
from runglass.model import times
from runglass.model.runs import Run
from runglass.model.status import EXECUTING, RETRYABLE, WORST_FIRST, Status, worst
from runglass.tui.drawing.icons import status_icon, status_look, tallies
from runglass.tui.drawing.spans import (
    Line,
    Span,
    cell,
    fit,
    joined,
    link,
    shown_width,
    spread,
    width_of,
)

_BEFORE_ID = len("14:32:07 ↻✗ warnings ")
_IMPORTS = {"har": "a HAR file", "otlp": "OpenTelemetry", "log": "a log file"}
_DURATION = len("59m 59s")
_FIGURES_FROM = 170
_MIN_NEWS_ROW = 36
_MIN_NAME, _MAX_NAME, _MAX_ENVIRONMENT, _MIN_REMARK = 14, 40, 14, 34


@dataclass(slots=True)
class Columns:
    """The widest values seen. They only grow, so that scrolling leaves the columns still."""

    id: int = 1
    name: int = _MIN_NAME
    environment: int = 0
    trigger: int = 0

    def widen(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.id = max(self.id, len(str(run.id)))
            self.name = max(self.name, shown_width(run.title))
            self.environment = max(self.environment, shown_width(run.environment))
            self.trigger = max(self.trigger, len(run.trigger))


def run_icon(run: Run) -> Span:
    icon = status_icon(run.status, retry=run.is_retry)
    if run.status in RETRYABLE:
        icon.action, icon.tip = f"app.retry({run.id:d})", f"{icon.tip}: click to retry"
    return icon


def definition_link(run: Run) -> tuple[str | None, str | None]:
    """The action and the tip of a run's name."""
    origin = run.details.get("origin") or {}
    if (revision := run.revision or origin.get("revision")) is None:
        return None, None
    return f"app.definition({run.id:d})", f"{run.title}: see revision {revision}"


def origin(run: Run) -> Line:
    """Where an imported run came from. Its old numbers mean nothing here, so they are no links."""
    if not run.is_imported:
        return []
    if not (was := run.details.get("origin")):
        source = _IMPORTS.get(run.details.get("format", ""))
        return [Span(f"imported from {source}" if source else "imported", "muted")]
    said = [f"imported: run {was['id']}" + (f" on {run.host}" if run.host else "")]
    for key in ("revision", "retry_of", "rerun_of", "retried_in"):
        if was.get(key):
            said.append(f"{key.replace('_', ' ')} {was[key]}")
    return [Span(", ".join(said), "muted")]


def run_time(run: Run) -> str:
    if run.status in EXECUTING and run.started_at is not None:
        elapsed = max(0, times.now() - run.started_at)
        return f"{elapsed // 1000}s" if elapsed < times.MINUTE else words.duration(elapsed)
    return words.duration(run.duration_ms)


def run_rows(run: Run, columns: Columns, width: int) -> list[Line]:
    """One row, and a second for the reason where the terminal is too narrow for it."""
    look = status_look(run.status)
    took = f" {run_time(run):>{_DURATION}}" if width >= 48 else ""
    room = width - _BEFORE_ID - columns.id - len(took) - 1
    gap = 2 if width >= 110 else 1
    extras: Line = []
    for text, size in (
        (run.environment, min(columns.environment, _MAX_ENVIRONMENT)),
        (run.trigger, columns.trigger),
    ):
        if room - size - gap >= _MIN_NAME:
            extras += [Span(" " * gap), cell(text, size, "muted")]
            room -= size + gap
    name = cell(run.title, max(4, min(columns.name, _MAX_NAME, room)))
    own = len(Span(run.name).text)
    action, tip = definition_link(run)
    group = Span(name.text[own:], "muted", tip=name.tip)
    row = [
        Span(f"{words.clock(run.queued_at)} {' ' * (not run.is_retry)}", "muted"),
        run_icon(run),
        Span(f" {run.status:<8} ", look),
        Span(f"{run.id:>{columns.id}} ", "muted"),
        Span(name.text[:own], "", action, tip or name.tip),
        group,
        *extras,
        Span(took, "muted"),
    ]
    if width >= _FIGURES_FROM:
        operations = run.ok_operations + run.failed_operations
        row.append(cell(words.count(operations, "op") * bool(operations), 11, "muted", right=True))
        row.append(cell(words.size(run.data_bytes) * bool(run.data_bytes), 10, "muted", right=True))
    # Only what still needs someone keeps its colour.
    is_dealt_with = run.resolved_at or run.retried_in
    reason = (
        [Span(run.error, "muted" if is_dealt_with else look, tip=run.error)] if run.error else []
    )
    parts = retry_news(run)
    news = joined(parts)
    room = width - width_of(row) - 2
    needed = 0 if is_dealt_with else min(width_of(reason), _MIN_REMARK) + width_of(news)
    if room >= max(_MIN_REMARK, needed) or not (reason or width_of(news) > max(0, room)):
        return [[*row, Span("  "), *_remark(reason, parts, room)] if reason or news else row]
    lead = Span(f"{' ' * 10 * (width >= 60)}└ ", "muted")
    return [row, [lead, *_remark(reason, parts, width - len(lead.text))]]


def _remark(reason: Line, parts: list[Line], width: int) -> Line:
    """News gives way before the reason is cut to a stub. The pane below has all of it."""
    least = min(width_of(reason), _MIN_REMARK)
    news = joined(parts)
    if reason and len(parts) > 1 and width - width_of(news) - 3 < least:
        # Which run it retries matters least, and the sign on its row says that it is one.
        news = joined(part for part in parts if not part[0].text.endswith(" of "))
    if reason and width < _MIN_NEWS_ROW:
        news = []
    kept = fit(reason, max(width // 3, width - width_of(news) - 3 * bool(news)))
    return fit(joined([kept, news]), width)


def retry_news(run: Run) -> list[Line]:
    news: list[Line] = []
    if run.active and run.attempt > 1:
        news.append([Span(f"attempt {run.attempt} of {run.attempt_limit}", "warning")])
    if run.next_retry_at is not None:
        retry = f"retry {run.retry_number + 1}/{run.retry_limit}"
        if run.unknown_writes:
            unknown = words.count(run.unknown_writes, "unknown write")
            news.append([Span(f"{retry} held: {unknown}", "warning")])
        else:
            news.append([Span(f"{retry} at {clock_or_date(run.next_retry_at)[:-3]}", "running")])
    start = [Span(f" from step {run.from_step}", "muted")] if run.from_step else []
    for label, other, after in (
        ("retry of", run.retry_of, [] if run.rerun_of else start),
        ("rerun of", run.rerun_of, start),
        ("retried in", run.retried_in, []),
    ):
        if other is not None:
            target = link(str(other), f"app.open_run({other:d})")
            news.append([Span(f"{label} ", "muted"), target, *after])
    if run.resolved_at and not run.retried_in:
        news.append([Span("resolved", "muted")])
    return news


def clock_or_date(moment: int) -> str:
    """With the date only if that is not today's."""
    today = times.local_day(moment) == times.local_day(times.now())
    return words.clock(moment) if today else words.moment(moment)


def facts(run: Run, score: int | None) -> list[Line]:
    """What a row has no room for."""

    def fact(label: str, value: object, unit: str = "") -> Line:
        shown = value is not None and value != ""
        return [Span(f"{label}{value}{unit}", "muted")] if shown else []

    failed = "error" if run.failed_operations else "muted"
    return [
        fact("", run.priority, " priority"),
        [Span(f"revision {run.revision}", "muted", *definition_link(run))] * bool(run.revision),
        fact("CPU ", words.duration(run.cpu_ms)),
        fact("data ", words.size(run.data_bytes)),
        fact("", run.tokens and f"{run.tokens:,}", " tokens"),
        fact("pipeline score ", score),
        [
            *fact("operations ", f"{run.ok_operations:,}", " ok, "),
            Span(f"{run.failed_operations:,} failed", failed),
        ],
        fact("exit code ", run.exit_code),
        fact("host ", run.host),
        fact("finished ", run.finished_at and clock_or_date(run.finished_at)),
    ]


def new_day(moment: int, previous: int | None) -> date | None:
    """The day of an item, unless the item above it is of the same day."""
    day = times.local_day(moment)
    return None if previous is not None and times.local_day(previous) == day else day


def day_heading(day: date, totals: Mapping[Status, int] | None, width: int) -> Line:
    label = Span(words.day_label(day, times.local_day(times.now())), "bold")
    if not totals:
        return [Span("  "), label]
    left = [status_icon(worst(totals)), Span(" "), label]
    total = [Span(words.count(sum(totals.values()), "run"), "muted")]
    counts: dict[Status, int] = {
        each: totals.get(each, 0) for each in WORST_FIRST if each is not Status.SUCCESS
    }
    return spread(left, tallies(total, counts, width - width_of(left) - 2), width)


def sentence(run: Run) -> str:
    """The run in one line, to paste in a message."""
    said = f"Run {run.id} {run.title}, {run.environment}, {words.moment(run.queued_at)}"
    return f"{said}: {run.status}" + (f": {run.error}" if run.error else "")
