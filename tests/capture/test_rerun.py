import asyncio
import os

import pytest

from runglass.capture.command_line import default_name
from runglass.capture.rerun import start_again, stored_command
from runglass.config.home import Home
from runglass.model.errors import RunglassError
from runglass.model.status import Status, Trigger
from runglass.store import runs
from runglass.store.database import Store
from tests.capture.jobs import executed, recorded
from tests.support import direct
from tests.support.cli import runglass
from tests.support.factories import everything_stored
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("/usr/bin/python3 -u jobs/sync.py a", "sync.py"),
        ("python -m shop.sync", "shop.sync"),
        ("sh -ec anything", "sh"),
        ("./backup.sh now", "backup.sh"),
    ],
)
def test_default_names(words, name):
    assert default_name(words.split()) == name


async def test_credentials_on_the_command_line_are_masked(store):
    arguments = [
        *(
            "curl",
            "-u",
            "me:zqzqzq1 'x\"",
            "-sume:zqzq2",
            "--user=me:zqzqzq3",
            "--password",
            "zqzqzq4 é",
        ),
        *("-H", "Authorization: Bearer zqzqzq5", "https://me:zqzqzq6@host/?api_key=zqzqzq7"),
        *(
            "curl -u me:zqzqzq8 a; curl --user 'me:zqzqzq9 zqzqzq0' b; mysql -h db -pzqzqzqa",
            "DB_PASS=zqzqzqb zqzqzqc",
        ),
        *("mkdir -p kept", "-u", "https://kept"),
    ]
    found = await executed(store, "false", *arguments, expect=1)
    assert b"zqzq" not in everything_stored(store.home)
    shown = (await stored_command(store, found.run)).command_line
    assert "zq" not in shown
    assert shown.startswith("false curl -u 'me:‹password›'")
    assert shown.endswith("'mkdir -p kept' -u https://kept")


async def test_a_retry_has_the_same_arguments_folder_and_variables(store, tmp_path, monkeypatch):
    script = 'printf "%s|" "$TARGET" "$API_TOKEN" "$@" > seen; test -e fixed'
    words = ["--password", 'it\'s "é"\\', os.fsdecode(b"\xff")]
    given = os.environ | {"TARGET": "staging-7", "API_TOKEN": "expired-1", "DB_SECRET": "gone-123"}
    first = await executed(
        store, "sh", "-c", script, "sh", *words, cwd=tmp_path, env=given, expect=1
    )
    assert b"staging-7" not in everything_stored(store.home)
    (tmp_path / "fixed").touch()
    (store.home.secrets / "production.env").write_text("API_TOKEN=renewed-2\n")
    monkeypatch.setenv("TARGET", "production")
    stored = await stored_command(store, first.run)
    assert (stored.refusal, stored.cwd) == (None, str(tmp_path))
    assert any(note.startswith("It will lack DB_SECRET") for note in stored.notes)

    both = [start_again(store, first.run) for _ in range(2)]
    results = await asyncio.gather(*both, return_exceptions=True)
    assert sorted(map(str, results)) == ["2", "Run 1 was already retried, in run 2"]

    async def finished():
        return not (await store.read(runs.get, 2)).active

    await until(finished)
    retry = (await recorded(store)).run
    assert (retry.id, retry.retry_of, retry.trigger) == (2, 1, Trigger.RETRY)
    assert retry.status is Status.SUCCESS
    expected = "|".join(["staging-7", "renewed-2", *words, ""])
    assert (tmp_path / "seen").read_bytes() == os.fsencode(expected)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("UPDATE runs SET uuid = 'another'", "Only the user who ran"),
        (None, "Only the user who ran"),
        ("""UPDATE runs SET details = '{"imported": true}'""", "never executed"),
        ("UPDATE runs SET status = 'success'", "not failed"),
        ("DELETE FROM payload_chunks", "no stored command"),
    ],
)
async def test_refusals(store, change, refusal):
    await executed(store, "false", expect=1)
    if change:
        direct.change(store.home, change)
    else:
        (store.home.path / "signing.key").unlink()
    run = await store.read(runs.get, 1)
    assert refusal in (await stored_command(store, run)).refusal
    with pytest.raises(RunglassError, match=refusal):
        await start_again(store, run)
    assert (await recorded(store)).run.id == 1


async def test_the_first_run_of_a_new_home_keeps_its_secrets_sealed(tmp_path):
    runglass("exec", "--home", tmp_path / "new", "false", expect=1)
    async with Store(Home(tmp_path / "new")) as store:
        assert (await stored_command(store, await store.read(runs.get, 1))).refusal is None
