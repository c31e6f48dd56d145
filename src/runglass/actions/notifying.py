"""What a person can do about notifications: find, resend, revoke, and test a group."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from runglass.actions.people import current_user
from runglass.config.settings import Settings, load_settings
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import InputError, RunglassError
from runglass.model.notifications import Delivery, Event, Notification
from runglass.notify import wake
from runglass.store import deliveries, notifications, presence, shared_keys
from runglass.store.database import Store
from runglass.store.sql import Sql

_BATCH = 500


@dataclass(slots=True)
class Handled:
    done: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)

    def refusals(self) -> list[str]:
        """A sentence for each reason."""
        by_reason: dict[str, list[int]] = {}
        for number, reason in self.refused.items():
            by_reason.setdefault(reason, []).append(number)
        return [
            f"Refused notification {ids[0]}: {reason}."
            if len(ids) == 1
            else f"Refused {words.count(len(ids), 'notification')}: {reason}."
            for reason, ids in by_reason.items()
        ]


def why_not_resend(item: Notification, settings: Settings, only_failed: bool) -> str | None:
    from runglass.notify.receivers import named_receivers

    limits = settings.notifications
    if only_failed and item.status is not Delivery.FAILED:
        return "not failed"
    if item.status is Delivery.RUNNING or item.asked_by:
        return "already being sent"
    if item.manual_attempts >= limits.manual_attempts:
        return f"no manual re-attempts left (the limit is {limits.manual_attempts})"
    if item.receiver not in named_receivers(settings, item.group):
        return f"the group {item.group} no longer has {item.receiver}"
    return limits.disabled.blocking(item.event, item.channel)


async def resend(store: Store, ids: Iterable[int], *, only_failed: bool = False) -> Handled:
    """Each uses one manual re-attempt."""
    settings, who = load_settings(store.home), current_user()
    handled = await _handle(
        store,
        ids,
        lambda item: why_not_resend(item, settings, only_failed),
        lambda sql, number: deliveries.resend(sql, number, who, times.now()),
    )
    await wake.if_outstanding(store)
    return handled


async def revoke(store: Store, ids: Iterable[int]) -> Handled:
    who = current_user()
    return await _handle(
        store,
        ids,
        lambda item: None if item.status is Delivery.PENDING else "not pending",
        lambda sql, number: deliveries.revoke(sql, number, who),
    )


async def send_test(store: Store, group: str) -> list[int]:
    from runglass.notify import messages
    from runglass.notify.addressing import addressed

    settings = load_settings(store.home)
    if unknown := settings.notifications.unknown_group(group):
        raise InputError(unknown[0].upper() + unknown[1:])
    note = f"{current_user()} sent this to check that the group {group} can be reached."
    message = messages.about_runner(store.home, Event.TEST, times.now(), note)
    drafts = await addressed(store.home, settings, [(message, "test", group)])
    if not drafts:
        raise InputError(f"The group {group} has no receivers")
    ids = await store.write(notifications.add, drafts)
    await wake.if_outstanding(store)
    return ids


async def outcomes(store: Store, ids: list[int], patience: float) -> list[Notification]:
    """These notifications, once each has had its attempt or patience has run out."""
    is_served = await store.read(presence.living, "serve")
    if not is_served and await store.read(shared_keys.is_guest):
        raise RunglassError("Queued, but not sent: only a runner notifies, and no serve is up")
    if not is_served and wake.lacks_secrets(store.home):
        raise RunglassError(
            "Queued, but not sent: the addresses need secrets that you may not read",
            "The next runglass command or `serve` of the home's owner sends it.",
        )
    with suppress(TimeoutError):
        async with asyncio.timeout(patience), aclosing(store.changes()) as changes:
            async for _ in changes:
                found = await store.read(notifications.get_many, ids)
                if not any(map(_is_untried, found)):
                    return found
    return await store.read(notifications.get_many, ids)


def _is_untried(item: Notification) -> bool:
    return item.status is Delivery.RUNNING or (item.status is Delivery.PENDING and not item.reason)


async def _handle(
    store: Store,
    ids: Iterable[int],
    refusal: Callable[[Notification], str | None],
    change: Callable[[Sql, int], None],
) -> Handled:
    handled, wanted = Handled(), sorted(set(ids))

    def apply(sql: Sql, batch: list[int]) -> None:
        found = {item.id: item for item in notifications.get_many(sql, batch)}
        for number in batch:
            if reason := refusal(found[number]) if number in found else "no longer stored":
                handled.refused[number] = reason
            else:
                change(sql, number)
                handled.done.append(number)

    for start in range(0, len(wanted), _BATCH):
        await store.write(apply, wanted[start : start + _BATCH])
    return handled
