"""The real command line, helper and `serve`."""

import asyncio
import os
import subprocess
import sys
import threading

from runglass.model.status import Status
from runglass.notify import wake
from runglass.store import notifications
from tests.support.cli import RUNGLASS, runglass, runglass_json
from tests.support.factories import add_run, everything_stored
from tests.support.notifying import configure, hook, listed, statuses_become
from tests.support.pipelines import install
from tests.support.server import Reply
from tests.support.serving import serving
from tests.support.waiting import until


async def test_exec_does_not_wait_for_the_helper_that_delivers(store, server, mailbox):
    release = threading.Event()
    configure(store.home, hook(server), mailbox.url)
    server.routes["/alerts"] = lambda _: Reply(status=200 if release.wait(60) else 500)
    try:
        secret = os.environ | {"API_TOKEN": "tok-4f9a77c1"}
        script = 'echo "error: $API_TOKEN was refused" >&2; exit 3'
        runglass("exec", "--name", "nightly", "--", "sh", "-c", script, expect=3, env=secret)
        await statuses_become(store, "running", "success")
    finally:
        release.set()
    await statuses_become(store, "success", "success")
    message = server.received[0].json["message"]
    assert "was refused" in message and "4f9a77c1" not in message
    assert mailbox.messages[0]["Subject"] == "nightly (production) failed"
    assert "Told" in runglass("show", "last").stdout


async def test_a_delivery_is_not_recorded_by_a_surrounding_job(store, server):
    configure(store.home, hook(server, "/T0KEN-in-path"))
    runglass("exec", "--", *RUNGLASS, "notifications", "test", "oncall")
    assert server.received and b"T0KEN" not in everything_stored(store.home)


async def test_the_python_api_notifies(store, server):
    configure(store.home, hook(server))
    code = "import runglass\nwith runglass.run('job'): raise ValueError('no rows')"
    subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    (told,) = await statuses_become(store, "success")
    assert "no rows" in told.body


async def test_run_then_list_resend_revoke_and_test(store, server):
    configure(store.home, hook(server), rules="")
    text = "notify: {group: oncall}\nsteps: [{id: a, http: {url: '{{ vars.api }}/gone'}}]"
    install(store.home, text, api=server.url)
    runglass("run", "job", expect=1)
    await statuses_become(store, "success")
    assert runglass("notifications", "resend", 1).stderr.endswith(": sent\n")
    titles, row = runglass("notifications", "ls", "status:sent").stdout.splitlines()
    assert row[titles.index("EVENT") :].startswith("failed ")
    assert row[titles.index("DELIVERY") :].startswith("sent ")
    (shown,) = runglass_json("notifications", "ls")
    keys = ["id", "run", "event", "channel", "status", "system_attempts", "manual_attempts"]
    assert [shown[key] for key in keys] == [1, 1, "failed", "json", "success", 0, 1]
    assert "Manual re-attempt 1" in runglass("notifications", "show", 1).stdout
    assert "not pending" in runglass("notifications", "revoke", 1, expect=1).stderr
    runglass("notifications", "resend", 9, expect=2)
    server.routes["/alerts"] = Reply(b"", 500)
    assert "500" in runglass("notifications", "test", "oncall", expect=1).stderr


async def test_a_runner_killed_between_the_failure_and_the_send(store, server):
    configure(store.home, hook(server))
    async with serving() as first:
        first.process.kill()
        await first.process.wait()
    await add_run(store, status=Status.FAILED)
    release = threading.Event()
    server.routes["/alerts"] = lambda _: Reply(status=200 if release.wait(60) else 500)
    try:
        async with serving() as second:
            await until(lambda: server.received)
            second.process.kill()
    finally:
        release.set()
    assert [item.status for item in await listed(store)] == ["running"]
    async with serving():
        (told,) = await statuses_become(store, "success")
    cut_short, again = await store.read(notifications.attempts, told.id)
    assert "It may have arrived" in cut_short.error and "perhaps a duplicate" in again.cause


async def test_removing_the_groups_ends_what_was_pending(store, server):
    configure(store.home, hook(server), more="backoff = '1s'\nsystem_attempts = 100")
    server.routes["/alerts"] = Reply(b"", 500)
    for _ in range(2):
        await add_run(store, status=Status.FAILED)
    wake.after_run(store.home)
    await until(lambda: server.received)
    store.home.settings.unlink()
    await statuses_become(store, "skipped", "skipped")


async def test_any_command_picks_up_what_a_crash_left(store, server):
    configure(store.home, hook(server))
    await add_run(store, status=Status.FAILED)
    runglass("ls")
    await statuses_become(store, "success")


async def test_global_events_and_settings_that_change_under_serve(store, server):
    home = store.home
    configure(
        home, hook(server), rules='{group = "oncall", on = ["runner_started", "worker_lost"]}'
    )
    script = "kill -9 $PPID"
    install(home, f"steps: [{{id: a, command: [sh, -c, '{script}']}}]")
    async with serving() as service:
        await statuses_become(store, "success")
        await asyncio.to_thread(runglass, "run", "job", expect=1)
        told = await statuses_become(store, "success", "success")
        assert [item.event for item in told] == ["runner_started", "worker_lost"]
        configure(home, hook(server))
        await service.says("The settings changed")
        configure(home, hook(server), more="manual_attempts = 'many'")
        await service.says("manual_attempts")
        await add_run(store, status=Status.FAILED)
        await statuses_become(store, "success", "success", "success")


def test_nothing_is_started_without_settings(home, monkeypatch):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *arguments, **_: started.append(arguments))
    wake.after_run(home)
    home.settings.write_text("concurrency = 2")
    wake.after_run(home)
    assert not started
