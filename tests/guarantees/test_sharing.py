"""One home and several Unix users: each can do what they were granted, and no more."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from runglass.config.home import Home
from tests.support import users
from tests.support.pipelines import install
from tests.support.server import Reply
from tests.support.soak import scale
from tests.support.ssh import outer_terminal
from tests.support.users import PYTHON, UnixUser, needs_other_users
from tests.support.waiting import until

pytestmark = [needs_other_users, pytest.mark.sqlite_only]

WRITERS, READERS, KEY_HOLDERS = 62001, 62002, 62003
GROUPS = {
    "owner": [WRITERS],
    "member": [WRITERS],
    "reader": [READERS],
    "key_holder": [KEY_HOLDERS],
    "stranger": [],
}
GRANTS = ("--group", WRITERS, "--readers", READERS, "--key-group", KEY_HOLDERS)
TOKEN = "tok-5b1e0c9a77d3"
SYNC = """
steps:
  - id: call
    http: {url: "{{ vars.api }}/orders", auth: {bearer: "{{ secrets.TOKEN }}"}}
"""


@pytest.fixture(scope="module")
def scratch():
    # pytest's own folders are closed to other users.
    folder = Path(tempfile.mkdtemp(prefix="runglass-users-"))
    folder.chmod(0o755)
    yield folder, users.python_path(folder)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def site(scratch, monkeypatch, server):
    """A home that its owner has shared, with a pipeline and a secret that were added later."""
    folder = Path(tempfile.mkdtemp(dir=scratch[0]))
    folder.chmod(0o755)
    site = SimpleNamespace(home=Home(folder / "home"))
    for uid, (name, groups) in enumerate(GROUPS.items(), 61001):
        setattr(site, name, UnixUser(uid, groups, folder / name, scratch[1]))
    site.home.path.mkdir()
    os.chown(site.home.path, site.owner.uid, site.owner.uid)
    monkeypatch.setenv("RUNGLASS_HOME", str(site.home.path))
    site.owner.runglass("init", *GRANTS)
    secrets = site.home.secrets / "production.env"
    secrets.write_text(f"TOKEN={TOKEN}\n")
    for path in (secrets, install(site.home, SYNC, "sync", server.url)):
        os.chown(path, site.owner.uid, -1)
    server.routes["/orders"] = Reply({"error": "no"}, 422)
    return site


@contextmanager
def running(user, *arguments, **options):
    with user.start(*arguments, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def listed(user, *terms):
    lines = user.runglass("ls", "--json", *terms).stdout.splitlines()
    return [(run["id"], run["status"]) for run in map(json.loads, lines)]


def test_each_user_can_read_and_write_only_what_was_granted(site):
    home = site.home
    site.member.runglass("exec", "--", "true")
    site.owner.runglass("exec", "--", "true")
    everything = {home.path, *home.path.rglob("*")}
    store = {path for path in everything if path.is_relative_to(home.store)}
    secret = {home.secret_key, home.secrets, home.secrets / "production.env"}
    shared = everything - secret - {home.path / "signing.key"}
    for user, readable, writable in [
        (site.owner, everything, everything),
        (site.member, shared, store),
        (site.reader, shared, set()),
        (site.key_holder, shared | secret, set()),
        (site.stranger, set(), set()),
    ]:
        assert (user.may("-r", everything), user.may("-w", everything)) == (readable, writable)
    for command in ("ls", "check", "backup copy.db"):
        assert "Permission denied" in site.stranger.runglass(*command.split(), expect=1).stderr
    assert site.stranger.runglass("exec", "--", "echo", "ran").stdout == "ran\n"
    assert "Only the owner" in site.member.runglass("init", "--private", expect=1).stderr
    assert "problem" not in site.owner.runglass("doctor").stdout

    site.owner.runglass("init", "--group", WRITERS)
    assert site.reader.may("-r", everything) == site.key_holder.may("-r", everything) == set()
    assert site.member.may("-r", everything) == shared
    site.owner.runglass("init", "--private")
    assert site.member.may("-r", everything) == set()


def test_a_restored_store_is_shared_as_before(site):
    site.member.runglass("exec", "--", "true")
    site.owner.runglass("backup", backup := site.owner.folder / "copy.db")
    assert "chmod go-w" in site.owner.runglass("restore", backup, expect=1).stderr
    mode = site.home.store.stat().st_mode
    site.home.store.chmod(mode & ~0o020)
    site.owner.runglass("restore", backup)
    site.home.store.chmod(mode)
    assert "true" in site.reader.runglass("ls").stdout
    files = set(site.home.store.glob("history.db*"))
    assert (site.member.may("-w", files), site.reader.may("-w", files)) == (files, set())


async def test_a_member_has_the_owners_runner_run_what_is_installed_and_nothing_else(site, server):
    member, proof = site.member, site.owner.folder / "proof"
    assert "you may not read" in member.runglass("run", "sync", expect=1).stdout
    own = member.folder / "sync.yaml"
    own.write_text(f"name: mine\nsteps: [{{id: a, command: {{run: [touch, {proof}]}}}}]")
    with running(site.owner, "serve", stderr=subprocess.DEVNULL):
        await until(lambda: list(site.home.locks.glob("serve-*")))
        server.routes["/orders"] = {"orders": []}
        member.runglass("retry", 1)
        assert "stored by another user" in member.runglass("run", own, expect=1).stdout
        site.owner.runglass("run", "sync")
    assert [sent.header("Authorization") for sent in server.received] == [f"Bearer {TOKEN}"] * 2
    assert "no pipeline 'mine'" in site.owner.runglass("retry", 3, "--yes", expect=1).stderr
    member.runglass("exec", "--", "touch", proof, expect=1)
    assert "Only the user who ran" in site.owner.runglass("retry", 5, "--yes", expect=1).stderr
    assert not proof.exists()
    # Who starts a pipeline makes no new revision of it.
    assert json.loads(member.runglass("show", 4, "--json").stdout)["revision"] == 1


def test_a_reader_browses_with_no_writer_up_and_can_neither_act_nor_unseal(site):
    reader = site.reader
    assert listed(reader) == []
    site.owner.runglass("run", "sync", expect=1)
    assert listed(reader) == [(1, "failed")]
    for command in ("search orders", "definition 1 --diff"):
        reader.runglass(*command.split())
    assert "${TOKEN:?}" in reader.runglass("curl", 1).stdout
    for command in ("retry 1 --yes", "run sync"):
        assert "reading only" in reader.runglass(*command.split(), expect=1).stderr
    for user in (reader, site.member):
        assert "Cannot read the key" in user.runglass("curl", 1, "--with-secrets", expect=1).stderr
    assert TOKEN in site.key_holder.runglass("curl", 1, "--with-secrets").stdout
    assert not list(reader.folder.iterdir())


async def test_a_member_without_the_secrets_leaves_a_notification_to_the_owner(site, server):
    address = server.url.replace("http", "json") + "/{{ secrets.TOKEN }}"
    site.home.settings.write_text(f'[notifications.groups]\noncall = ["{address}"]\n')
    server.routes[f"/{TOKEN}"] = {}
    test = site.member.runglass("notifications", "test", "oncall", expect=1)
    assert "Queued, but not sent" in test.stderr
    site.owner.runglass("ls")
    await until(lambda: server.to(f"/{TOKEN}"))


async def test_a_reader_sees_a_run_whose_process_was_killed_as_failed(site):
    job = ("exec", "--", "sleep", 600)
    with (
        running(site.member, *job, start_new_session=True) as process,
        outer_terminal([PYTHON, "-m", "runglass"], **site.reader.options()) as explorer,
    ):
        await explorer.shows("read-only", "running", "1 sleep")
        os.killpg(process.pid, signal.SIGKILL)
        await explorer.shows("failed", "ended unexpectedly")
    assert listed(site.reader) == listed(site.reader, "status:failed") == [(1, "failed")]
    assert "ended unexpectedly" in site.reader.runglass("show", "last-failed").stdout


FOLLOWER = """
import asyncio, sys
from runglass.config.home import Home
from runglass.store.database import Store

async def follow():
    async with Store(Home.locate()) as store:
        seen = -1
        async for _ in store.changes():
            count = await store.read(lambda sql: sql.value("SELECT count(*) FROM marks"))
            assert count >= seen
            if count > seen:
                print(seen := count, flush=True)
asyncio.run(follow())
"""
COMER_AND_GOER = """
import asyncio, sys
from runglass.config.home import Home
from runglass.store import marks
from runglass.store.database import Store

async def write():
    for number in range(int(sys.argv[1])):
        async with Store(Home.locate()) as store:
            await store.write(marks.put, f"mark {number}", "x" * 3000)
asyncio.run(write())
"""


def test_a_reader_keeps_up_while_writers_come_and_go(site):
    options, rounds = site.reader.options() | {"stdout": subprocess.PIPE}, scale(60, 1000)
    with subprocess.Popen([PYTHON, "-c", FOLLOWER], **options) as follower:
        try:
            first = int(follower.stdout.readline())
            site.member.run(PYTHON, "-c", COMER_AND_GOER, rounds)
            assert first + rounds in map(int, follower.stdout)
        finally:
            follower.kill()
