"""Takes runs from the queue and hands each to a worker process."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Callable, Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from runglass.config.host import this_host
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import StoreError, StoreUnreachableError
from runglass.model.runs import DEFAULT_TIME_LIMIT_MS
from runglass.model.status import Level, Status
from runglass.notify import wake
from runglass.store import lifecycle, liveness, presence, queue, runners, runs
from runglass.store.database import Store

READY = b"ready\n"
SPENT = b"spent\n"
ENOUGH = b"enough\n"
REFUSED = b"refused "
"""Before its answer, a worker may say why the database turns it away."""

KILL_AFTER_SECONDS = 5.0
"""How long a worker has to end a run by itself, once it is stopped or past its time limit."""

_IDLE_WORKER_SECONDS = 120.0
_TICK_SECONDS = 0.5
_COMPLAINT_SECONDS = 60.0


@dataclass(eq=False)
class _Worker:
    name: str = field(default_factory=lambda: presence.new_name("worker"))
    process: asyncio.subprocess.Process | None = None
    run_id: int = 0
    since: float = 0.0
    """When it took its run, or became idle."""
    stop_seen_at: float | None = None
    overran: str | None = None
    was_refused: bool = False

    def take(self, run_id: int) -> None:
        self.run_id, self.since = run_id, time.monotonic()
        self.stop_seen_at = self.overran = None
        self.was_refused = False

    def kill(self) -> None:
        if self.process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)


class Pool:
    def __init__(
        self,
        store: Store,
        name: str,
        concurrency: int,
        only: Collection[int] | None = None,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        """With `only`, it executes those runs and then returns. Otherwise it takes any."""
        self.offer = runners.Offer(this_host(), concurrency)
        self._store = store
        self._name = name
        self._only = only
        self._report = report
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._wake = asyncio.Event()
        self._draining = False
        self._supervised_at = 0.0
        self._complained_at = -_COMPLAINT_SECONDS

    @property
    def busy(self) -> int:
        return len(self._busy)

    def drain(self) -> None:
        """Take no more runs, and return once the active ones have ended."""
        self._draining = True
        self.offer = runners.Offer(self.offer.host, self.offer.concurrency)
        self.hold_workers()
        self._wake.set()

    def hold_workers(self) -> None:
        """Have the busy ones claim no more runs by themselves."""
        for worker in self._busy:
            if worker.process and worker.process.stdin:
                worker.process.stdin.write(ENOUGH)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                watcher = tasks.create_task(self._watch_store())
                while not await self._turn(tasks):
                    await self._wake.wait()
                    self._wake.clear()
                watcher.cancel()
        finally:
            await asyncio.gather(*map(_retire, self._idle))

    async def _turn(self, tasks: asyncio.TaskGroup) -> bool:
        """Returns whether the pool's work is over."""
        try:
            if time.monotonic() - self._supervised_at >= _TICK_SECONDS:
                self._supervised_at = time.monotonic()
                await self._supervise()
            if not self._draining:
                await self._dispatch(tasks)
            if self._busy or (self._only is None and not self._draining):
                return False
            return self._draining or not await self._store.read(
                queue.still_pending, self._only or ()
            )
        except StoreError as error:
            self._complain(error)
            return self._draining and not self._busy

    def _complain(self, error: StoreError) -> None:
        # It is met again at every turn, and the log may be on the very disk that is full.
        is_due = time.monotonic() - self._complained_at >= _COMPLAINT_SECONDS
        if is_due and not isinstance(error, StoreUnreachableError):  # `serve` says that once.
            self._complained_at = time.monotonic()
            self._report(str(error))

    async def _watch_store(self) -> None:
        while True:
            with suppress(StoreError):
                async with aclosing(self._store.changes(_TICK_SECONDS)) as changes:
                    async for _ in changes:
                        self._wake.set()
            await asyncio.sleep(_TICK_SECONDS)

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        free = self.offer.concurrency - len(self._busy)
        store, limit = self._store, self.offer.concurrency
        if free <= 0 or await store.read(queue.next_pending, limit, self._only) is None:
            return
        # One that died while idle would cost a run an attempt.
        self._idle = [w for w in self._idle if w.process and w.process.returncode is None]
        workers = [*reversed(self._idle), *(_Worker() for _ in range(free - len(self._idle)))]
        names = [worker.name for worker in workers[:free]]
        claimed = await store.write(
            queue.claim, self._name, names, limit, self._only, pipelines=self.offer.pipelines
        )
        for worker, run_id in zip(workers, claimed, strict=False):
            with suppress(ValueError):
                self._idle.remove(worker)
            worker.take(run_id)
            self._busy.add(worker)
            tasks.create_task(self._attend(worker))

    async def _attend(self, worker: _Worker) -> None:
        try:
            answer = await self._ask(worker)
        except OSError as error:
            answer = f"could not start: {error.strerror}".encode()
        if answer == READY:
            worker.since = time.monotonic()
            self._idle.append(worker)
        else:
            ending = await _retire(worker)
            if answer != SPENT:
                await self._release(worker, f"The worker {answer.decode() or ending}")
        self._busy.remove(worker)
        self._wake.set()

    async def _ask(self, worker: _Worker) -> bytes:
        if worker.process is None:
            worker.process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "runglass.runner.worker"),
                *(self._store.home.path, worker.name),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=self._store.address.workers_environment(),
                start_new_session=True,
            )
        assert worker.process.stdin and worker.process.stdout
        may_go_on = self._only is None and not self._draining
        terms = f"{self._name} {self.offer.concurrency}" if may_go_on else ""
        worker.process.stdin.write(f"{worker.run_id} {terms}\n".encode())
        while (answer := await worker.process.stdout.readline()).startswith(REFUSED):
            if not worker.was_refused:
                await self._say_why_it_waits(worker, answer.removeprefix(REFUSED).decode().strip())
        return answer

    async def _say_why_it_waits(self, worker: _Worker, reason: str) -> None:
        message = f"Its worker is waiting. {reason}"
        # If we are turned away too, the worker's next try brings us here again.
        with suppress(StoreError):
            await self._store.write(
                lifecycle.note, worker.run_id, times.now(), Level.WARNING, message
            )
            worker.was_refused = True
            self._report(f"Run {worker.run_id}: {message}")

    async def _release(self, worker: _Worker, reason: str) -> None:
        while True:
            try:
                await self._catch_up([worker])
                self._report(f"Run {worker.run_id}: {worker.overran or reason}")
                await self._store.write(
                    liveness.release,
                    worker.run_id,
                    worker.name,
                    worker.overran or reason,
                    overran=bool(worker.overran),
                )
                await wake.if_outstanding(self._store)
                return
            except StoreError as error:
                self._complain(error)
                await asyncio.sleep(_TICK_SECONDS)

    async def _catch_up(self, workers: list[_Worker]) -> None:
        """Learn of the runs that they have claimed by themselves."""
        before = [worker.run_id for worker in workers]
        held = await self._store.read(queue.held_by, self._name) if workers else {}
        for worker, run_id in zip(workers, before, strict=True):
            if worker.run_id == run_id != held.get(worker.name, run_id):
                worker.take(held[worker.name])

    async def _supervise(self) -> None:
        """Kill the workers that don't end their run when they should, and retire idle ones."""
        await liveness.fail_lost_runs(self._store)
        if (await self._store.read(runners.offers)).get(self._name) != self.offer:
            await self._store.write(runners.announce, self._name, replace(self.offer))
        await self._catch_up(list(self._busy))
        workers = {worker.run_id: worker for worker in self._busy}
        now = time.monotonic()
        for run in await self._store.read(runs.get_many, list(workers)) if workers else ():
            worker, limit = workers[run.id], run.details.get("time_limit", DEFAULT_TIME_LIMIT_MS)
            if worker not in self._busy or worker.run_id != run.id:
                continue
            if run.status is not Status.RUNNING:
                worker.stop_seen_at = worker.stop_seen_at or now
            elif now - worker.since > limit / times.SECOND + KILL_AFTER_SECONDS:
                worker.overran = words.overtime(limit)
            if worker.overran or now - (worker.stop_seen_at or now) > KILL_AFTER_SECONDS:
                worker.kill()
        # Idle workers hold connections, which one that was turned away may be waiting for.
        is_crowded = any(worker.was_refused for worker in self._busy)
        while self._idle and (is_crowded or now - self._idle[0].since > _IDLE_WORKER_SECONDS):
            await _retire(self._idle.pop(0))


async def _retire(worker: _Worker) -> str:
    """End a worker and all that it started. Returns how it ended."""
    process = worker.process
    if process is None or process.stdin is None:
        return "did not start"
    process.stdin.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), 2)
    worker.kill()
    code = await process.wait()
    return f"was killed by {words.signal_name(-code)}" if code < 0 else f"exited with {code}"
