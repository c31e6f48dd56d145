"""Turning the outbox into notifications. They are stored as the reader's place moves on."""

import os
from dataclasses import dataclass, field
from hashlib import sha256

from runglass.config.home import Home, touch_flag
from runglass.config.notifications import NotifyRule
from runglass.config.settings import Settings
from runglass.model import times
from runglass.model.notifications import GLOBAL_EVENTS, Event
from runglass.model.runs import Run
from runglass.model.schedules import CLOCK_SKEW_MS
from runglass.model.status import Status
from runglass.notify import messages, rules, succession
from runglass.notify.addressing import Choice, addressed
from runglass.notify.wake import in_use_flag
from runglass.store import marks, notifications, outbox, runs, streaks
from runglass.store.database import Store
from runglass.store.sql import Sql

_PAGE = 200
_PREFIX = "notify/"
_RULES = f"{_PREFIX}rule/"

DatedRules = list[succession.Term]
"""The rules of the settings, and the former ones whose time is not all dealt with."""


@dataclass(slots=True)
class _Decision:
    choices: list[Choice] = field(default_factory=list)
    run_id: int | None = None
    silence: str | None = None


def fingerprint(rule: NotifyRule) -> str:
    return sha256(rule.model_dump_json().encode()).hexdigest()[:16]


def adopt_rules(sql: Sql, home: Home, settings: Settings) -> DatedRules:
    """A rule that is new here applies to what has happened since the settings were saved."""
    if not settings.notifications.groups:
        marks.forget_others(sql, _PREFIX, set())
        in_use_flag(home).unlink(missing_ok=True)
        return []
    if not os.path.lexists(in_use_flag(home)):
        touch_flag(in_use_flag(home))
    saved_at = home.settings.stat().st_ctime_ns // 10**6 if home.settings.exists() else times.now()
    if saved_at > times.now() + CLOCK_SKEW_MS:
        saved_at = times.now() - CLOCK_SKEW_MS  # The clock was set back since.
    place = outbox.place_at(sql, saved_at)
    named = {f"{_RULES}{fingerprint(rule)}": rule for rule in settings.notifications.rules}
    marks.forget_others(sql, _RULES, set(named))
    for name in (outbox.NOTIFIED, *named):
        marks.advance(sql, name, None, place)
    current = {
        name: succession.Term(rule, int(marks.get(sql, name) or 0)) for name, rule in named.items()
    }
    return [*current.values(), *succession.remember(sql, current, place)]


async def expand(store: Store, settings: Settings, dated: DatedRules) -> bool:
    """Deal with a page of the outbox. Returns whether there may be more."""
    seen = await store.read(marks.get, outbox.NOTIFIED)
    entries = await store.read(outbox.after, int(seen), _PAGE) if seen else []
    if not entries:
        return False
    decisions = await store.read(_decide_all, store.home, settings, dated, entries)
    drafts = [d for each in decisions for d in await addressed(store.home, settings, each.choices)]

    def record(sql: Sql) -> None:
        if marks.advance(sql, outbox.NOTIFIED, seen, entries[-1].id):
            notifications.add(sql, drafts)
            for decision in decisions:
                if decision.run_id:
                    notifications.note_silence(sql, decision.run_id, decision.silence)

    await store.write(record)
    return len(entries) == _PAGE


def _decide_all(
    sql: Sql, home: Home, settings: Settings, dated: DatedRules, entries: list[outbox.Entry]
) -> list[_Decision]:
    found = {run.id: run for run in runs.get_many(sql, {e.run_id for e in entries if e.run_id})}
    misses = [run for run in found.values() if run.is_missed]
    last_miss = {(run.name, run.environment): run for run in reversed(misses)}
    decisions = []
    for entry in entries:
        run = found.get(entry.run_id or 0)
        if entry.event in GLOBAL_EVENTS:
            decisions.append(_about_runner(home, dated, entry))
        elif run is None or run.is_trial or run.is_imported:
            continue
        elif run in misses and (last := last_miss[run.name, run.environment]) is not run:
            reason = f"slots missed together make one message, which is run {last.id}'s"
            decisions.append(_Decision(run_id=run.id, silence=reason))
        else:
            decisions.append(_about_run(sql, home, settings, dated, entry, run))
    return decisions


def _about_runner(home: Home, dated: DatedRules, entry: outbox.Entry) -> _Decision:
    event = Event(entry.event)
    in_force = succession.in_force(dated, entry.id, lambda rule: rule.listens_for(event))
    message = messages.about_runner(home, event, entry.time, entry.note or "", entry.run_id)
    return _Decision([(message, r.label, r.group) for r in in_force if r.listens_for(event)])


def _about_run(
    sql: Sql,
    home: Home,
    settings: Settings,
    dated: DatedRules,
    entry: outbox.Entry,
    run: Run,
) -> _Decision:
    # A paused run waits for a person, as a failed one does.
    still_paused = entry.event == run.status == Status.PAUSED
    if not still_paused and entry.event not in tuple(Event):
        return _Decision()
    event = Event.FAILED if still_paused else Event(entry.event)
    own = rules.own_rules(run)
    trouble = streaks.trouble_before(sql, run) if own or dated else []

    def asks(rule: NotifyRule) -> bool:
        return bool(rules.judge(settings.notifications, [rule], run, event, trouble).fired)

    in_force = [*own, *succession.in_force(dated, entry.id, asks)]
    verdict = rules.judge(settings.notifications, in_force, run, event, trouble)
    if not verdict.fired and (late := [t.rule for t in dated if t.until is None and asks(t.rule)]):
        verdict.silence = f"the rule {late[0].label} was saved after this run ended"
    remarks = [entry.note or ""]
    if verdict.in_a_row > 1:
        remarks.append(f"That makes {verdict.in_a_row:,} in a row.")
    written = {
        heard: messages.about_run(sql, home, heard, entry.time, run, remarks)
        for heard in {heard for heard, _ in verdict.fired}
    }
    choices = [(written[heard], rule.label, rule.group) for heard, rule in verdict.fired]
    return _Decision(choices, run.id, verdict.silence)
