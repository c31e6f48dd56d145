"""A notification's status, its facts and its delivery log, as lines."""

import re
from typing import TYPE_CHECKING, TypeAlias

from runglass.formats import words
from runglass.model.notifications import Attempt, Delivery, Notification
from runglass.tui.drawing.spans import Line, Span, joined, link

if TYPE_CHECKING:
    from runglass.config.notifications import Notifications

Limits: TypeAlias = "Notifications | None"
"""None until the settings have been read."""

LOOKS = {
    Delivery.PENDING: ("○", "muted"),
    Delivery.RUNNING: ("●", "running"),
    Delivery.SUCCESS: ("✓", "success"),
    Delivery.FAILED: ("✗", "error"),
    Delivery.SKIPPED: ("–", "muted"),
    Delivery.REVOKED: ("■", "muted"),
}
STATUS_WIDTH = 2 + max(len(delivery.word) for delivery in Delivery)

_PREAMBLE = re.compile(r"^Failed to send [^:]*: (?=.)")


def status(delivery: Delivery) -> Span:
    icon, look = LOOKS[delivery]
    return Span(f"{icon} {delivery.word}", look)


def route(item: Notification) -> Line:
    run = [link(f"run {item.run}", "screen.open_run")] if item.run else []
    facts = (f"rule {item.rule}", f"group {item.group}", item.channel, item.receiver)
    return joined([run, *([Span(fact, "muted")] for fact in facts)])


def attempts_used(item: Notification, limits: Limits) -> tuple[str, str]:
    if limits is None:
        return f"{item.system_attempts} of …", f"{item.manual_attempts} of …"
    return limits.attempts_used(item)


def re_attempts(item: Notification, limits: Limits) -> Line:
    system, manual = attempts_used(item, limits)
    facts = [f"system re-attempts {system}", f"manual re-attempts {manual}"]
    facts += [f"next at {words.clock(item.due_at)}"] if item.due_at else []
    return joined([Span(fact, "muted")] for fact in facts)


def reason(item: Notification, *, brief: bool = False) -> Line:
    """In brief it lacks apprise's preamble, which would push the cause out of a row."""
    said = _PREAMBLE.sub("", item.reason or "") if brief else item.reason
    look = "error" if item.status in (Delivery.FAILED, Delivery.PENDING) else "muted"
    return [Span(said, look, tip=item.reason)] if said else []


def delivery_log(item: Notification, attempts: list[Attempt], limits: Limits) -> list[Line]:
    lines = [[], route(item), re_attempts(item, limits), [], [Span("Delivery log", "muted bold")]]
    for attempt in attempts:
        ended = Delivery.FAILED if attempt.error else Delivery.SUCCESS
        icon, look = LOOKS[Delivery.RUNNING if attempt.duration_ms is None else ended]
        when = (words.moment(attempt.time), words.duration(attempt.duration_ms))
        cause = [Span(f"{icon} ", look), Span(attempt.cause)]
        lines.append(joined([cause, *([Span(part, "muted")] for part in when if part)]))
        if attempt.error:
            lines.append([Span("  "), Span(attempt.error, "error")])
        if attempt.response:
            lines.append([Span("  Response: ", "muted"), Span(attempt.response)])
    if item.reason and not (attempts and attempts[-1].error == item.reason):
        lines.append([Span(f"{LOOKS[item.status][0]} ", "muted"), Span(item.reason)])
    elif not attempts:
        lines.append([Span("No attempt yet", "muted")])
    lines += [[], [Span("Message", "muted bold")], [Span(item.title, "bold")]]
    return lines + [[Span(line)] for line in item.body.split("\n")]
