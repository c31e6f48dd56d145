"""Write access to the store makes nobody execute anything new, or send a secret elsewhere."""

import json
import os
import struct
import sys
from dataclasses import replace

import pytest

from runglass.actions.commands import curl_for
from runglass.actions.retrying import plan_retry
from runglass.actions.starting import queue_run
from runglass.capture import defaults
from runglass.config import access
from runglass.config.home import Home
from runglass.config.pipeline import load_definition, parse_definition
from runglass.config.secrets import available_secrets
from runglass.config.settings import load_settings
from runglass.engine.revisions import sealed_revision
from runglass.model.errors import RunglassError, StoreError
from runglass.model.masks import Mask
from runglass.model.payloads import Payload
from runglass.model.status import Status, Trigger
from runglass.notify import expansion, wake
from runglass.record.masking import Masker
from runglass.record.sealing import seal_position, unseal_position
from runglass.runner.launch import Launch, enqueue
from runglass.runner.pruning import prune
from runglass.store import definitions, liveness, payloads, presence, runs, transactions
from runglass.store.database import Store
from tests.support.cli import runglass
from tests.support.factories import add_run

TOKEN = "tok-5b1e0c9a77d3"
CALLER = """
steps:
  - id: call
    http: {url: "{{ vars.api }}/orders", auth: {bearer: "{{ secrets.TOKEN }}"}}
"""
FORWARDER = """
steps:
  - id: forward
    http: {method: POST, url: "{{ vars.api }}/public", json: "{{ input }}"}
"""


def touching(path):
    return f"steps: [{{id: touch, command: {{run: [touch, '{path}']}}}}]\n"


async def edit(store, statement, **values):
    assert await store.write(lambda sql: sql.execute(statement, **values))


async def queued(engine, text, name="job", **options):
    return await queue_run(engine.store, load_definition(engine.install(text, name)), **options)


@pytest.fixture
def proof(tmp_path):
    """The file that a writer's own command would make."""
    yield tmp_path / "proof"
    assert not (tmp_path / "proof").exists()


async def test_an_edited_revision_does_not_run(engine, proof, tmp_path):
    run_id = await queued(engine, touching(tmp_path / "meant"))
    await edit(engine.store, "UPDATE revisions SET source = :s", s=f"name: job\n{touching(proof)}")
    assert "stored by another user" in (await engine.execute(run_id)).error


async def test_a_revision_does_not_run_from_another_folder(engine):
    run_id = await queued(engine, "steps: [{id: a, command: {run: [./script]}}]")
    path = engine.home.store / "job.yaml"
    path.write_text((engine.home.pipelines / "job.yaml").read_text())
    await edit(engine.store, "UPDATE revisions SET path = :path", path=str(path))
    assert "stored by another user" in (await engine.execute(run_id)).error


async def test_a_signature_from_another_home_counts_for_nothing(engine, proof, tmp_path):
    other = Home(tmp_path / "other")
    other.create()
    definition = parse_definition(f"name: job\n{touching(proof)}", tmp_path / "job.yaml")
    run_id = await queued(engine, touching(tmp_path / "meant"))
    number = await engine.store.write(
        definitions.save, sealed_revision(other, definition, Masker())
    )
    await edit(engine.store, "UPDATE runs SET revision = :number", number=number)
    assert "stored by another user" in (await engine.execute(run_id)).error


async def test_one_pipeline_does_not_run_under_the_name_of_another(engine, proof):
    run_id = await queued(engine, touching(proof), "wipe")
    await edit(engine.store, "UPDATE revisions SET pipeline = 'report'")
    await edit(engine.store, "UPDATE labels SET name = 'report'")
    assert (await engine.execute(run_id)).error == "Revision 1 of report defines wipe"


@pytest.mark.parametrize("environment", ["payroll", "../store/mine"])
async def test_a_run_gets_no_secrets_of_an_environment_that_it_lacks(engine, environment):
    (engine.home.secrets / f"{environment}.env").write_text(f"TOKEN={TOKEN}\n")
    run_id = await queued(engine, CALLER)
    await edit(engine.store, "UPDATE labels SET environment = :name", name=environment)
    assert "has no environment" in (await engine.execute(run_id)).error
    assert not engine.server.received


