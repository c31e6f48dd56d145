"""A long-lived process that executes one run at a time.

It reads orders on stdin and answers each on stdout. An order is a run's id, and may add the
runner's name and concurrency: then, for a moment, a short run's last transaction claims the next.
If its runner goes away, it finishes the run that it has, and exits.
"""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from runglass.config.home import Home
from runglass.engine.execution import Claim, execute
from runglass.model.errors import StoreError, StoreRefusedError
from runglass.notify import wake
from runglass.record.recorder import Recorder
from runglass.runner.pool import ENOUGH, READY, REFUSED, SPENT
from runglass.store import presence, queue
from runglass.store.database import Store
from runglass.store.sql import Sql

_CLAIMING_SECONDS = 0.25


class _Orders(asyncio.StreamReaderProtocol):
    enough = False
    """The runner is draining, or gone."""

    def data_received(self, data: bytes) -> None:
        self.enough |= ENOUGH in data
        super().data_received(data)

    def eof_received(self) -> bool | None:
        self.enough = True
        return super().eof_received()


class _Answers:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self.awaited = True
        """The runner reads only while an order is open. A worker is started for its first."""

    def tell_refusal(self, error: StoreRefusedError) -> None:
        """The runner has connections, and can say in the run's log why it waits."""
        if self.awaited:
            self._send(REFUSED + f"{error}\n".encode(errors="replace"))

    def conclude(self, fit: bool) -> None:
        self.awaited = False
        self._send(READY if fit else SPENT)

    def _send(self, line: bytes) -> None:
        with suppress(BrokenPipeError):
            self._pipe.write(line)


def _claimer(orders: _Orders, worker: str, runner: str, concurrency: str) -> Claim:
    until = time.monotonic() + _CLAIMING_SECONDS

    def claim(sql: Sql) -> int | None:
        if orders.enough or time.monotonic() > until:
            return None
        return next(iter(queue.claim(sql, runner, [worker], int(concurrency))), None)

    return claim


async def _work(home: Home, name: str, orders: BinaryIO, answers: _Answers) -> None:
    reader = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    _, pipe = await loop.connect_read_pipe(lambda: _Orders(reader), orders)
    recorder, store = Recorder(home, name), Store(home)
    store.outage_patience = float("inf")  # Only its time limit ends a run during an outage.
    store.on_refusal = recorder.on_refusal = answers.tell_refusal
    async with store, presence.held(store, name):
        # If its runner has died, someone may be ending the run as lost just now. This waits for
        # them, so that the run is either found ended, or never taken for lost.
        with suppress(StoreError):
            await store.write(lambda _: None)
        while order := await reader.readline():
            if order == ENOUGH:
                continue
            answers.awaited = True
            run_id, *terms = order.decode().split()
            claim_next = _claimer(pipe, name, *terms) if terms else None
            fit = await execute(store, recorder, int(run_id), claim_next=claim_next)
            wake.after_run(home)
            answers.conclude(fit)
            if not fit:
                break
        store.outage_patience = 0
        await wake.if_outstanding(store)  # Its runner may have been killed.
    recorder.close()


def main(home: str, name: str) -> None:
    # Steps and their children must not read or write the runner's pipes.
    orders, answers = os.fdopen(os.dup(0), "rb"), _Answers(os.fdopen(os.dup(1), "wb", buffering=0))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.environ["RUNGLASS_HOME"] = home
    try:
        # Not `asyncio.run`, which would wait for a step's thread that may never end.
        asyncio.new_event_loop().run_until_complete(_work(Home(Path(home)), name, orders, answers))
    finally:
        # Nothing that a run started may outlive its worker, which leads a group of its own.
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
