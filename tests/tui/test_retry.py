import subprocess
import sys
import threading

import pytest

from runglass.actions.starting import have_run, queue_run
from runglass.config.pipeline import load_definition
from runglass.model.events import RunFinished
from runglass.model.status import Status
from runglass.store import ledger, lifecycle, runs
from tests.support.factories import add_run
from tests.support.server import Reply
from tests.tui.driving import exploring
from tests.tui.shop import SYNC, Shop, ended, run_count


@pytest.fixture
def shop(engine):
    return Shop(engine)


async def test_a_retry_skips_what_is_done_and_opens_its_log(store, shop):
    await shop.run({"A-2": 422})
    async with exploring(store) as user:
        await user.press("r")
        await user.sees("Retry run 1", "picks up at step push", "2 in push", "[ Retry ]")
        assert await run_count(store) == 1
        await user.press("enter")
        await user.sees("2 job", "retry of 1", "success in", "1 Logs")
    assert shop.sent == ["A-1", "A-2", "A-3", "A-2"]


async def test_enter_never_accepts_a_risk(store, shop):
    run = await shop.run({"A-2": 500})
    async with exploring(store, run) as user:
        await user.press("r")
        await user.sees("1 write of unknown outcome would be sent again", "A-2", "[ Cancel ]")
        await user.press("enter")
        await user.loses("Retry run 1")
        assert await run_count(store) == 1
        await user.press("r", "tab", "enter")
        await user.sees("retry of 1", "success in")
    assert shop.sent[3:] == ["A-2"]


async def test_unknown_writes_are_marked_one_by_one_and_then_saved(store, shop):
    run = await shop.run({"A-1": 500, "A-3": 500})
    async with exploring(store) as user:
        await user.press("r", "D", "escape")
        assert len(await store.read(ledger.unknown, run.ledger)) == 2
        await user.press("r", "d", "s")
        await user.sees("● done", "● send again", "[ Save 2 marks ]")
        await user.press("enter")
        await user.sees("[ Retry ]")
        assert await store.read(ledger.unknown, run.ledger) == []
        await user.press("enter")
        await user.sees("retry of 1", "success in")
    assert shop.sent[3:] == ["A-3"]


async def test_the_mouse_does_it_all_from_the_failure_icon(store, shop):
    await shop.run({"A-2": 500})
    async with exploring(store) as user:
        await user.click("✗ failed")
        await user.click("○ done")
        await user.click("Save 1 mark")
        await user.click("[ Retry ]")
        await user.sees("retry of 1", "success in")
    assert shop.sent[3:] == []


async def test_a_good_run_is_rerun_from_a_step_and_repeating_writes_is_a_risk(store, shop):
    await shop.run({})
    async with exploring(store) as user:
        await user.press("r")
        await user.sees("only be rerun from a chosen step", "[ Close ]")
        await user.press("f", *"push", "enter")
        await user.sees("3 in push", "[ Rerun ]")
        await user.press("w")
        await user.sees("3 writes done in push would be sent again", "[ Cancel ]")
        await user.click("Rerun, and accept")
        await user.sees("rerun of 1 from step push", "success in")
    assert shop.sent == ["A-1", "A-2", "A-3"] * 2


async def test_the_run_s_own_revision_can_be_chosen(store, shop, server):
    await shop.run({"A-2": 422})
    shop.engine.install(SYNC.replace("/invoices", "/elsewhere"))
    async with exploring(store) as user:
        await user.press("r")
        await user.sees("changed since revision 1")
        await user.press("o", "enter")
        await user.sees("retry of 1", "success in")
    assert (shop.sent[3:], server.to("/elsewhere")) == (["A-2"], [])


async def test_a_later_run_that_wrote_the_same_records_is_a_risk(store, shop):
    first = await shop.run({"A-2": 422}, SYNC.replace("continue", "fail"))
    await shop.run({})
    async with exploring(store, first) as user:
        await user.press("r")
        await user.sees("Run 2 has since written", "[ Cancel ]")


async def test_a_retry_by_someone_else_meanwhile_is_said(store, shop):
    run = await shop.run({"A-2": 422})
    async with exploring(store) as user:
        await user.press("r")
        await user.sees("[ Retry ]")
        await shop.engine.retry(run)
        await user.press("enter")
        await user.sees("already retried, in run 2", "[ Open the latest retry ]")
    assert await run_count(store) == 2


async def test_a_run_that_was_retried_leads_to_its_latest_retry(store, shop):
    first = await shop.run({"A-2": 422})
    shop.trouble = {"A-2": 422}
    await shop.engine.retry(await shop.engine.retry(first))
    async with exploring(store, first) as user:
        await user.press("r", "enter")
        await user.sees("3 job", "retry of 2")
        await user.press("r")
        await user.sees("Retry run 3", "[ Retry ]")


async def test_a_summary_follows_its_retry_to_the_end(store, shop):
    first = await shop.run({"A-2": 422})
    retry = await add_run(store, status=Status.PENDING, retry_of=first.id)
    async with exploring(store, first, (120, 40)) as user:
        await user.press("4")
        await user.sees("Run 2 retried it: pending")
        await store.write(lifecycle.finish, retry.id, RunFinished(Status.STOPPED, retry.queued_at))
        await user.sees("Run 2 retried it: stopped")


