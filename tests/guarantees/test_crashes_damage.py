"""A damaged SQLite file: every front end says so, and `doctor --repair` saves what is readable."""

import asyncio
import random
import shutil
import sqlite3
import sys
from contextlib import closing, suppress

import pytest

from runglass.actions.doctor import examine, file_system
from runglass.actions.exporting import export
from runglass.actions.repairing import repair
from runglass.actions.starting import queue_run
from runglass.config.home import Home
from runglass.config.pipeline import load_definition
from runglass.model.errors import NotFoundError, StoreDamagedError, StoreError
from runglass.model.operations import Operation, Outcome
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status
from runglass.store import definitions, indexer, payloads, runs, transactions
from runglass.store.database import Store
from runglass.store.mending import LOST
from runglass.store.sqlite import recovery, replacing
from runglass.store.sqlite.files import PAGE_BYTES, log_of
from runglass.store.versions import FORMAT_VERSION
from tests.guarantees.test_upgrades import restore
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, call, messages
from tests.support.pipelines import install
from tests.support.receiving import all_runs
from tests.support.soak import scale

RUNS = 120
ADVICE = "runglass doctor --repair"

pytestmark = pytest.mark.sqlite_only


async def contents(store, run):
    calls = [await store.read(transactions.get, run.id, n + 1) for n in range(run.transactions)]
    items = [await store.read(payloads.get, run.id, n + 1) for n in range(run.payloads)]
    return await messages(store, run.id), calls, items


async def everything(home):
    async with Store(home) as store:
        return {run.id: (run, await contents(store, run)) for run in await all_runs(store)}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    home, chance = Home(tmp_path_factory.mktemp("sample")), random.Random(1)

    def fill(recording):
        recording.emit(Step(1, "push", "http", Status.SUCCESS))
        recording.operation(Operation(1, 1, "ORD-1", Outcome.PROCESSED))
        for _ in range(chance.choice([1, 1, 1, 1, 1100])):
            recording.log(Level.INFO, f"line {chance.random()}")
        for size in chance.choices([10, 3000, 600_000], [40, 20, 1], k=2):
            recording.transaction(call("POST", body=b"{}", reply=chance.randbytes(size)))
            recording.payload(Payload(chance.randbytes(size), media_type="image/png"))

    async def make():
        async with Store(home) as store:
            for n in range(RUNS):
                status, end = (Status.FAILED, {"error": "no"}) if n % 3 else (Status.SUCCESS, {})
                await add_run(store, f"job-{n % 5}", status, fill=fill, end=end)
            await indexer.catch_up(store)
        return await everything(home)

    return home, asyncio.run(make())


@pytest.fixture
def before(sample, home):
    """What the home's store holds."""
    shutil.copy(sample[0].database, home.database)
    return sample[1]


def overwrite(home, offset, data):
    with home.database.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def truncate(home, share):
    with home.database.open("r+b") as file:
        file.truncate(int(home.database.stat().st_size * share))


def pages_of(home, table, kind):
    with closing(sqlite3.connect(home.database)) as connection:
        query = "SELECT pageno, ncell FROM dbstat WHERE name = ? AND pagetype = ?"
        return connection.execute(query, (table, kind)).fetchall()


def wipe(home, page):
    overwrite(home, (page - 1) * PAGE_BYTES, bytes(PAGE_BYTES))


async def repaired(home):
    """Checks what must hold after any repair, and returns what the store then holds."""
    await repair(home)
    assert [found async for found in examine(home) if found.state == "problem"] == []
    return await everything(home)


def only_marked_losses(before, after):
    for run_id, (run, (log, calls, items)) in after.items():
        old, (old_log, old_calls, old_items) = before[run_id]
        assert (run.uuid, run.status) == (old.uuid, old.status)
        if (log, calls, items) != before[run_id][1]:
            assert log.pop() == f"Part of this run was {LOST}"
            for new, was in zip(log, old_log, strict=True):
                assert new in (was, f"({LOST})")
            for new, was in zip(items, old_items, strict=True):
                assert new == was or (new.state, new.data) == ("expired", b"")
            for new, was in zip(calls, old_calls, strict=True):
                bodies = [new.request.body, new.response.body] if new.response else []
                assert new == was or new.error or "expired" in [body.state for body in bodies]


