"""Icons and colours for statuses and step types. None needs a special font."""

from collections.abc import Mapping

from runglass.model.runs import Step
from runglass.model.status import Status
from runglass.tui.drawing.spans import Line, Span, first_to_fit, joined

RETRY = "↻"

_STATUSES = {
    Status.PENDING: ("○", "muted"),
    Status.RUNNING: ("●", "running"),
    Status.STOPPING: ("◐", "running"),
    Status.PAUSED: ("‖", "warning"),
    Status.SUCCESS: ("✓", "success"),
    Status.WARNINGS: ("!", "warning"),
    Status.FAILED: ("✗", "error"),
    Status.STOPPED: ("■", "error"),
    Status.SKIPPED: ("–", "muted"),
}
_STEP_TYPES = {
    "http": "⇄",
    "map": "↦",
    "file": "▤",
    "sftp": "⇅",
    "s3": "◎",
    "filter": "▽",
    "batch": "≡",
    "command": "$",
    "python": "λ",
    "check": "◇",
    "publish": "↥",
    "span": "▭",
    "run": "▸",
}


def status_look(status: Status) -> str:
    return _STATUSES[status][1]


def status_icon(status: Status, *, retry: bool = False) -> Span:
    icon, look = _STATUSES[status]
    return Span(RETRY * retry + icon, look, tip=f"{status} (a retry)" if retry else status)


def status_words() -> dict[str, Span]:
    return {status: Span(f"{icon} {status}", look) for status, (icon, look) in _STATUSES.items()}


def tallies(total: Line, counts: Mapping[Status, int], width: int) -> Line:
    """A total and its parts: in words, or by their signs where words would be cut."""
    worded: list[Line] = []
    signed: list[Line] = []
    for status, count in counts.items():
        if count:
            icon, look = _STATUSES[status]
            said = f"{count:,} {'with ' * (status is Status.WARNINGS)}{status}"
            worded.append([Span(said, look)])
            signed.append([Span(f"{icon} {count:,}", look, tip=said)])
    brief = joined([total, *signed], "  "), joined(signed, "  ") or total
    return first_to_fit(width, joined([total, *worded]), *brief)


def step_icon(step: Step | None) -> Span:
    icon = _STEP_TYPES.get(step.type, "•") if step else "·"
    return Span(icon, "accent" if step else "muted", tip=step_title(step))


def step_title(step: Step | None) -> str:
    if step is None:
        return "the run itself"
    return step.name if step.type == "run" else f"{step.type} step {step.name}"
