"""A long-lived process that executes one run at a time.

It reads run ids on stdin and answers each on stdout. If its runner goes away, it finishes the
run that it has, and exits.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from runglass.config.home import Home
from runglass.engine.execution import execute
from runglass.notify import wake
from runglass.record.recorder import Recorder
from runglass.runner.pool import READY, SPENT
from runglass.store.database import LOCK_PATIENCE_SECONDS, Store


async def _work(home: Home, name: str, orders: BinaryIO, answers: BinaryIO) -> None:
    reader = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), orders)
    recorder = Recorder(home, name)
    async with Store(home) as store:
        store.outage_patience = LOCK_PATIENCE_SECONDS
        while order := await reader.readline():
            fit = await execute(store, recorder, int(order))
            wake.after_run(home)
            with suppress(BrokenPipeError):
                answers.write(READY if fit else SPENT)
            if not fit:
                break
        await wake.if_outstanding(store)  # Its runner may have been killed.
    recorder.close()


def main(home: str, name: str) -> None:
    # Steps and their children must not read or write the runner's pipes.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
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
