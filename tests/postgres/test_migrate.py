"""Copying a store to the other kind of database, and back."""

import asyncio
import os
import shutil
from pathlib import Path

import pytest

from runglass.actions.migrating import migrate
from runglass.actions.starting import queue_run
from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.engine.context import Pace
from runglass.model.errors import RunglassError, StoreError
from runglass.model.status import Status
from runglass.record.recorder import Recorder
from runglass.runner.inline import run_inline
from runglass.store import indexer, presence, queue, runs, search_index, upkeep
from runglass.store.database import Store
from runglass.store.postgres import loading
from runglass.store.sqlite import files
from tests.support import direct
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, call
from tests.support.orders import order_run
from tests.support.pipelines import install
from tests.support.processes import PATIENCE
from tests.support.serving import reaches, serving
from tests.support.waiting import until


@pytest.fixture
def url(postgres, monkeypatch):
    """Of an empty database. The store is in SQLite to begin with."""
    monkeypatch.delenv("RUNGLASS_STORE")
    return postgres.url(postgres.new_database())


@pytest.fixture
async def filled(url, home):
    install(home, "steps: [{id: make, map: {a: 1}}]", "waits", "http://127.0.0.1:9")
    secret = call(headers=[("Authorization", "Bearer s3cret-token-1")], reply=bytes(600_000))
    async with Store(home) as store:
        await order_run(store, "ORD-1234567", at=9000, failed=True)
        await add_run(store, "naïve 注文", fill=lambda recording: recording.transaction(secret))
        await indexer.catch_up(store)
        await order_run(store, "ORD-1234567", at=10_000)
        await queue_run(store, Catalog(home).find("waits"))
        pruned = await add_run(store)
        await store.write(lambda sql: sql.execute(f"DELETE FROM runs WHERE id = {pruned.id}"))


def as_users_see_it(*options):
    commands = ("ls --json", "search 1234567 --json", "export 1", "curl 2 1 --with-secrets")
    return [runglass(*command.split(), *options).stdout for command in commands]


async def test_there_and_back(filled, url, home, monkeypatch, tmp_path):
    seen, file = as_users_see_it(), home.database.read_bytes()
    assert "Copied and verified 4 runs" in runglass("migrate", url).stderr
    assert home.database.read_bytes() == file
    assert "has runs already" in runglass("migrate", url, expect=2).stderr

    home.settings.write_text(f'store = "{url}"\n')
    assert as_users_see_it() == seen
    assert "exists" in runglass("migrate", "sqlite", expect=2).stderr
    runglass("migrate", tmp_path / "back")
    assert as_users_see_it("--home", tmp_path / "back") == seen

    for each in (home, Home(tmp_path / "back")):
        async with Store(each) as store:
            assert await store.write(search_index.check) == []
            assert (await add_run(store)).id == 6
    async with Store(home) as store, serving():
        await reaches(store, 4, Status.SUCCESS)
        assert "A runner" in runglass("migrate", tmp_path / "again", expect=1).stderr


async def test_the_log_of_an_earlier_file_is_never_laid_over_the_copy(url, home, tmp_path):
    async with Store(home) as store:
        await add_run(store, "before")
        left = files.log_of(home.database).read_bytes()
    runglass("migrate", url)
    home.settings.write_text(f'store = "{url}"\n')
    async with Store(home) as store:
        await add_run(store, "after")
    home.database.unlink()
    files.log_of(home.database).write_bytes(left)
    assert "history.db-wal exists" in runglass("migrate", "sqlite", expect=2).stderr

    other = Home(tmp_path / "other")
    other.store.mkdir(parents=True)
    files.log_of(other.database).write_bytes(left)
    runglass("backup", other.database)
    assert [run["name"] for run in runglass_json("ls", "--home", other.path)] == ["after", "before"]


def test_the_file_runs_no_pipeline_once_the_copy_has(url, home, monkeypatch):
    install(home, "steps: [{id: make, map: {a: 1}}]", "job", "http://127.0.0.1:9")
    direct.blocking(home, upkeep.run_count)
    runglass("migrate", url)
    runglass("doctor")
    monkeypatch.setenv("RUNGLASS_STORE", url)
    run_id = asyncio.run(finished_run(home))

    monkeypatch.delenv("RUNGLASS_STORE")
    for command in (("run", "job"), ("serve",), ("doctor",)):
        result = runglass(*command, expect=1)
        assert "has moved to PostgreSQL" in result.stderr + result.stdout
    assert runglass_json("ls") == []

    for path in home.store.glob("history.db*"):
        path.unlink()
    monkeypatch.setenv("RUNGLASS_STORE", url)
    runglass("migrate", "sqlite")
    monkeypatch.delenv("RUNGLASS_STORE")
    assert asyncio.run(finished_run(home)) == run_id + 1