async def test_a_bulk_retry_accounts_for_what_it_leaves_out(store, shop):
    await shop.run({"A-1": 422}, name="safe")
    await shop.run({"A-1": 500}, name="risky")
    await shop.run({"A-1": 422}, "retry: {manual: false}" + SYNC, name="barred")
    await shop.run({}, name="fine")
    async with exploring(store) as user:
        await user.press("a", "r")
        await user.sees("Retry 3 runs", "1 run might repeat", "retry.manual", "[ Retry 1 without")
        await user.press("enter")
        await user.sees("Made 1 retry", "Left out 2 runs", "2 risky", "3 barred")
        retried = await ended(store, 5)
    assert (retried.retry_of, retried.status, await run_count(store)) == (1, Status.SUCCESS, 5)


async def test_only_the_selected_runs_or_those_of_the_filter_are_retried(store, shop):
    for name in ("one", "two", "three"):
        await shop.run({"A-1": 422}, name=name)
    async with exploring(store) as user:
        await user.press("space", "r")
        await user.sees("[ Retry 1 ]", "3 three")
        await user.press("escape", "escape", "/", *"two", "enter", "R")
        await user.sees("[ Retry 1 ]", "2 two")
        await user.press("enter")
        await user.sees("Made 1 retry")
        assert (await ended(store, 4)).retry_of == 2
    assert await run_count(store) == 4


async def test_a_pending_run_says_what_it_waits_for_and_is_stopped_after_a_question(store, shop):
    await queue_run(store, load_definition(shop.engine.install(SYNC)))
    async with exploring(store) as user:
        await user.sees("waiting for a runner", "x stop")
        await user.press("x")
        await user.sees("It has not started")
        assert (await store.read(runs.get, 1)).status is Status.PENDING
        await user.press("enter")
        await user.sees("stopped before it started")
    assert (await store.read(runs.get, 1)).status is Status.STOPPED


async def test_a_scheduled_retry_shows_and_can_be_cancelled(store, shop):
    text = "retry: {every: 10m, attempts: 3}" + SYNC.replace("continue", "fail")
    await shop.run({"A-1": 422}, text)
    async with exploring(store) as user:
        await user.sees("retry 1/3 at")
        await user.press("x", "enter")
        await user.loses("retry 1/3 at")
    assert (await store.read(runs.get, 1)).next_retry_at is None


async def test_a_running_run_shows_its_attempt_and_is_stopped_only_on_purpose(store, shop, server):
    released = threading.Event()

    def busy_then_silent(_request):
        if len(server.received) > 1:
            released.wait(60)
        return Reply({}, 503, {"Retry-After": "0"})

    server.routes["/orders"] = busy_then_silent
    have_run(store, [await queue_run(store, load_definition(shop.engine.install(SYNC)))])
    try:
        async with exploring(store) as user:
            await user.sees("attempt 2 of 3")
            await user.press("x")
            await user.sees("may be left unknown", "[ Cancel ]")
            await user.press("tab", "enter")
            assert (await ended(store, 1)).status is Status.STOPPED
    finally:
        released.set()


@pytest.mark.parametrize(("keys", "status"), [(["r"], "success"), (["x", "tab"], "stopped")])
async def test_a_paused_run_is_resumed_or_abandoned(store, engine, tmp_path, keys, status):
    (obstacle := tmp_path / "site/b.json").mkdir(parents=True)
    await engine.run(
        """
        steps:
          - {id: rows, map: [{n: a}, {n: b}], items: "{{ body }}"}
          - {id: issue, publish: {file: {write: "SITE/{{ item.n }}.json"}}}
        """.replace("SITE", str(obstacle.parent))
    )
    obstacle.rmdir()
    async with exploring(store) as user:
        await user.sees("paused", "r resume")
        await user.press(*keys, "enter")
        await user.sees(status, selected=True)
    assert obstacle.exists() == (status == "success")


async def test_a_command_is_shown_before_it_runs_again(store, server, tmp_path):
    server.routes["/pay"] = {}
    script = f"import urllib.request as r; r.urlopen('{server.url}/pay', b'1'); exit(1)"
    (tmp_path / "pay.py").write_text(script)
    command = [sys.executable, "-m", "runglass", "exec", "--", sys.executable, "pay.py"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 1
    async with exploring(store, size=(120, 30)) as user:
        await user.press("r")
        await user.sees("pay.py", "Earlier write: POST", "1 write observed", "[ Cancel ]")
        await user.press("left", "enter")
        await user.sees("retry of 1", "failed after")
    assert len(server.to("/pay")) == 2


async def test_it_says_when_a_setup_failure_meets_the_same_definition(store, shop):
    await shop.run({}, "steps: [{id: shape, map: '{{ input.missing.field }}'}]")
    async with exploring(store) as user:
        await user.press("r")
        await user.sees("the setup failure may recur", "[ Retry ]")
