"""What a notification says. It is made from what the store holds, which is already masked."""

import shlex
from dataclasses import dataclass

from runglass.config.home import Home
from runglass.config.host import this_host
from runglass.formats import words
from runglass.formats.display import plain
from runglass.insight.summary import summarise
from runglass.model.notifications import WILL_RETRY, Event
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.model.summary import Summary
from runglass.model.times import to_datetime
from runglass.store import presence
from runglass.store.sql import Sql

_LINE_CHARACTERS = 600
_TITLES = {
    Event.SUCCESS: "{} succeeded",
    Event.FAILED: "{} failed",
    Event.WARNINGS: "{} finished with warnings",
    Event.SKIPPED: "{} was skipped",
    Event.FAILED_WILL_RETRY: "{} failed, and will be retried",
    Event.WARNINGS_WILL_RETRY: "{} finished with warnings, and will be retried",
    Event.RECOVERED: "{} has recovered",
    Event.MISSED: "{} missed a run",
    Event.RUNNER_STARTED: "The runner on {} started",
    Event.WORKER_LOST: "The runner on {} lost a worker",
    Event.DISK_NEARLY_FULL: "The disk on {} is nearly full",
    Event.TEST: "A test from runglass on {}",
}


@dataclass(slots=True, frozen=True)
class Message:
    event: Event
    time: int
    title: str
    body: str
    pipeline: str | None = None
    run: int | None = None


def about_run(
    sql: Sql, home: Home, event: Event, time: int, run: Run, remarks: list[str]
) -> Message:
    try:
        summary = summarise(sql, run)
    except Exception:
        # One run that can't be summarised must not hold up its own alert, and all later ones.
        summary = Summary(f"{run.status.capitalize()}.", run.error)
    title = "{} is paused" if run.status is Status.PAUSED else _TITLES[event]
    lines = [
        f"Run {run.id}: {summary.headline}",
        f"Why: {summary.cause}" if summary.cause else "",
        *remarks,
        _retry(sql, event, run),
        *(f"Try: {advice}" for advice in summary.advice[:1]),
        f"Triggered at {utc(run.queued_at)} ({run.trigger}).",
    ]
    subject = f"{run.name} ({run.environment})"
    body = _body(home, lines, f"open {run.id}")
    return Message(
        event, run.finished_at or time, _line(title.format(subject)), body, run.name, run.id
    )


def about_absence(home: Home, time: int, name: str, lines: list[str]) -> Message:
    title = _line(_TITLES[Event.MISSED].format(name))
    return Message(Event.MISSED, time, title, _body(home, lines, "open"), name)


def about_runner(
    home: Home, event: Event, time: int, note: str, run_id: int | None = None
) -> Message:
    title = _line(_TITLES[event].format(this_host()))
    body = _body(home, [note, f"At {utc(time)}."], f"open {run_id}" if run_id else "open")
    return Message(event, time, title, body, run=run_id)


def utc(moment: int) -> str:
    return f"{to_datetime(moment):%Y-%m-%d %H:%M:%S} UTC"


def _retry(sql: Sql, event: Event, run: Run) -> str:
    if run.unknown_writes:
        writes = words.count(run.unknown_writes, "write")
        held = ", and the scheduled retry is held" if run.next_retry_at else ""
        return f"{writes} may or may not have been applied{held}: see runglass writes {run.id}"
    if event not in WILL_RETRY or not run.next_retry_at:
        return ""
    idle = "" if presence.living(sql, "serve") else ", if runglass serve is running by then"
    return (
        f"Retry {run.retry_number + 1} of {run.retry_limit} is at {utc(run.next_retry_at)}{idle}."
    )


def _body(home: Home, lines: list[str], command: str) -> str:
    # Whoever reads it is often not the user whose default home this is.
    opening = f"runglass {command} --home {shlex.quote(str(home.path))}"
    return "\n".join([*(_line(line) for line in lines if line), "", opening])


def _line(text: str) -> str:
    return words.shorten(plain(text), _LINE_CHARACTERS)
