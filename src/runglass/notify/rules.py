"""Which rules an entry of the outbox sets off, or why it sets off none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from pydantic import ValidationError

from runglass.config.notifications import Notifications, NotifyRule
from runglass.model.notifications import WILL_RETRY, Event
from runglass.model.runs import Run
from runglass.model.status import Status

_FAILURES = (Event.FAILED, Event.FAILED_WILL_RETRY)
_WARNINGS = (Event.WARNINGS, Event.WARNINGS_WILL_RETRY)


@dataclass(slots=True)
class Verdict:
    fired: list[tuple[Event, NotifyRule]] = field(default_factory=list)
    silence: str | None = None
    in_a_row: int = 0


def own_rules(run: Run) -> list[NotifyRule]:
    """Those that its pipeline had when it was queued."""
    try:
        return [NotifyRule.model_validate(rule) for rule in run.details.get("notify", ())]
    except (ValidationError, TypeError):
        return []


def judge(
    settings: Notifications,
    rules: Sequence[NotifyRule],
    run: Run,
    event: Event,
    trouble: Sequence[Status],
) -> Verdict:
    """`trouble` is how the runs since the last success ended, newest first."""
    verdict = Verdict(in_a_row=_in_a_row(event, trouble))
    reasons = []
    for rule in rules:
        if not rule.covers(run.name, run.environment):
            continue
        heard = next((e for e in _readings(rule, run, event, trouble) if rule.listens_for(e)), None)
        if heard is None:
            continue
        if 0 < verdict.in_a_row < rule.in_a_row:
            reasons.append(
                f"the rule {rule.label} waits for {rule.in_a_row} in a row,"
                f" and this made {verdict.in_a_row}"
            )
        elif not settings.groups.get(rule.group):
            reasons.append(f"the settings have no receivers for the group {rule.group}")
        else:
            verdict.fired.append((heard, rule))
    if not verdict.fired:
        usual = f"no rule asks for {event} of {run.name} in {run.environment}"
        if event in WILL_RETRY:
            usual = f"a retry remained, and {usual}"
        verdict.silence = "; ".join(reasons) or usual
    return verdict


def _readings(rule: NotifyRule, run: Run, event: Event, trouble: Sequence[Status]) -> list[Event]:
    """The events that this ending is, the most telling first."""
    if event is Event.SKIPPED and run.is_missed:
        return [Event.MISSED, event]
    minds_warnings = any(map(rule.listens_for, _WARNINGS))
    minded = len(trouble) if minds_warnings else trouble.count(Status.FAILED)
    if event is Event.SUCCESS and minded >= rule.in_a_row:
        return [Event.RECOVERED, event]
    return [event]


def _in_a_row(event: Event, trouble: Sequence[Status]) -> int:
    if event in _FAILURES:
        return 1 + len(list(takewhile(lambda status: status is Status.FAILED, trouble)))
    return 1 + len(trouble) if event in _WARNINGS else 0
