"""When each rule of the settings applies, so that editing one loses nothing that is unsent."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from runglass.config.notifications import SettingsRule
from runglass.store import marks, outbox
from runglass.store.sql import Sql

_MARK = "notify/terms"


@dataclass(slots=True, frozen=True)
class Term:
    """A rule, and the places in the outbox between which the settings had it."""

    rule: SettingsRule
    since: int
    until: int | None = None


def remember(sql: Sql, current: dict[str, Term], place: int) -> list[Term]:
    """Returns the former rules that have entries unread. Those not in `current` end at `place`."""
    read = int(marks.get(sql, outbox.NOTIFIED) or 0)
    former = [
        (name, rule, since, end)
        for name, rule, since, until in json.loads(marks.get(sql, _MARK) or "[]")
        if (until is not None or name not in current)
        and (end := place if until is None else until) > read
    ]
    present = [
        (name, term.rule.for_a_run() | {"pipeline": term.rule.pipeline}, term.since, None)
        for name, term in current.items()
    ]
    marks.put(sql, _MARK, json.dumps([*former, *present]))
    return [Term(SettingsRule.model_validate(rule), *places) for _, rule, *places in former]


def in_force(
    terms: list[Term], entry_id: int, asks: Callable[[SettingsRule], bool]
) -> list[SettingsRule]:
    """The rules saved before an entry, and the later ones that ask for it as a former rule did."""
    current = [term for term in terms if term.until is None]
    late = [term.rule for term in current if entry_id <= term.since]
    heirs: list[SettingsRule] = []
    for term in terms:
        if term.until is None or not term.since < entry_id <= term.until:
            continue
        former = term.rule
        # Another group hears of it only in place of the one that would have.
        is_kept = any(now.rule.group == former.group and asks(now.rule) for now in current)
        heirs += [
            rule
            for rule in late
            if (rule.group == former.group or not is_kept)
            and asks(former.model_copy(update={"group": rule.group}))
        ]
    return [term.rule for term in current if entry_id > term.since or term.rule in heirs]
