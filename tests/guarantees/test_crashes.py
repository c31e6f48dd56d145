"""`kill -9` at random moments, under load, and what must be true afterwards."""

import asyncio
import json
import random
import signal
import sys
from collections import Counter
from itertools import count

from runglass.actions.retrying import settle_writes
from runglass.actions.starting import queue_run
from runglass.config.catalog import Catalog
from runglass.config.settings import load_settings
from runglass.model.status import Status
from runglass.notify import expansion
from runglass.store import deliveries, ledger, liveness
from tests.support.cli import runglass
from tests.support.factories import add_run, messages
from tests.support.notifying import Post, clock_passes, configure, hook
from tests.support.processes import PATIENCE, send, waiting_for
from tests.support.receiving import Receiver, all_runs, deliver
from tests.support.soak import scale
from tests.support.waiting import until

ROUNDS = scale(5, 200)
COUNTING = "import time\nfor n in range(3000): print(n, flush=True); time.sleep(0.01)"


def held_by(sql, worker):
    return sql.column("SELECT id FROM runs WHERE producer = :worker", worker=worker)


class Storm:
    def __init__(self, fleet, store, receiver):
        self.fleet, self.store, self.receiver = fleet, store, receiver
        self.chance = random.Random(8)
        self.accepted, self.bereaved, self.calming = [], set(), False
        self.service = self.explorer = None

    async def load(self):
        """Webhooks, sent again until they are acknowledged, and runs queued by hand."""
        definition = Catalog(self.store.home).find("push")
        for order in count(1):
            await until(self._has_room, 4 * PATIENCE)
            if self.calming:
                return
            if order % 3:
                while not self.service.url or await deliver(self.service, order) != 202:
                    await asyncio.sleep(0.05)
            else:
                await queue_run(self.store, definition, input=json.dumps({"order": order}).encode())
            self.accepted.append(order)
            await asyncio.sleep(self.chance.uniform(0.1, 0.5))

    async def _has_room(self):
        return len(await all_runs(self.store, "push status:pending,running")) < 4

    async def settle(self):
        """What an operator does with a write of unknown outcome: ask the receiver."""
        for run in await all_runs(self.store, "push status:failed"):
            for write in (
                await self.store.read(ledger.unknown, run.ledger) if run.next_retry_at else ()
            ):
                done = write.item in self.receiver.writes
                await settle_writes(self.store, run, [write], done=done)

    async def _any_moment(self):
        await asyncio.sleep(self.chance.expovariate(1 / 0.15))

    async def _amid_writes(self):
        before = self.receiver.writes.total()
        await until(lambda: self.receiver.writes.total() > before, PATIENCE)
        await asyncio.sleep(self.chance.expovariate(1 / 0.02))

    async def _kill_workers(self):
        for process_id, argv in self.fleet.background("runglass.runner.worker").items():
            send(process_id, signal.SIGSTOP)
            self.bereaved.update(await self.store.read(held_by, argv[-1]))
            send(process_id, signal.SIGKILL)

    async def runner(self):
        await self.chance.choice([self._amid_writes, self._any_moment])()
        self.service.kill()
        self.service = self.fleet.start("serve", "--listen", "0")

    async def workers(self):
        await self._amid_writes()
        await self._kill_workers()

    async def everything(self):
        await self._amid_writes()
        send(self.service.pid, signal.SIGSTOP)
        await self._kill_workers()
        self.service.kill()
        for process_id, argv in self.fleet.background().items():
            if "runglass.runner.worker" not in argv:
                send(process_id, signal.SIGKILL)
        self.service = self.fleet.start("serve", "--listen", "0")

    async def exec(self):
        job = self.fleet.start("exec", "--name", "victim", "--", sys.executable, "-c", COUNTING)
        await job.says("0\n")
        await self._any_moment()
        job.kill()

    async def explore(self):
        await self.explorer.says("History")
        self.explorer.types("".join(self.chance.choices("jk\r123", k=6)))
        await self._any_moment()
        self.explorer.kill()
        self.explorer = self.fleet.start(terminal=True)

    async def rage(self):
        self.service = await self.fleet.serve()
        self.explorer = self.fleet.start(terminal=True)
        blows = [self.runner, self.workers, self.everything, self.exec, self.explore] * (
            ROUNDS // 5
        )
        self.chance.shuffle(blows)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.load())
            for blow in blows:
                await blow()
            self.calming = True

    async def is_over(self):
        await asyncio.sleep(0.2)
        await self.settle()
        found = await all_runs(self.store, "push")
        return not any(run.active or run.next_retry_at for run in found)


async def test_nothing_is_lost_or_repeated_whatever_is_killed(fleet, store, server, tmp_path):
    receiver = Receiver(store.home, server)
    bystander = fleet.start("exec", "--name", "bystander", "--", *waiting_for(tmp_path / "over"))
    storm = Storm(fleet, store, receiver)
    await storm.rage()
    (tmp_path / "over").touch()
    assert await bystander.ends() == 0
    await until(storm.is_over, 4 * PATIENCE)
    repeated = await receiver.was_told_of_each_end(store)

    receiver.has_each_write_once(storm.accepted)
    pushes = await all_runs(store, "push")
    assert sum(not run.is_retry for run in pushes) == len(storm.accepted)
    assert sum(run.status is Status.SUCCESS for run in pushes) == len(storm.accepted)
    lost = {run.id for run in pushes if run.error == liveness.LOST}
    assert lost & receiver.begun <= storm.bereaved
    assert [run.status for run in await all_runs(store, "bystander")] == [Status.SUCCESS]
    for run in await all_runs(store, "victim"):
        *printed, last = await messages(store, run.id)
        assert (run.status, last) == (Status.FAILED, liveness.LOST)
        assert printed == [str(n) for n in range(len(printed))]
    assert not await all_runs(store, "status:pending,running,stopping")
    assert not fleet.tracebacks()
    await asyncio.to_thread(runglass, "doctor")
    print(
        f"{ROUNDS} rounds, {len(storm.accepted)} orders, {receiver.writes.total()} writes,"
        f" {Counter(run.status.value for run in await all_runs(store))}, {len(lost)} pushes lost,"
        f" {len(storm.bereaved)} lost a worker, {repeated} notifications came again"
    )


async def test_no_number_of_crashes_in_mid_send_loses_a_notification(store, server):
    configure(store.home, hook(server), more="system_attempts = 0")
    await clock_passes()
    await add_run(store, status=Status.FAILED)
    settings = load_settings(store.home)
    await expansion.expand(
        store, settings, await store.write(expansion.adopt_rules, store.home, settings)
    )
    post = Post(store)
    for _ in range(5):
        assert await store.write(deliveries.claim, "notifier-gone", post.now())
        await store.write(post.notifier._release_orphans)
    async with post.notifier:
        (told,) = await post.turn()
    assert (told.status, told.system_attempts, len(server.received)) == ("success", 0, 1)
    shown = runglass("notifications", "show", told.id).stdout
    assert shown.count("perhaps a duplicate") == shown.count("It may have arrived") == 5