@pytest.fixture
async def back(store, tmp_path):
    """A home that the database was copied to. Gives the options of a command that runs there."""
    install(store.home, "steps: [{id: make, map: {a: 1}}]", "job", "http://127.0.0.1:9")
    await finished_run(store.home)
    return copied_back(store.home, tmp_path / "back")


def copied_back(home, path):
    runglass("migrate", path)
    shutil.copytree(home.pipelines, path / "pipelines")
    return {"env": os.environ | {"RUNGLASS_HOME": str(path), "RUNGLASS_STORE": "sqlite"}}


async def test_no_host_runs_a_pipeline_in_the_database_once_the_copy_has(back, store, host):
    other = host("other")
    assert await other.start("exec", "true").ends() == 0
    runglass("ls", **back)
    runglass("doctor")
    note = store.home.path.parent / "back/moved-from"
    assert note.stat().st_mode & 0o777 == 0o600
    runglass("run", "job", **back)
    assert not note.exists()

    for command in (("run", "job"), ("serve",), ("doctor",)):
        refused = other.start(*command)
        await until(lambda each=refused: "Serving" in each.said or not each.alive)
        await refused.says(f"has moved to {note.parent}/store/history.db on ")
        assert await refused.ends() == 1
    assert await other.start("exec", "true").ends() == 0
    assert [run["name"] for run in runglass_json("ls")] == ["true", "true", "job"]

    await store.write(lambda sql: sql.execute("DELETE FROM runglass.marks WHERE name = 'moved-to'"))
    assert await finished_run(store.home) == 4


async def test_a_runner_that_was_cut_off_during_the_move_claims_nothing(store, tmp_path):
    install(store.home, "steps: [{id: make, map: {a: 1}}]", "job", "http://127.0.0.1:9")
    await queue_run(store, Catalog(store.home).find("job"))
    runglass("run", "job", **copied_back(store.home, tmp_path / "back"))
    with pytest.raises(StoreError, match="has moved to"):
        await store.write(queue.claim, "runner", ["worker"], 4, pipelines=["job"])
    assert (await store.read(runs.get, 1)).status is Status.PENDING


async def test_a_copy_never_stops_a_database_that_is_still_in_use(back, store):
    async with presence.held(store, presence.new_name("runner")):
        assert "A runner is using" in runglass("run", "job", expect=1, **back).stderr
    await finished_run(store.home)
    assert "since the copy" in runglass("serve", expect=1, timeout=PATIENCE, **back).stderr
    assert await finished_run(store.home) == 3
    assert len(runglass_json("ls", **back)) == 1


async def test_only_one_of_two_copies_runs_pipelines(back, store, tmp_path):
    second = copied_back(store.home, tmp_path / "second")
    runglass("run", "job", **back)
    assert "has moved to" in runglass("run", "job", expect=1, **second).stderr


async def test_a_copy_waits_to_be_told_that_its_database_is_gone(home, link, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNGLASS_STORE", link.url.replace("owner", "owner:hunter2"))
    install(home, "steps: [{id: make, map: {a: 1}}]", "job", "http://127.0.0.1:9")
    await finished_run(home)
    back = copied_back(home, tmp_path / "back")
    link.cut()
    said = runglass("run", "job", expect=1, **back).stderr
    assert "Cannot reach the store" in said
    assert "hunter2" not in said
    Path(said.split()[-1].removesuffix(".")).unlink()
    runglass("run", "job", **back)


async def finished_run(home):
    async with Store(home) as store:
        with Recorder(home) as recorder:
            run_id = await queue_run(store, Catalog(home).find("job"))
            await run_inline(store, recorder, run_id, Pace())
        await reaches(store, run_id, Status.SUCCESS)
    return run_id


async def test_a_backup_is_a_sqlite_file(store, tmp_path, monkeypatch):
    await add_run(store, "kept")
    restored = Home(tmp_path / "restored")
    restored.create()
    runglass("backup", restored.database)
    monkeypatch.delenv("RUNGLASS_STORE")
    assert [run["name"] for run in runglass_json("ls", "--home", restored.path)] == ["kept"]


def test_a_copy_that_differs_is_not_kept(filled, url, home, monkeypatch):
    insert = loading.insert

    def faulty(sql, table, columns, rows):
        stored = insert(sql, table, columns, rows)
        sql.execute("UPDATE steps SET items_in = items_in + 1")
        return stored

    monkeypatch.setattr(loading, "insert", faulty)
    with pytest.raises(RunglassError, match="The copy of steps differs"):
        migrate(home, url, lambda *_: None)
    monkeypatch.setenv("RUNGLASS_STORE", url)
    assert direct.blocking(home, upkeep.run_count) == 0
