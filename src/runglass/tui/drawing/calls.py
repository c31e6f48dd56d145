"""A transaction as a row, and the lines above each of its bodies."""

from runglass.formats import words
from runglass.model.transactions import Headers, Transaction, TransactionRow
from runglass.tui.drawing.spans import Line, Span, cell, fitting, joined, shown_width, width_of

_MAX_NAME = 22
_MAX_CHARACTERS = 64 * 1024


def call_row(call: TransactionRow, lead: Line, width: int) -> Line:
    look = "error" if call.failed else "success"
    code = "—" if call.status is None else str(call.status) if call.protocol == "http" else ""
    left = [
        *lead,
        Span(f"{'✗' if call.failed else '✓'} {code:<3} ", look, tip=call.error),
        Span(f"{call.method[:10]:<4} ", "bold"),
    ]
    took = Span(f" {words.duration(call.duration_ms):>6}", "muted")
    path, room = words.call_target(call.url), width - width_of([*left, took])
    attempt = f" attempt {call.attempt}" * (call.attempt > 1)
    if attempt and shown_width(path) + len(attempt) > room:
        attempt = f" #{call.attempt}"
    room = max(8, room - len(attempt))
    if call.protocol != "http" and shown_width(path) > room:
        # Files of one folder differ only at the end.
        path = "…" + path[len(path) - fitting(path[::-1], room - 1) :]
    target = cell(path, room)
    target.tip = call.url
    return [*left, target, Span(attempt, "warning", tip=f"Attempt {call.attempt}"), took]


def request_head(call: Transaction) -> list[Line]:
    request = call.request
    return [
        [Span(f"{request.method} ", "bold"), Span(request.url[:_MAX_CHARACTERS])],
        *_notes(call),
    ]


def response_head(call: Transaction) -> list[Line]:
    lines: list[Line] = []
    if response := call.response:
        code = f"{response.status} " * (call.protocol == "http")
        outcome = f"{'✗' if call.failed else '✓'} {code}{response.reason}".rstrip()
        said = [Span(outcome, "error bold" if call.failed else "success bold")]
        facts = (response.http_version, words.clock(call.started_at, millis=True))
        lines.append(joined([said, *([Span(fact, "muted")] for fact in facts if fact)]))
    if call.error or not response:
        lines.append([Span(f"✗ {call.error or 'No response'}", "error bold")])
    lines.append([Span(call.request.url[:_MAX_CHARACTERS], "muted")])
    phases = [("took", call.duration_ms), *call.timings.items()]
    timings = [
        [Span(f"{phase}\u00a0", "muted"), Span(words.duration(ms).replace(" ", "\u00a0"))]
        for phase, ms in phases
        if ms is not None and (ms >= 0.5 or phase == "took")
    ]
    return [*lines, *filter(None, [joined(timings)]), *_notes(call)]


def header_lines(headers: Headers) -> list[Line]:
    width = min(_MAX_NAME, max((len(name) for name, _ in headers), default=0))
    return [
        [Span(f"  {name:<{width}}  ", "key"), Span(value[:_MAX_CHARACTERS])]
        for name, value in headers
    ]


def _notes(call: Transaction) -> list[Line]:
    return [[Span(f"! {note}", "warning")] for note in call.notes]
