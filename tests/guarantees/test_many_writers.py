"""16 writers and 8 explorers on one store, from a cold start."""

import asyncio
import os
import sys
import threading

import pytest

from runglass.config.home import Home
from runglass.model.payloads import Payload
from runglass.model.status import Status
from runglass.store import upkeep
from runglass.store.database import Store
from runglass.store.sqlite import connection, files
from tests.support.cli import RUNGLASS
from tests.support.factories import add_run, messages
from tests.support.processes import PATIENCE
from tests.support.receiving import all_runs
from tests.support.soak import scale
from tests.support.waiting import until

WRITERS, EXPLORERS, LINES = scale((16, 2, 1000), (16, 8, 20_000))
LONGEST_LOG = 64 * 2**20
PRINTING = """
import base64, os, sys
for n in range(int(sys.argv[1])): print(n, base64.b32encode(os.urandom(100)).decode())
"""


class LogWatch:
    def __init__(self, home):
        self.home, self.longest, self.over = home, 0, threading.Event()

    def __enter__(self):
        threading.Thread(target=self._watch).start()
        return self

    def __exit__(self, *_):
        self.over.set()

    def _watch(self):
        while not self.over.wait(0.005):
            self.longest = max(self.longest, files.log_bytes(self.home.database))


@pytest.fixture
def home(tmp_path):
    """Not even its folder exists."""
    return Home(tmp_path / "home")


async def test_no_line_is_lost_and_nobody_meets_a_lock(fleet, home):
    command = [sys.executable, "-Sc", PRINTING, LINES]
    quiet = ["sh", "-c", 'exec "$@" >/dev/null', "sh", *RUNGLASS]
    with LogWatch(home) as log:
        writers, explorers = [], []
        for n in range(WRITERS):
            writers.append(fleet.spawn(*quiet, "exec", "--name", f"writer-{n}", "--", *command))
            if n < EXPLORERS:
                explorers.append(fleet.start(terminal=True))
        for explorer in explorers:
            await explorer.says("writer-")
            explorer.types("\r1")
        await until(lambda: not any(writer.alive for writer in writers), 10 * PATIENCE)
    assert [(await writer.ends(), writer.said) for writer in writers] == [(0, "")] * WRITERS
    for explorer in explorers:
        explorer.types("\x03")
        assert await explorer.ends() == 0
        assert "locked" not in explorer.said and "Cannot" not in explorer.said
    async with Store(home) as store:
        found = await all_runs(store)
        assert [run.status for run in found] == [Status.SUCCESS] * WRITERS
        for run in found:
            numbers = [int(line.split()[0]) for line in await messages(store, run.id)]
            assert numbers == list(range(LINES))
        assert await store.scan(upkeep.damage) == []
        size = await store.read(upkeep.total_bytes)
    print(f"The store has {size:,} bytes, and its log had at most {log.longest:,}")
    assert log.longest < LONGEST_LOG


@pytest.mark.sqlite_only
async def test_the_log_stays_short_though_reads_always_overlap(home, monkeypatch):
    monkeypatch.setattr(connection, "_LONG_LOG_PATIENCE_SECONDS", PATIENCE)
    data, reading, written, longest = os.urandom(2**20), threading.Event(), threading.Event(), 0

    def outlast_a_write(sql):
        upkeep.run_count(sql)
        reading.set()
        written.wait(1)  # Unless the write waits for it.

    async with Store(home) as store:
        for _ in range(80):
            reading.clear()
            written.clear()
            read = asyncio.create_task(store.scan(outlast_a_write))
            await asyncio.to_thread(reading.wait)
            await add_run(store, fill=lambda recording: recording.payload(Payload(data)))
            written.set()
            await read
            longest = max(longest, files.log_bytes(home.database))
    home.database.unlink()
    assert 0 < longest < LONGEST_LOG