async def test_every_front_end_names_the_damage_and_the_way_out(fleet, home, before, tmp_path):
    overwrite(home, 0, b"PK\3\4" * 25)
    damaged, good_backup = home.database.read_bytes(), tmp_path / "backup"
    good_backup.write_text("good")
    api = "import runglass\nwith runglass.run('a'): print('the job ran')"
    refused = [
        fleet.start(terminal=True),
        *(fleet.start(*words) for words in (["ls"], ["serve"], ["doctor"], ["mcp"])),
        fleet.start("backup", good_backup, "--force"),
    ]
    jobs = [
        fleet.start("exec", "--", "echo", "the job ran"),
        fleet.spawn(sys.executable, "-c", api),
    ]
    for process in (*refused, *jobs):
        assert await process.ends() == (0 if process in jobs else 1), process.said
        assert "is damaged" in process.said and ADVICE in process.said
    assert all("the job ran" in job.said for job in jobs) and not fleet.tracebacks()
    assert (home.database.read_bytes(), good_backup.read_text()) == (damaged, "good")

    assert f"Saved {RUNS} runs" in runglass("doctor", "--repair").stderr
    assert [path.read_bytes() for path in home.store.glob("damaged-*/*.db")] == [damaged]
    assert await everything(home) == before
    assert runglass_json("search", before[7][1][0][0])[0]["run"] == 7
    assert "left as it is" in (await repair(home))[0]


@pytest.mark.parametrize("lost", ["first page", "branches", "an index"])
async def test_nothing_is_lost_with_a_page_that_holds_no_rows(home, before, lost):
    pages = {
        "first page": [(1, 0)],
        "branches": pages_of(home, "runs", "internal") + pages_of(home, "log_chunks", "internal"),
        "an index": pages_of(home, "runs_by_time", "leaf"),
    }[lost]
    assert pages
    for page, _ in pages:
        wipe(home, page)
    assert await repaired(home) == before


