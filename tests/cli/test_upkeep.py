import asyncio
import shutil

import pytest

from runglass.config.home import Home
from runglass.model.status import Level
from runglass.store import indexer
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run
from tests.support.notifying import configure, hook
from tests.support.pipelines import install
from tests.support.server import Reply


def findings(expect):
    return {f["subject"]: f for f in runglass_json("doctor", expect=expect) if f["state"] != "ok"}


@pytest.mark.sqlite_only
async def test_a_backup_made_while_runs_are_written_is_whole(store, tmp_path):
    await add_run(store)
    target = tmp_path / "copy of history.db"
    copying = asyncio.create_task(asyncio.to_thread(runglass, "backup", target))
    while not copying.done():
        await add_run(store, fill=lambda recording: recording.log(Level.INFO, "hello"))
    assert str(store.home.secret_key) in copying.result().stderr
    assert target.stat().st_mode & 0o777 == 0o600
    assert [path.name for path in tmp_path.glob("*copy*")] == [target.name]
    restored = Home(tmp_path / "restored")
    restored.create()
    shutil.copy(target, restored.database)
    assert "is sound" in runglass("doctor", "--home", restored.path).stdout
    assert "hello" in runglass("logs", "last", "--home", restored.path).stdout


async def test_a_backup_replaces_nothing_by_accident(store, tmp_path):
    (target := tmp_path / "notes").write_text("mine")
    assert "--force" in runglass("backup", target, expect=2).stderr
    for own in (store.home.database, store.home.secret_key, tmp_path):
        runglass("backup", own, "--force", expect=2)
    assert "No such file" in runglass("backup", tmp_path / "no" / "copy", expect=1).stderr
    assert target.read_text() == "mine"
    runglass("backup", target, "--force")
    assert target.read_bytes().startswith(b"SQLite")


def test_doctor_passes_a_healthy_home_and_sends_nothing(home, server, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    configure(home, hook(server))
    found = runglass_json("doctor")
    subjects = "store size runner permissions pipelines channels clipboard"
    assert [finding["subject"] for finding in found] == subjects.split()
    assert server.received == []


@pytest.mark.sqlite_only
def test_doctor_says_how_to_mend_each_thing(home, server, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    configure(home, "nosuch://hunter2token", more="low_disk = '900000GB'")
    install(home, "triggers: {cron: '@daily'}\nsteps: [{id: a, map: 1}]")
    install(home, "steps: nonsense", "broken")
    home.path.chmod(0o755)
    home.secret_key.chmod(0o644)
    found = findings(expect=1)
    assert set(found) == {"size", "runner", "permissions", "pipelines", "channels", "clipboard"}
    assert all(finding["mend"] for finding in found.values()) and "hunter2" not in str(found)
    assert found["permissions"]["mend"] == f"chmod o-rwx {home.secret_key}"


def test_doctor_knows_a_channel_that_failed_last_time(home, server):
    configure(home, hook(server))
    server.routes["/alerts"] = Reply(b"", 503)
    runglass("notifications", "test", "oncall", expect=1)
    assert "503" in findings(expect=0)["channels"]["message"]


@pytest.mark.sqlite_only
def test_doctor_goes_on_past_a_damaged_store_and_bad_settings(home):
    runglass("ls")
    with home.database.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 40_000)
    home.settings.write_text("concurrency = 'x'")
    found = findings(expect=1)
    assert "--repair" in found["store"]["mend"] and "config.toml:1" in found["settings"]["message"]


async def test_doctor_rebuilds_the_search_index(store):
    await add_run(store, fill=lambda recording: recording.log(Level.INFO, "hello"))
    await indexer.catch_up(store)
    await store.write(lambda sql: sql.execute("DELETE FROM search_documents"))
    assert findings(expect=1)["search"]["mend"] == "runglass doctor --reindex"
    runglass("doctor", "--reindex")
