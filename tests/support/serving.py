"""A real `runglass serve`, and ways to see its processes."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager, suppress

from runglass.store import runs
from tests.support import direct
from tests.support.cli import RUNGLASS
from tests.support.waiting import until


class Serving:
    def __init__(self, process):
        self.process, self.said, self.url = process, "", None

    async def says(self, words):
        while words not in self.said:
            line = await asyncio.wait_for(self.process.stderr.readline(), 60)
            assert line, self.said
            self.said += line.decode()


@asynccontextmanager
async def serving(*, listen=False):
    arguments = ["serve", *(["--listen", "0"] if listen else [])]
    process = await asyncio.create_subprocess_exec(*RUNGLASS, *arguments, stderr=-1)
    service = Serving(process)
    try:
        await service.says("Listening on" if listen else "Serving")
        service.url = service.said.split()[-1]
        yield service
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await asyncio.wait_for(process.communicate(), 60)


async def reaches(store, run_id, *statuses):
    async def check():
        found = await store.read(runs.get_many, [run_id])
        return found[0] if found and found[0].status in statuses else None

    return await until(check)


def process_of(home, run_id, role):
    """The id of a run's `producer` (its worker) or `supervisor` (its runner)."""
    [(name,)] = direct.rows(home, f"SELECT {role} FROM runs WHERE id = :id", id=run_id)
    with suppress(OSError, ValueError):
        return int((home.locks / str(name)).read_text())
    return None


def kill(process_id):
    with suppress(ProcessLookupError):
        os.kill(process_id, signal.SIGKILL)
