"""`runglass serve`: the pool, with triggers, retry timers and the listener around it."""

import asyncio
import os
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from runglass.config.catalog import Catalog
from runglass.config.settings import load_settings
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import StoreError
from runglass.model.notifications import Event
from runglass.notify.expectations import Expectations
from runglass.notify.notifier import Notifier
from runglass.runner import moving
from runglass.runner.peers import Peers
from runglass.runner.pool import Pool
from runglass.runner.pruning import Pruner
from runglass.runner.triggers.base import Surroundings
from runglass.runner.triggers.cron import Schedules
from runglass.runner.triggers.deploys import Deploys
from runglass.runner.triggers.files import FileWatches
from runglass.runner.triggers.followers import Followers
from runglass.runner.triggers.retry_timers import RetryTimers
from runglass.store import indexer, outbox, presence, restored, shared_keys
from runglass.store.database import Store

Duty = Callable[[int], Awaitable[None]]
"""Something to do now and then. It is given the time."""


class Service:
    def __init__(self, store: Store, report: Callable[[str], None]) -> None:
        self._store = store
        self._report = store.report_outage = report
        self._name = presence.new_name("runner")
        self._around = Surroundings(store, Catalog(store.home), load_settings(store.home), report)
        self._pool = Pool(store, self._name, self._around.settings.concurrency, report=report)
        self._notifier, self._expectations = Notifier(store), Expectations(store)
        self._stopping = asyncio.Event()

    def _duties(self) -> list[tuple[str, float, Duty]]:
        """Each with its name and the seconds between its turns."""
        around = self._around
        return [
            ("Settings", 1.0, self._reload_settings),
            ("Pipelines", 0.5, self._reload_pipelines),
            ("Other hosts", 0.5, Peers(around).tick),
            ("Schedules", 0.25, Schedules(around, times.now()).tick),
            ("Scheduled retries", 0.5, RetryTimers(around).tick),
            ("After triggers", 0.25, Followers(around).tick),
            ("File triggers", 1.0, FileWatches(around).tick),
            ("Deploy triggers", 1.0, Deploys(around).tick),
            ("Notifications", 0.2, self._notify),
            ("Expected runs", 1.0, self._expect_runs),
            ("Retention", 1.0, Pruner(around).tick),
            ("Search index", 5.0, self._index),
        ]

    async def run(self, listening: socket.socket | None) -> None:
        """Until `stop`, SIGINT, SIGTERM or SIGHUP, and then until the active runs have ended."""
        async with AsyncExitStack() as guarded:
            if not self._store.shared:
                guarded.callback(asyncio.create_task(self._end_if_replaced()).cancel)
            await self._serve(listening)

    async def _end_if_replaced(self) -> None:
        from runglass.store.sqlite.upkeep import require_in_place

        try:
            while True:
                await self._store.alone("read", require_in_place)
                await asyncio.sleep(0.5)
        except StoreError as error:
            self._report(f"serve has ended: {error}")
            # Draining would wait for ever, since the end of no run or message can be stored.
            os._exit(error.exit_code)

    async def _serve(self, listening: socket.socket | None) -> None:
        store, home = self._store, self._store.home
        await moving.before_running(store)
        if store.shared:
            await store.write(shared_keys.check_runner)
        self._pool.offer = self._around.offer()
        await store.write(restored.hold_newer, list(self._around.catalog.definitions))
        if notice := await store.read(restored.notice):
            self._report(". ".join(notice))
        await store.write(outbox.add, Event.RUNNER_STARTED, note=f"It serves {home.path}.")
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            # It often comes twice, so it never counts as a second Ctrl+C.
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._stopping.set)
        async with presence.held(store, self._name), self._notifier, AsyncExitStack() as serving:
            # This lock tells others to leave their runs to us, so it goes before the draining.
            await serving.enter_async_context(presence.held(store, presence.new_name("serve")))
            # From here on nothing waits in a query: each duty tries again, and webhooks get 503.
            store.outage_patience, store.on_refusal = 0, lambda _: None
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._pool.run())
                if listening:
                    tasks.create_task(self._listen(listening))
                duties = [tasks.create_task(self._repeat(*duty)) for duty in self._duties()]
                self._announce_pipelines(f"Serving {home.path}")
                await self._stopping.wait()
                await serving.aclose()
                for duty in duties:
                    duty.cancel()
                self._pool.drain()

    def stop(self) -> None:
        """Take no more runs."""
        self._stopping.set()
        self._pool.hold_workers()

    def _on_signal(self) -> None:
        if self._stopping.is_set():
            os._exit(0)  # Workers finish the runs that they have by themselves.
        self.stop()
        if busy := self._pool.busy:
            self._report(
                f"Waiting for {words.count(busy, 'run')}. Ctrl+C again leaves them running."
            )

    async def _repeat(self, name: str, seconds: float, duty: Duty) -> None:
        while True:
            with self._around.isolated(name):
                await duty(times.now())
            await asyncio.sleep(seconds)

    async def _listen(self, listening: socket.socket) -> None:
        from runglass.runner.listener import Listener

        listener = Listener(self._around)
        host, port = listening.getsockname()[:2]
        self._report(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(listener.serve([listening]))
            await self._stopping.wait()
            listener.should_exit = True

    async def _reload_settings(self, _: int) -> None:
        """A bad edit is reported, and the old settings stay."""
        settings = load_settings(self._store.home)
        if settings.store != self._around.settings.store:
            self._report(f"Until it is restarted, serve goes on using {self._store.address}")
        if settings != self._around.settings:
            self._around.settings = settings
            self._pool.offer = self._around.offer()
            self._report("The settings changed")

    async def _notify(self, _: int) -> None:
        # It would skip the messages of the groups that it lacks.
        if not await self._around.lacking("groups"):
            await self._notifier.tick(self._around.settings)

    async def _index(self, _: int) -> None:
        await indexer.start_if_due(self._store)

    async def _expect_runs(self, now: int) -> None:
        if await self._around.lacking("pipelines") or await self._around.lacking("groups"):
            return  # It would forget what is expected by the rules that it lacks.
        definitions = self._around.catalog.definitions
        rules = [(name, rule) for name in definitions for rule in definitions[name].pipeline.notify]
        await self._expectations.tick(now, self._around.settings, rules)

    async def _reload_pipelines(self, _: int) -> None:
        if self._around.catalog.refresh():
            self._pool.offer = self._around.offer()
            self._announce_pipelines("The pipelines changed")

    def _announce_pipelines(self, lead: str) -> None:
        catalog = self._around.catalog
        self._report(f"{lead}: {words.count(len(catalog.definitions), 'pipeline')}")
        for path, problem in catalog.problems.items():
            kept = any(definition.path == path for definition in catalog.definitions.values())
            self._report(f"{problem}{' (its last good version stays in use)' if kept else ''}")