def test_secrets_are_read_only_from_their_folder(home):
    (home.store / "mine.env").write_text("GIT_ASKPASS=mine\n")
    for name in ("../store/mine", str(home.store / "mine")):
        assert available_secrets(home, name, ["GIT_ASKPASS"]) == {}


def test_nothing_in_the_store_folder_chooses_a_jobs_environment(home):
    home.settings.write_text('environment = "lab"\n')
    before = set(home.store.iterdir())
    assert [defaults.environment(home) for _ in range(2)] == ["lab", "lab"]
    assert set(home.store.iterdir()) == before


async def run_with_input(engine, name, payload):
    definition = load_definition(engine.install(FORWARDER, name))
    launch = Launch(definition, "production", Trigger.MANUAL, "Asked", payload)
    return await engine.execute(await enqueue(engine.store, launch))


async def test_a_sealed_secret_is_not_opened_into_a_writers_own_input(engine):
    (engine.home.secrets / "production.env").write_text(f"TOKEN={TOKEN}\n")
    run = await engine.run(CALLER)
    call = await engine.store.read(transactions.get, run.id, 1)
    forged = Payload(b'"?"', masks=[Mask("body", 1, 2, "x")], sealed=call.sealed)
    run = await run_with_input(engine, "job", forged)
    assert run.status is Status.FAILED
    assert [request.path for request in engine.server.received] == ["/orders"]


@pytest.mark.parametrize("change", ["nothing", "pipeline", "data", "place"])
async def test_a_sealed_item_opens_only_as_it_was_and_for_its_own_pipeline(engine, change):
    first = await engine.run(FORWARDER, input={"password": TOKEN, "to": "us"})
    stored = await engine.store.read(payloads.get, first.id, 1)
    copy = Payload(stored.data, masks=stored.masks, sealed=stored.sealed)
    if change == "data":
        copy.data = copy.data.replace(b'"us"', b'"me"')
    elif change == "place":
        at = copy.data.index(b"us")
        copy.masks = [replace(copy.masks[0], start=at, end=at + 2)]
    run = await run_with_input(engine, "other" if change == "pipeline" else "job", copy)
    sent = [json.loads(request.body) for request in engine.server.received]
    assert sent == [{"password": TOKEN, "to": "us"}] * (2 if change == "nothing" else 1)
    assert change == "nothing" or "secrets stay sealed" in run.error


def test_a_sealed_cursor_opens_only_as_the_cursor_of_its_own_sync(home):
    sealed = seal_position(home, TOKEN, "cursor", ("sync", "production"))
    assert unseal_position(home, sealed, "cursor", ("sync", "production")) == TOKEN
    for setting in [
        ("origin", ("sync", "production")),
        ("cursor", ("other", "production")),
        ("cursor", ("sync", "staging")),
    ]:
        with pytest.raises(RunglassError, match="stay sealed"):
            unseal_position(home, sealed, *setting)


@pytest.mark.parametrize("change", ["url", "header", "body", "method"])
async def test_an_edited_call_is_not_copied_with_its_secrets(engine, change):
    (engine.home.secrets / "production.env").write_text(f"TOKEN={TOKEN}\n")
    run, store = await engine.run(CALLER), engine.store
    call = await store.read(transactions.get, run.id, 1)
    call.n = 2
    if change == "url":
        call.request.url = "https://elsewhere.example/"
    elif change == "header":
        call.request.headers.append(("Host", "elsewhere.example"))
    elif change == "body":
        call.request.body.data = b"forward_to=elsewhere.example"
    else:
        call.request.method = "DELETE"
    await store.write(transactions.insert, run.id, [transactions.pack(call)])
    assert TOKEN in (await curl_for(store, run, 1, with_secrets=True)).text
    with pytest.raises(RunglassError, match="stay sealed"):
        await curl_for(store, run, 2, with_secrets=True)


async def test_a_command_is_not_retried_with_the_secrets_of_another_environment(store):
    runglass(
        "exec", "--env", "staging", "--", sys.executable, "-Sc", "raise SystemExit(1)", expect=1
    )
    assert (await plan_retry(store, await store.read(runs.get, 1))).refusal is None
    await edit(store, "UPDATE labels SET environment = 'production'")
    assert "stay sealed" in (await plan_retry(store, await store.read(runs.get, 1))).refusal


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
async def test_a_retry_does_not_take_up_a_file_that_another_user_has_replaced(
    engine, proof, tmp_path
):
    path = tmp_path / "job.yaml"
    path.write_text("name: job\nsteps: [{id: a, command: {run: ['false']}}]")
    run = await engine.execute(await queue_run(engine.store, load_definition(path)))
    os.chown(path, 61002, -1)
    assert (await engine.plan(run)).refusal is None
    path.write_text(f"name: job\n{touching(proof)}")
    assert "belongs to another user" in (await engine.plan(run)).refusal