def all_rows(home):
    with closing(sqlite3.connect(home.database)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {
            (table, *row)
            for (table,) in tables.fetchall()
            if not table.startswith(("search_", "tallies", "sqlite_"))
            for row in connection.execute(f"SELECT * FROM {table}")
            if not str(row[0]).startswith("search:")
        }


@pytest.mark.parametrize("lost_bytes", [100, PAGE_BYTES])
async def test_every_kind_of_row_is_saved_wherever_its_table_starts(home, lost_bytes):
    """A store that was loaded from a dump has its tables on other pages than a new one."""
    restore(home, FORMAT_VERSION)
    before, names = all_rows(home), {run.name for run, _ in (await everything(home)).values()}
    overwrite(home, 0, bytes(lost_bytes))
    done = await asyncio.to_thread(recovery.repair, home)
    assert {run.name for run, _ in (await everything(home)).values()} == names
    if lost_bytes == PAGE_BYTES:
        assert done.mended.paused
        before = {row for row in before if row[0] == "writes"}
    assert before and before <= all_rows(home)


async def test_a_lost_page_of_runs_costs_only_its_own_and_their_ids_stay_used(home, before):
    page, held = pages_of(home, "runs", "leaf")[-1]
    wipe(home, page)
    assert await repaired(home) == {n: before[n] for n in range(1, RUNS - held + 1)}
    async with Store(home) as store:
        assert (await add_run(store)).id == RUNS + 1


async def test_damage_inside_a_body_is_never_shown_as_the_body(home, before):
    page, _ = pages_of(home, "body_parts", "overflow")[3]
    overwrite(home, (page - 1) * PAGE_BYTES + 100, b"?")
    with pytest.raises(StoreDamagedError, match=ADVICE):
        await everything(home)
    after = await repaired(home)
    only_marked_losses(before, after)
    assert len(after) == RUNS and sum(after[n] != before[n] for n in after) == 1


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
async def test_a_truncated_file_is_never_taken_for_a_new_or_whole_one(home, before, share):
    size, kept = home.database.stat().st_size, 0
    for page, held in pages_of(home, "runs", "leaf"):
        kept += held if page * PAGE_BYTES <= size * share else 0
    truncate(home, share)
    with pytest.raises(StoreDamagedError):
        await everything(home)
    after = await repaired(home)
    only_marked_losses(before, after)
    assert len(after) == kept


@pytest.mark.parametrize("seed", range(scale(4, 150)))
async def test_random_damage_gives_a_clear_error_and_can_be_repaired(home, before, seed):
    chance = random.Random(seed)
    tables = ["runs", "labels", "log_chunks", "payload_chunks", "transactions", "body_parts"]
    tables += ["steps", "operations"]
    rows = [page for table in tables for page, _ in pages_of(home, table, "leaf")]
    runs_on = dict(pages_of(home, "runs", "leaf"))
    hit = {*chance.sample(rows, 8), *chance.sample(range(1, 80), 4)}
    for page in hit:
        start, size = chance.choice([(0, PAGE_BYTES), (512 * chance.randrange(8), 512)])
        noise = chance.choice([bytes(size), chance.randbytes(size)])
        overwrite(home, (page - 1) * PAGE_BYTES + start, noise)
    # A read does not check its pages, so a lost row may simply not be found. `doctor` does.
    with suppress(StoreDamagedError, NotFoundError):
        await everything(home)
    after = await repaired(home)
    only_marked_losses(before, after)
    assert len(after) >= RUNS - sum(runs_on.get(page, 0) for page in hit)
    async with Store(home) as store:
        for run, (log, _, _) in after.values():
            for kind in ("journal", "har", "markdown") if LOST in log[-1] else ():
                await export(store, run, kind, (written := []).append)
                assert written


async def test_what_only_the_log_holds_is_saved_too(home, before, tmp_path):
    crashed = Home(tmp_path / "crashed")
    async with Store(home) as store:
        latest = await add_run(store, "latest")
        shutil.copytree(home.path, crashed.path)
    with log_of(crashed.database).open("ab") as log:
        log.write(b"half a frame" * 100)
    wipe(crashed, pages_of(home, "body_parts", "leaf")[0][0])
    overwrite(crashed, 0, bytes(100))
    await asyncio.to_thread(recovery.repair, crashed)
    assert (await everything(crashed))[latest.id][0] == latest


@pytest.mark.parametrize("table", ["runs", "log_chunks"])
async def test_the_explorer_stays_up_and_its_store_is_not_replaced(
    home, before, fleet, monkeypatch, table
):
    monkeypatch.setattr(replacing, "_PATIENCE_SECONDS", 0.1)
    for page, _ in pages_of(home, table, "leaf"):
        wipe(home, page)
    explorer = await fleet.explorer()
    explorer.types("jG\r1")
    await explorer.says("--repair")
    with pytest.raises(StoreError, match="is in use"):
        await repair(home)
    assert explorer.alive and not list(home.store.glob("damaged-*"))


async def test_with_part_of_the_ledger_gone_nothing_runs_until_a_person_says_so(home):
    text = "steps: [{id: a, http: {method: POST, url: 'http://127.0.0.1:9/a'}}]"
    async with Store(home) as store:
        queued = await queue_run(store, load_definition(install(home, text)))
    wipe(home, pages_of(home, "writes", "leaf")[0][0])
    assert "these are paused: job" in (await repair(home))[-1]
    async with Store(home) as store:
        assert await store.read(definitions.paused) == {"job"}
        assert (await store.read(runs.get, queued)).status is Status.STOPPED


async def test_a_log_left_by_a_deleted_store_is_not_laid_over_the_next(home):
    async with Store(home) as store:
        await add_run(store)
        left = log_of(home.database).read_bytes()
    home.database.unlink()
    log_of(home.database).write_bytes(left)
    assert await everything(home) == {}


def test_a_network_file_system_is_recognised(tmp_path):
    mounts = tmp_path / "mounts"
    mounts.write_text(f"/dev/a / ext4 rw 0 0\nhost:/b {tmp_path}/my\\040share nfs4 rw 0 0\n")
    assert file_system(tmp_path / "my share" / "store", mounts) == "nfs4"
    assert file_system(tmp_path / "my", mounts) == "ext4"


def test_a_repair_waits_until_the_group_is_locked_out(home):
    restore(home, FORMAT_VERSION)
    home.store.chmod(0o2770)
    with pytest.raises(StoreError, match="Other users can write in") as refusal:
        recovery.repair(home)
    assert f"chmod go-w {home.store}" in refusal.value.hint
    home.store.chmod(0o2750)
    assert recovery.repair(home).runs
