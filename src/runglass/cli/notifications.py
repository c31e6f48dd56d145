"""`notifications`: the delivery history."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from runglass.cli import output
from runglass.cli.base import (
    HOME_OPTION,
    PAGE_ROWS,
    READONLY_OPTION,
    UNLIMITED,
    Command,
    json_object_option,
    json_option,
    limit_option,
    with_store,
)
from runglass.formats import words
from runglass.insight.documents import moment
from runglass.model.errors import InputError
from runglass.model.notifications import FILTER_CHOICES, Delivery, Notification, NotificationFilter

if TYPE_CHECKING:
    from runglass.actions.notifying import Handled
    from runglass.config.notifications import Notifications
    from runglass.store.database import Store

_PATIENCE_SECONDS = 75
_COLOURS = {Delivery.SUCCESS: "green", Delivery.FAILED: "red", Delivery.RUNNING: "blue"}
_TITLES = ("ID", "TIME", "EVENT", "RUN", "RECEIVER", "DELIVERY", "SYSTEM", "MANUAL", "ABOUT")
_SPARE = ("MANUAL", "SYSTEM", "EVENT", "TIME")
_ID = click.IntRange(1, UNLIMITED)
_ids_argument = click.argument("ids", nargs=-1, required=True, type=_ID, metavar="ID...")


@click.group("notifications", params=[HOME_OPTION, READONLY_OPTION])
def notifications_command() -> None:
    """See who was told of what; resend, revoke or test.

    \b
    Example:
      runglass notifications ls status:not-sent
    """


@notifications_command.command("ls", cls=Command)
@click.argument("terms", nargs=-1, metavar="[FILTER]...")
@json_option
@limit_option(50)
@with_store
async def _list(store: "Store", terms: Sequence[str], as_json: bool, limit: int) -> None:
    """List notifications, newest first.

    Keys: receiver, status, event, channel, rule, pipeline, run, since and until, as key:a,b or
    key!=a.

    \b
    Example:
      runglass notifications ls status:not-sent channel:slack
    """
    from runglass.model import filters
    from runglass.store import notifications

    wanted = NotificationFilter(filters.parse_finished(" ".join(terms), choices=FILTER_CHOICES))
    limits, table = _limits(store), output.Table(_TITLES, _SPARE)
    left, before = limit or UNLIMITED, UNLIMITED
    while left and (
        page := await store.read(notifications.page, wanted, min(left, PAGE_ROWS), 0, before)
    ):
        if as_json:
            output.json_lines(_document(item, limits) for item in page)
        else:
            table.print([_row(n, limits) for n in page])
        left, before = left - len(page), page[-1].id
    if before == UNLIMITED and not as_json:
        output.say("No notifications match." if terms else "No notifications yet.")


@notifications_command.command("show", cls=Command)
@click.argument("number", metavar="ID", type=_ID)
@json_object_option
@with_store
async def _show(store: "Store", number: int, as_json: bool) -> None:
    """Show a notification's message and its delivery log.

    \b
    Example:
      runglass notifications show 12
    """
    from dataclasses import asdict

    from runglass.store import notifications

    item, limits = await store.read(notifications.get, number), _limits(store)
    attempts = await store.read(notifications.attempts, number)
    if as_json:
        log = [asdict(attempt) | {"time": moment(attempt.time)} for attempt in attempts]
        output.json_lines([_document(item, limits) | {"body": item.body, "attempts": log}])
        return
    output.table(_TITLES, [_row(item, limits)], _SPARE)
    output.lines([(), [(item.title, "bold")]])
    output.block(item.body)
    for attempt in attempts:
        took = "under way" if attempt.duration_ms is None else words.duration(attempt.duration_ms)
        output.lines(
            [(), [(f"{words.moment(attempt.time)}  {attempt.cause}", "bold"), f"  {took}"]]
        )
        if attempt.error:
            output.line("  ", (attempt.error, "red"))
        if attempt.response:
            output.line(f"  Response: {attempt.response}")


@notifications_command.command("resend", cls=Command, activity="Sending")
@_ids_argument
@click.option("--failed", is_flag=True, help="Only those of them that have failed.")
@with_store
async def _resend(store: "Store", ids: Sequence[int], failed: bool) -> int:
    """Send notifications again. Each uses a manual re-attempt.

    \b
    Example:
      runglass notifications resend 12 13
    """
    from runglass.actions import notifying

    await _must_exist(store, ids)
    handled = await notifying.resend(store, ids, only_failed=failed)
    return max(_refused(handled), await _report(store, handled.done))


@notifications_command.command("revoke", cls=Command)
@_ids_argument
@with_store
async def _revoke(store: "Store", ids: Sequence[int]) -> int:
    """Withdraw notifications that are still pending.

    \b
    Example:
      runglass notifications revoke 12
    """
    from runglass.actions import notifying

    await _must_exist(store, ids)
    handled = await notifying.revoke(store, ids)
    if handled.done:
        output.say(f"Revoked {words.count(len(handled.done), 'notification')}.")
    return _refused(handled)


@notifications_command.command("test", cls=Command, activity="Sending")
@click.argument("group")
@with_store
async def _test(store: "Store", group: str) -> int:
    """Send a test message to each receiver of a group.

    \b
    Example:
      runglass notifications test oncall
    """
    from runglass.actions import notifying

    return await _report(store, await notifying.send_test(store, group))


async def _must_exist(store: "Store", ids: Sequence[int]) -> None:
    from runglass.store import notifications

    for number in ids:
        await store.read(notifications.get, number)


async def _report(store: "Store", ids: list[int]) -> int:
    from runglass.actions import notifying

    found = await notifying.outcomes(store, ids, _PATIENCE_SECONDS)
    for item in found:
        reason = f": {item.reason}" if item.reason else ""
        output.say_line(f"Notification {item.id} to {item.receiver}: {item.status.word}{reason}")
    return int(any(item.status is not Delivery.SUCCESS for item in found))


def _refused(handled: "Handled") -> int:
    for sentence in handled.refusals():
        output.say_line(sentence)
    return int(bool(handled.refused))


def _limits(store: "Store") -> "Notifications":
    from runglass.config.settings import Settings, load_settings

    try:
        return load_settings(store.home).notifications
    except InputError as error:
        output.say_line(f"Nothing is sent until the settings are mended. {error}")
        return Settings().notifications


def _row(item: Notification, limits: "Notifications") -> list[output.Cell]:
    return [
        str(item.id),
        (words.moment(item.time), "dim"),
        item.event,
        str(item.run or ""),
        item.receiver,
        (item.status.word, _COLOURS.get(item.status, "dim")),
        *limits.attempts_used(item),
        f"{item.title}: {item.reason}" if item.reason else item.title,
    ]


def _document(item: Notification, limits: "Notifications") -> dict[str, Any]:
    shown = (
        *("id", "run", "event", "receiver", "channel", "status", "system_attempts"),
        *("manual_attempts", "pipeline", "rule", "group", "title", "reason"),
    )
    return {key: getattr(item, key) for key in shown} | {
        "system_limit": limits.system_limit(item.event),
        "manual_limit": limits.manual_attempts,
        "time": moment(item.time),
        "next_attempt_at": moment(item.due_at),
    }