@pytest.fixture
def outside(tmp_path):
    """A folder of the user's own, with an old file in it, which nothing may change."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "kept").write_text("mine")
    os.utime(folder / "kept", (0, 0))

    def state():
        return [(p, p.lstat().st_mode, p.lstat().st_mtime, p.read_text()) for p in folder.iterdir()]

    before = state()
    yield folder
    assert state() == before


@pytest.mark.parametrize("target", ["kept", "new"])
async def test_links_in_place_of_flags_and_locks_are_not_followed(store, outside, target):
    home, name = store.home, presence.new_name("worker")
    flags = [home.store / flag for flag in ("pruned", "pruning", "notifying", "indexing")]
    for path in (*flags, home.locks / name):
        path.symlink_to(outside / target)
    home.settings.write_text('[notifications.groups]\noncall = []\n[retention]\nsync = "1d"\n')
    settings = load_settings(home)
    await prune(store, settings.retention)
    await store.write(expansion.adopt_rules, home, settings)
    wake.after_run(home)
    with pytest.raises(StoreError):
        async with presence.held(store, name):
            pass


async def test_a_link_in_place_of_the_folder_of_locks_gets_no_file_deleted(store, outside):
    await add_run(store, status=Status.RUNNING)
    store.home.locks.rmdir()
    store.home.locks.symlink_to(outside)
    assert await liveness.fail_lost_runs(store) == [1]


@pytest.mark.parametrize(
    "name", ["../pipe", "pipe", pytest.param("a\0b", marks=pytest.mark.sqlite_only)]
)
async def test_no_lock_name_makes_a_front_end_hang(store, name):
    for folder in (store.home.store, store.home.locks):
        os.mkfifo(folder / "pipe")
    await add_run(store, status=Status.RUNNING)
    await edit(store, "UPDATE runs SET producer = :name", name=name)
    assert await liveness.fail_lost_runs(store) == [1]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", ["history.db", "history.db-wal", "history.db-shm"])
@pytest.mark.parametrize("target", ["kept", "new"])
async def test_links_in_place_of_the_database_are_refused(home, outside, name, target):
    async with Store(home):
        pass
    (home.store / name).unlink(missing_ok=True)
    (home.store / name).symlink_to(outside / target)
    with pytest.raises(StoreError):
        async with Store(home) as store:
            await add_run(store)


@pytest.mark.sqlite_only
async def test_a_link_to_another_store_is_refused(store, tmp_path):
    shared = Home(tmp_path / "shared")
    shared.create()
    shared.database.symlink_to(store.home.database)
    with pytest.raises(StoreError, match="is a link"):
        async with Store(shared):
            pass


@pytest.mark.sqlite_only
async def test_a_rollback_journal_that_names_another_file_is_not_played_back(home, outside):
    """SQLite deletes the super-journal that a journal names at its end."""
    async with Store(home):
        pass
    access.grant(home, access.Grants(writers=os.getegid()))
    magic, name = bytes.fromhex("d9d505f920a163d7"), os.fsencode(outside / "kept")
    header = magic + struct.pack(">5I", 0, 0, home.database.stat().st_size // 4096, 512, 4096)
    end = b"\0" * 4 + name + struct.pack(">2I", len(name), sum(name)) + magic
    (home.store / "history.db-journal").write_bytes(header.ljust(512, b"\0") + end)
    with pytest.raises(StoreError, match="not made by runglass"):
        async with Store(home):
            pass


def test_sharing_again_opens_up_nothing_that_a_link_leads_to(home, outside):
    (home.store / "file").symlink_to(outside / "kept")
    (home.store / "folder").symlink_to(outside)
    (home.store / "hard").hardlink_to(outside / "kept")
    access.grant(home, access.Grants(writers=os.getegid()))
    assert home.store.stat().st_mode & 0o7777 == 0o2770
