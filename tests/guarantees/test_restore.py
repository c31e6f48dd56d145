"""Going back to a backup repeats no work, and never leaves two histories."""

import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from runglass.actions.starting import queue_run
from runglass.config.home import Home
from runglass.config.pipeline import load_definition
from runglass.model.errors import StoreError
from runglass.model.status import Status
from runglass.store import definitions, deliveries, marks, presence, queue, retry_times, runs
from runglass.store.database import Store
from runglass.store.sqlite.files import PAGE_BYTES, log_of
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, messages
from tests.support.notifying import Post, configure, hook
from tests.support.pipelines import install
from tests.support.server import Reply
from tests.support.serving import serving
from tests.support.waiting import until

PUSH = """
retry: {every: 1s, attempts: 2}
steps:
  - {id: push, http: {method: POST, url: "{{ vars.api }}/orders", json: {}}}
"""
TWO_WRITES = PUSH + '  - {id: more, http: {method: POST, url: "{{ vars.api }}/more", json: {}}}\n'
WHY = "restored from a backup"


def names(*options):
    return [run["name"] for run in runglass_json("ls", *options)]


async def backed_up(home, tmp_path):
    async with Store(home) as store:
        await add_run(store, "before")
        runglass("backup", backup := tmp_path / "copy.db")
        await add_run(store, "after")
    return backup


async def test_a_backup_put_back_by_hand_starts_nothing(engine, server, tmp_path, monkeypatch):
    store, home = engine.store, engine.home
    server.routes["/orders"] = Reply({}, 422)
    failed = await engine.run(PUSH)
    assert failed.next_retry_at
    definition = load_definition(home.pipelines / "job.yaml")
    running, queued = [await queue_run(store, definition) for _ in range(2)]
    assert await store.write(queue.claim, "runner", ["worker"], 1, [running]) == [running]
    await store.write(definitions.set_paused, "shelved", True)
    (other := Home(tmp_path / "other")).store.mkdir(0o700, parents=True)
    runglass("backup", other.database)
    assert await store.read(definitions.paused) == {"shelved"}
    assert (await store.read(runs.get, queued)).status is Status.PENDING

    monkeypatch.delenv("RUNGLASS_STORE", raising=False)
    monkeypatch.setenv("RUNGLASS_HOME", str(other.path))
    other.create()
    install(other, PUSH, api=server.url)
    install(other, f"triggers: [{{deploy: true}}]{PUSH}", "newer", server.url)
    async with Store(other) as copy:
        assert not await copy.read(deliveries.outstanding)
        assert not await copy.read(retry_times.due_retries, 2**62)
        assert "a restore from a backup" in (await messages(copy, failed.id))[-1]
        for run_id in (running, queued):
            assert (await copy.read(runs.get, run_id)).status is Status.STOPPED
        async with serving() as service:
            assert WHY in service.said
            assert "these are paused: job, newer." in service.said
            await until(lambda: copy.read(marks.get, "deploy/newer/production"))
    assert len(server.received) == 1
    assert WHY in runglass("doctor").stdout
    for name in ("job", "newer"):
        runglass("pipelines", "unpause", name)
    runglass("pipelines", "pause", "job")
    assert WHY not in runglass("doctor").stdout


@pytest.mark.sqlite_only
async def test_a_message_that_was_due_is_not_sent_again(store, server, tmp_path):
    configure(store.home, hook(server))
    server.routes["/alerts"] = Reply({}, 500)
    async with (post := Post(store)).notifier:
        await post.turn()
        await add_run(store, status=Status.FAILED)
        assert [item.status for item in await post.turn()] == ["pending"]
    (other := Home(tmp_path / "other")).create()
    runglass("backup", other.database)
    [item] = runglass_json("notifications", "ls", "--home", other.path)
    assert item["status"] == "revoked"


@pytest.mark.sqlite_only
async def test_restore_keeps_the_old_store_with_the_log_that_a_crash_left(home, tmp_path):
    backup = await backed_up(home, tmp_path)
    async with Store(home) as store:
        await add_run(store, "last")
        for path in (home.database, log_of(home.database)):
            subprocess.run(["cp", path, tmp_path], check=True)  # Closing it here drops its locks.
    for path in (home.database, log_of(home.database)):
        shutil.copy(tmp_path / path.name, path)
    install(home, PUSH, api="http://127.0.0.1:9")
    given = backup.read_bytes()
    said = runglass("restore", backup).stderr
    [aside] = home.store.glob("replaced-*")
    assert all(words in said for words in ("1 run", str(aside), "paused: job", "unpause"))
    assert (names(), backup.read_bytes()) == (["before"], given)
    assert "is sound" in runglass("doctor").stdout
    runglass("restore", aside / "history.db")
    assert names() == ["last", "after", "before"]


@pytest.mark.sqlite_only
async def test_restore_makes_a_new_home_and_asks_for_the_keys(home, tmp_path):
    backup, new = await backed_up(home, tmp_path), Home(tmp_path / "new")
    assert "secret.key" in runglass("restore", backup, "--home", new.path).stderr
    assert names("--home", new.path) == ["before"]
    assert new.database.stat().st_mode & 0o777 == 0o600


@pytest.mark.sqlite_only
async def test_restore_refuses_a_bad_file_and_a_store_in_use(home, tmp_path):
    backup = await backed_up(home, tmp_path)
    whole = backup.read_bytes()
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "holed").write_bytes(whole[:-PAGE_BYTES] + bytes(PAGE_BYTES))
    for name, version in (("foreign", 0), ("numbered", 1), ("newer", 999)):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.executescript(f"CREATE TABLE t (a); PRAGMA user_version = {version}")
    for name in ("empty", "cut", "holed", "foreign", "numbered", "newer", "missing", home.database):
        said = runglass("restore", tmp_path / name, expect=2).stderr
        assert str(tmp_path / name) in said
        assert "restoring" not in said
    async with serving():
        assert "is in use" in runglass("restore", backup, expect=1).stderr
    async with Store(home):
        assert "is in use" in runglass("restore", backup, expect=1).stderr
    assert names() == ["after", "before"]
    assert not list(home.store.glob("re*"))


@pytest.mark.sqlite_only
async def test_a_file_that_was_moved_or_replaced_takes_no_write(home, tmp_path):
    backup = await backed_up(home, tmp_path)
    async with Store(home) as store:
        await store.write(marks.put, "a", 1)
        for change in (home.database.unlink, lambda: shutil.copy(backup, home.database)):
            change()
            with pytest.raises(StoreError, match="moved or replaced"):
                await store.write(marks.put, "a", 2)
        shutil.rmtree(home.path)
        await store.write(marks.put, "a", 3)


@pytest.mark.sqlite_only
async def test_serve_and_its_run_end_when_the_file_is_replaced(home, server, fleet, tmp_path):
    backup, replaced = await backed_up(home, tmp_path), threading.Event()
    server.routes["/orders"] = lambda _: Reply({"waited": replaced.wait(60)})
    server.routes["/more"] = Reply({})
    install(home, TWO_WRITES, api=server.url)
    serve = fleet.start("serve")
    await serve.says("Serving")
    runglass("run", "job", "--detach")
    await until(lambda: server.received)
    for path in home.store.glob("history.db*"):
        path.rename(tmp_path / path.name)
    shutil.copy(backup, home.database)
    replaced.set()
    assert await serve.ends() == 1
    await serve.says("moved or replaced")
    await until(lambda: not presence.living_here(home, "worker"))
    assert len(server.received) == 1
    assert names() == ["before"]
