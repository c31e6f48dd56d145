"""Every earlier store and journal still opens, and a later one is left as it is."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from runglass.actions.commands import curl_for
from runglass.actions.exporting import export
from runglass.capture.importers import journal_format
from runglass.capture.importers.files import import_file
from runglass.config.home import Home
from runglass.formats.needle import Needle
from runglass.model.errors import InputError, StoreError
from runglass.model.filters import Filter
from runglass.store import (
    history,
    liveness,
    notifications,
    payloads,
    search,
    search_index,
    versions,
)
from runglass.store.database import Store
from tests.support import samples
from tests.support.cli import runglass
from tests.support.factories import add_run, messages

pytestmark = pytest.mark.sqlite_only

STORES = range(1, versions.FORMAT_VERSION + 1)
JOURNALS = range(1, journal_format.VERSION + 1)
KEEP = "Keep a sample of a new format with: python -m scripts.keep_sample"


def restore(home, version):
    folder = samples.store_sample(version)
    assert folder.exists(), KEEP
    for key in (home.secret_key, home.public_key):
        shutil.copyfile(folder / key.name, key)
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN;"
            f"{(folder / 'history.sql').read_text(encoding='utf-8')} COMMIT;"
        )


def layout(home):
    """Columns, indexes and triggers, however the migrations arrived at them."""
    with closing(sqlite3.connect(home.database)) as connection:
        return {
            name: connection.execute(f"PRAGMA table_info({name})").fetchall() or sql.split()
            for name, sql in connection.execute("SELECT name, sql FROM sqlite_master").fetchall()
            if sql
        }


async def check_the_sync(store, run):
    assert (run.name, run.status, run.failed_operations) == ("sync", "warnings", 1)
    assert "Reading from the cursor 0" in await messages(store, run.id)
    assert json.loads((await store.read(payloads.get, run.id, 1)).data) == samples.ORDERS[0]
    command = await curl_for(store, run)
    assert "ORD-2" in command.text and "TOKEN" in command.variables
    for format in ("journal", "har", "markdown"):
        written = bytearray()
        await export(store, run, format, written.extend)
        assert b"/invoices" in written and samples.TOKEN.encode() not in written


@pytest.mark.parametrize("version", STORES)
async def test_a_store_of_each_version_is_upgraded_with_all_that_it_holds(home, tmp_path, version):
    restore(home, version)
    async with Store(home) as store, Store(Home(tmp_path / "new")) as new:
        assert layout(home) == layout(new.home), f"Was a migration edited? {KEEP}"
        run = await samples.first_run(store)
        await check_the_sync(store, run)
        exact = (await curl_for(store, run, with_secrets=True)).text
        assert samples.TOKEN in exact and samples.ORDERS[1]["password"] in exact
        found = await store.read(search.search, Needle("ORD-2"), Filter())
        assert {hit.run.id for hit in found.hits} == {1, 4}
        assert await store.write(search_index.check) == []
        assert (await store.read(notifications.get, 1)).status == "success"
        assert await liveness.fail_lost_runs(store) == [3]
        assert (await add_run(store)).id == await store.read(history.count, Filter()) == 5


@pytest.mark.parametrize("version", JOURNALS)
async def test_a_journal_of_each_version_is_imported(store, version):
    assert samples.journal_sample(version).exists(), KEEP
    await import_file(store, str(samples.journal_sample(version)))
    await check_the_sync(store, await samples.first_run(store))


@pytest.fixture
def next_version(home, tmp_path, monkeypatch):
    """A store of today's format, and a function that gives this runglass one more migration."""
    restore(home, versions.FORMAT_VERSION)

    def add(script):
        (path := tmp_path / "9999_next.sql").write_text(script)
        monkeypatch.setattr(versions, "MIGRATIONS", [*versions.MIGRATIONS, path])
        monkeypatch.setattr(versions, "FORMAT_VERSION", versions.FORMAT_VERSION + 1)

    return add


CHANGES = "ALTER TABLE runs ADD COLUMN extra INTEGER DEFAULT 0;\nUPDATE runs SET extra = extra + 1"


@pytest.mark.parametrize("fault", ["SELECT missing FROM runs", "UPDATE runs SET uuid = 'same'"])
async def test_a_migration_that_fails_leaves_the_store_untouched(home, next_version, fault):
    before = home.database.read_bytes()
    next_version(f"{CHANGES};\nDROP TABLE steps;\n{fault};\n")
    with pytest.raises(StoreError, match="Cannot upgrade"):
        async with Store(home):
            pass
    assert home.database.read_bytes() == before


async def test_of_many_that_open_an_old_store_at_once_one_upgrades_it(home, next_version):
    next_version(CHANGES)
    with pytest.raises(StoreError, match="needs an upgrade"):
        async with Store(home, readonly=True):
            pass

    async def extras():
        async with Store(home) as store:
            return await store.read(lambda sql: sql.column("SELECT DISTINCT extra FROM runs"))

    assert await asyncio.gather(*(extras() for _ in range(8))) == [[1]] * 8


def make_newer(home):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.execute(f"PRAGMA user_version = {versions.FORMAT_VERSION + 1}")


def test_a_newer_store_is_refused_untouched_and_stops_no_job(home):
    restore(home, versions.FORMAT_VERSION)
    make_newer(home)
    before = home.database.read_bytes()
    assert "Upgrade runglass" in runglass("ls", expect=1).stderr
    job = runglass("exec", "--", "echo", "done")
    assert (job.stdout, "Upgrade runglass" in job.stderr) == ("done\n", True)
    assert home.database.read_bytes() == before


async def test_a_process_from_before_an_upgrade_writes_no_more(store):
    await add_run(store)
    make_newer(store.home)
    with pytest.raises(StoreError, match="Upgrade runglass"):
        await add_run(store)
    assert await store.read(history.count, Filter()) == 1


async def test_a_newer_journal_is_refused_and_nothing_is_imported(store, tmp_path):
    first, rest = samples.journal_sample(journal_format.VERSION).read_text().split("\n", 1)
    header = json.loads(first) | {"version": journal_format.VERSION + 1, "name": {"new": "shape"}}
    (tmp_path / "newer.jsonl").write_text(f"{json.dumps(header)}\n{rest}")
    with pytest.raises(InputError, match="Upgrade runglass"):
        await import_file(store, str(tmp_path / "newer.jsonl"))
    assert await store.read(history.count, Filter()) == 0
