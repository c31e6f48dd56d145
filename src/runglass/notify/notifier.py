"""Follows the outbox and delivers what is due. `serve` and the helper each run one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Self

from runglass.config.notifications import Notifications
from runglass.config.settings import Settings
from runglass.model import times
from runglass.model.errors import InputError, StoreError
from runglass.model.notifications import Delivery, Notification
from runglass.notify import expansion, watches
from runglass.notify.receivers import RECEIVERS_AT_ONCE, address_of, named_receivers
from runglass.store import deliveries, presence
from runglass.store.database import Store
from runglass.store.sql import Sql

_BACKOFF_FACTOR = 4
_WATCH_EVERY_MS = 5 * times.SECOND

_Result = tuple[Delivery, str | None, str | None]
"""The status, the error and the channel's response."""


class Notifier:
    """Use in `async with`. Leaving it waits for the messages that are on their way."""

    def __init__(self, store: Store, clock: times.Clock = times.now) -> None:
        self._store = store
        self._clock = clock
        self._name = presence.new_name("notifier")
        self._adopted: Notifications | None = None
        self._rules: expansion.DatedRules = []
        self._sending: set[asyncio.Task[None]] = set()
        self._threads = ThreadPoolExecutor(RECEIVERS_AT_ONCE, "runglass delivery")
        self._exits = AsyncExitStack()
        self._watched_at = 0
        self._started_at = clock()

    async def __aenter__(self) -> Self:
        await self._exits.enter_async_context(presence.held(self._store, self._name))
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._exits:
            await self.idle()
            self._threads.shutdown()

    async def idle(self) -> None:
        await asyncio.gather(*self._sending)

    async def tick(self, settings: Settings) -> None:
        """Starts what is due, and waits for no channel."""
        store, wanted = self._store, settings.notifications
        if wanted != self._adopted:
            self._rules = await store.write(expansion.adopt_rules, store.home, settings)
            self._adopted, self._watched_at = wanted, 0
        if not 0 <= self._clock() - self._watched_at < _WATCH_EVERY_MS:
            self._watched_at = self._clock()
            await self._watch(wanted)
        while wanted.groups and await expansion.expand(store, settings, self._rules):
            await self._send_due(settings)
        await self._send_due(settings)

    async def _watch(self, wanted: Notifications) -> None:
        store, now = self._store, self._clock()
        if await store.read(deliveries.orphaned):
            await store.write(self._release_orphans)
        if await store.read(deliveries.mistimed, now):
            await store.write(deliveries.retime, now)
        if not wanted.groups:
            return
        if not store.shared:  # The database's disk can't be seen from here.
            await watches.low_disk(store, wanted.low_disk)
        # A runner that has just come up is about to make the retries that fell due without it.
        settled = abs(now - self._started_at) >= watches.RETRY_PATIENCE_MS
        if settled or not await store.read(presence.living, "serve"):
            await watches.overdue_retries(store, now)

    def _release_orphans(self, sql: Sql) -> None:
        now = self._clock()
        for item in deliveries.orphaned(sql):
            deliveries.settle(sql, item, now, Delivery.PENDING, deliveries.INTERRUPTED, due_at=now)

    async def _send_due(self, settings: Settings) -> None:
        if await self._store.read(deliveries.due, self._clock()):
            # Synced, so that even after a power cut the attempts show why one came twice.
            for item in await self._store.commit(deliveries.claim, self._name, self._clock()):
                task = asyncio.create_task(self._deliver(settings, item))
                self._sending.add(task)
                task.add_done_callback(self._sending.discard)

    async def _deliver(self, settings: Settings, item: Notification) -> None:
        loop, wanted = asyncio.get_running_loop(), settings.notifications
        status, error, response = await loop.run_in_executor(
            self._threads, self._attempt, settings, item
        )
        now, due_at = self._clock(), None
        if status is Delivery.FAILED and item.system_attempts < wanted.system_limit(item.event):
            wait = wanted.backoff * _BACKOFF_FACTOR**item.system_attempts
            status, due_at = Delivery.PENDING, now + min(wait, max(wanted.backoff, times.HOUR))

        def settle(sql: Sql) -> None:
            if deliveries.is_sending(sql, self._name, item.id):
                deliveries.settle(sql, item, now, status, error, response, due_at)

        while True:
            with suppress(StoreError):
                return await self._store.write(settle)
            await asyncio.sleep(1)

    def _attempt(self, settings: Settings, item: Notification) -> _Result:
        from runglass.notify import channels

        receiver = named_receivers(settings, item.group).get(item.receiver)
        if receiver is None:
            return Delivery.SKIPPED, f"The group {item.group} no longer has this receiver", None
        try:
            address = address_of(self._store.home, settings, receiver)
            channel = channels.channel_of(address.url)
            item.channel = channel
            if switch := settings.notifications.disabled.blocking(item.event, channel):
                return Delivery.SKIPPED, switch, None
            outcome = channels.send(address, item.event, item.title, item.body)
        except InputError as error:
            return Delivery.FAILED, str(error), None
        except Exception as error:
            # A fault in one of apprise's services. Its text could hold the address.
            return Delivery.FAILED, f"The channel raised {type(error).__name__}", None
        status = Delivery.FAILED if outcome.error else Delivery.SUCCESS
        return status, outcome.error, outcome.response
