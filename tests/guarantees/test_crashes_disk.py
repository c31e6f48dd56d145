"""A disk that is full or read-only, and what reaches it before a promise is made."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from runglass.config.home import Home
from runglass.model.payloads import Payload
from runglass.model.status import Status
from runglass.store import liveness, upkeep
from runglass.store.database import Store
from tests.support.cli import RUNGLASS, runglass, runglass_json
from tests.support.factories import add_run, messages
from tests.support.processes import PATIENCE, send, waiting_for
from tests.support.programs import needs
from tests.support.receiving import WRITES_A_RUN, Receiver, all_runs, deliver, runs_become
from tests.support.waiting import until

FULL = "is full. Free a few megabytes"
API = """
import logging, runglass, subprocess, sys
logging.getLogger().addHandler(logging.NullHandler())
with runglass.run("api"):
    logging.warning("began")
    subprocess.run(sys.argv[1:])
    logging.warning("ended")
"""

pytestmark = pytest.mark.sqlite_only


class Disk:
    def __init__(self, path):
        self.path = path

    def mount(self, options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", self.path]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def fill(self, leaving=0):
        with (self.path / "filler").open("ab", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(1 << 20))
            filler.truncate(filler.tell() - leaving)

    def free(self):
        (self.path / "filler").unlink()


@pytest.fixture
def disk(tmp_path):
    disk = Disk(tmp_path / "disk")
    disk.path.mkdir()
    if sys.platform != "linux" or not disk.mount("size=48m"):
        pytest.skip("this user can't mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk.path], check=True)


@pytest.fixture
def home(disk, monkeypatch):
    home = Home(disk.path / "home")
    home.create()
    monkeypatch.setenv("RUNGLASS_HOME", str(home.path))
    return home


def jobs(fleet, *command):
    """The same job under `exec` and under the Python API."""
    return [
        fleet.start("exec", "--name", "exec", "--", *command),
        fleet.spawn(sys.executable, "-c", API, *command),
    ]


async def leave_a_lost_run(home):
    async with Store(home) as store:
        await add_run(store, "earlier", Status.RUNNING)


async def test_on_a_full_disk_jobs_run_and_the_history_is_readable(fleet, home, disk, tmp_path):
    await leave_a_lost_run(home)
    disk.fill()
    outlasting = jobs(fleet, *waiting_for(tmp_path / "gate"))
    service, short = fleet.start("serve"), jobs(fleet, "echo", "the job ran")
    explorer = await fleet.explorer("earlier")
    for job in short:
        assert await job.ends() == 0
        assert all(words in job.said for words in ("the job ran", "was not recorded", FULL))
    assert await service.ends() == 1 and FULL in service.said
    assert [(run["status"], run["error"]) for run in runglass_json("ls")] == [
        ("failed", liveness.LOST)
    ]
    runglass("backup", tmp_path / "copy")
    assert FULL in runglass("resolve", 1, expect=1).stderr

    for job in outlasting:
        await job.says("began")
    disk.free()
    (tmp_path / "gate").touch()
    assert [(await job.ends(), job.said) for job in outlasting] == [(0, "began\nended\n")] * 2
    await explorer.says("success")
    async with Store(home) as store:
        for run in await runs_become(store, "status:success", Status.SUCCESS, Status.SUCCESS):
            assert await messages(store, run.id) == ["began", "ended"]
    assert not fleet.tracebacks()


async def test_serve_promises_and_sends_nothing_that_it_cannot_record(fleet, store, server, disk):
    receiver, filled = Receiver(store.home, server), threading.Event()

    def fill_at_the_second(_):
        if receiver.writes.total() == 2:
            # An emptied log has no room of its own left to use.
            asyncio.run_coroutine_threadsafe(store.alone("", upkeep.settle), loop).result()
            disk.fill()
            filled.set()
        return {}

    loop, server.routes["/writes"] = asyncio.get_running_loop(), fill_at_the_second
    service = await fleet.serve()
    assert await deliver(service, 1) == 202
    await until(filled.is_set, PATIENCE)
    assert await deliver(service, 2, padding=os.urandom(200_000).hex()) == 503
    await asyncio.to_thread(runglass, "ls")
    assert receiver.writes.total() < WRITES_A_RUN

    disk.free()
    assert await deliver(service, 2) == 202
    await runs_become(store, "status:success", Status.SUCCESS, Status.SUCCESS)
    receiver.has_each_write_once([1, 2])
    await receiver.was_told_of_each_end(store)
    (failed,) = await all_runs(store, "status:failed")
    assert FULL in failed.error and service.alive and not fleet.tracebacks()


async def test_a_little_room_is_enough_to_prune(home, disk):
    async with Store(home) as store:
        for _ in range(30):
            await add_run(store, at=1, fill=lambda r: r.payload(Payload(os.urandom(10**6))))
    home.settings.write_text("[retention]\ndefault = '30d'")
    disk.fill(leaving=5 * 10**6)
    assert "Deleted 30 runs" in runglass("prune").stdout
    assert home.database.stat().st_size < 10**6


async def test_a_repair_without_room_changes_nothing(home, disk):
    await leave_a_lost_run(home)
    damaged = bytes(100) + home.database.read_bytes()[100:]
    home.database.write_bytes(damaged)
    disk.fill(leaving=50_000)
    assert "is full" in runglass("doctor", "--repair", expect=1).stderr
    assert home.database.read_bytes() == damaged
    disk.free()
    assert "Saved 1 run" in runglass("doctor", "--repair").stderr


async def test_on_a_read_only_disk_jobs_run_and_the_history_is_readable(
    fleet, home, disk, tmp_path
):
    await leave_a_lost_run(home)
    assert disk.mount("remount,ro")
    outlasting = jobs(fleet, *waiting_for(tmp_path / "gate"))
    service, short = fleet.start("serve"), jobs(fleet, "echo", "the job ran")
    await fleet.explorer("earlier")
    for job in short:
        assert await job.ends() == 0
        assert all(words in job.said for words in ("the job ran", "not recorded", "reading only"))
    assert await service.ends() == 1 and "reading only" in service.said
    assert [run["status"] for run in runglass_json("ls")] == ["failed"]
    runglass("backup", tmp_path / "copy")
    refused = runglass("ls", "--home", disk.path / "new", expect=1)
    assert "Read-only file system" in refused.stderr

    for job in outlasting:
        await job.says("began")
    assert disk.mount("remount,rw")
    (tmp_path / "gate").touch()
    assert [(await job.ends(), job.said) for job in outlasting] == [(0, "began\nended\n")] * 2
    assert len(runglass_json("ls", "status:success")) == 2 and not fleet.tracebacks()


def whole_calls(trace):
    """In the order in which they returned, except that a send counts from its start."""
    begun = {}
    for line in trace.splitlines():
        thread, call = line.split(maxsplit=1)
        if call.endswith("<unfinished ...>") and not call.startswith("send"):
            begun[thread] = call
        else:
            yield begun.pop(thread, call) if call.startswith("<...") else call


@needs("strace")
async def test_an_acknowledgement_or_write_leaves_only_after_its_record_is_synced(
    fleet, store, server, tmp_path
):
    receiver, trace = Receiver(store.home, server, notified=False), tmp_path / "trace"
    await add_run(store)  # Starting a log syncs it, whatever was asked for.
    calls = "trace=pwrite64,fsync,fdatasync,sendto"
    tracer = ["strace", "-fyqq", "--seccomp-bpf", "-e", calls, "-s", 4200, "-o", trace]
    service = fleet.spawn(*tracer, *RUNGLASS, "serve", "--listen", "0")
    await until(lambda: service.url, PATIENCE)
    try:
        assert await deliver(service, 77) == 202
        (run,) = await runs_become(store, "push", Status.SUCCESS)
    finally:
        children = Path(f"/proc/{service.pid}/task/{service.pid}/children")
        send(int(children.read_text()), signal.SIGTERM)
    await service.ends()

    written, synced, promises = "", "", []
    for call in whole_calls(trace.read_text()):
        if re.match(r"pwrite64\(\d+<[^>]*-wal>", call):
            written += call
        elif re.match(r"f(data)?sync\(\d+<[^>]*-wal>", call):
            synced = written
        elif "HTTP/1.1 202" in call:
            promises.append(run.uuid in synced)
        elif sent := re.search(r'sendto.*key\\": ?\\"(77-\d)', call):
            promises.append(f"{sent[1]}intended" in synced)
    assert promises == [True] * (1 + WRITES_A_RUN)
    receiver.has_each_write_once([77])
