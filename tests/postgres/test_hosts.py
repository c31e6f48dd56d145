"""Several hosts on one store."""

import signal
import sys
import threading
from collections import Counter

import pytest

from runglass.actions.doctor import examine
from runglass.actions.runner_state import runner_state, waiting_for
from runglass.actions.starting import queue_run
from runglass.capture.rerun import start_again
from runglass.config import keys
from runglass.config.catalog import Catalog
from runglass.config.host import this_host
from runglass.config.pipeline import load_definition
from runglass.config.settings import Settings, load_settings
from runglass.model import filters, times
from runglass.model.events import RunFinished
from runglass.model.status import Category, Status
from runglass.notify.notifier import Notifier
from runglass.record.sealing import unseal_transaction
from runglass.runner.triggers.base import Surroundings
from runglass.runner.triggers.retry_timers import RetryTimers
from runglass.store import history, lifecycle, liveness, presence, runners, runs, transactions
from runglass.store import queue as run_queue
from runglass.store.database import Store
from tests.support.cli import runglass
from tests.support.factories import add_run, messages
from tests.support.notifying import configure, hook
from tests.support.pipelines import install
from tests.support.processes import PATIENCE, send
from tests.support.receiving import all_runs, runs_become
from tests.support.serving import reaches
from tests.support.soak import scale
from tests.support.waiting import until

WRITE = """
    steps:
      - id: fetch
        http: {url: "{{ vars.api }}/read"}
      - id: push
        http: {method: POST, url: "{{ vars.api }}/writes", json: {run: "{{ run.id }}"}}
"""


@pytest.fixture
def queue(store, server):
    """Queues a run of `push`, which reads once and then writes its own id."""
    server.routes |= {"/read": {"a": 1}, "/writes": {}}
    install(store.home, WRITE, "push", server.url)
    keys.sign(store.home, b"")
    definition = Catalog(store.home).find("push")
    return lambda: queue_run(store, definition)


def written(server):
    return Counter(request.json["run"] for request in server.to("/writes"))


def hold_first(server, path):
    """The first request there gets its answer once the returned event is set."""
    go, answer = threading.Event(), server.routes[path]

    def route(_):
        if len(server.to(path)) == 1:
            go.wait(PATIENCE)
        return answer

    server.routes[path] = route
    return go


def signal_all(host, number):
    for process_id in (*(process.pid for process in host.started), *host.background()):
        send(process_id, number)


async def test_three_runners_drain_the_queue_through_a_dead_host_and_a_restart(
    store, server, host, queue, postgres
):
    total = scale(150, 3000)
    store.outage_patience = PATIENCE
    ids = [await queue() for _ in range(total)]
    (store.home.settings).write_text("concurrency = 2\n")
    hosts = [host(name, lease=scale("5s", "30s")) for name in ("one", "two", "three")]
    services = [each.start("serve") for each in hosts]

    async def count(text):
        return await store.read(history.count, filters.parse(text))

    async def victim_is_working():
        working = {run.host for run in await all_runs(store, "status:running")}
        return "one" in working and await count("status:success") >= total // 10

    await until(victim_is_working, 10 * PATIENCE)
    hosts[0].close()
    await until(lambda: len(server.to("/writes")) >= total // 2, 10 * PATIENCE)
    postgres.crash()
    for service in services[1:]:
        await service.says("Reconnecting")
    postgres.start()

    async def drained():
        return not await count("is:active")

    await until(drained, 10 * PATIENCE)
    ended, writes = await all_runs(store), written(server)
    assert [run.id for run in ended] == ids
    assert max(writes.values()) == 1
    # Only the dead host can leave a write in doubt, one for each worker, and it is not sent again.
    held = [run for run in ended if run.status is not Status.SUCCESS]
    assert [run.unknown_writes for run in held] in ([], [1], [1, 1])
    assert writes.keys() >= {run.id for run in ended if run not in held}
    assert {run.host for run in ended} >= {"two", "three"}
    assert await store.read(lambda sql: sql.rows("TABLE procrastinate_jobs")) == []
    for service in services[1:]:
        await service.says("Reconnected")
        assert service.alive
        assert "Traceback" not in service.said


async def test_a_host_that_comes_back_after_its_lease_writes_nothing(store, server, host, queue):
    go = hold_first(server, "/read")
    one, two = host("one"), host("two")
    one.start("serve")
    run_id = await queue()
    await until(lambda: server.to("/read"), PATIENCE)
    signal_all(one, signal.SIGSTOP)
    two.start("serve")
    run = await reaches(store, run_id, Status.SUCCESS)
    log = await messages(store, run_id)
    assert (run.host, run.attempt) == ("two", 2)
    assert "Its runner on one was lost. Starting attempt 2 of 7" in log

    (worker,) = one.background("runglass.runner.worker")
    go.set()
    signal_all(one, signal.SIGCONT)
    await until(lambda: worker not in one.background(), PATIENCE)
    assert written(server) == {run_id: 1}
    assert await messages(store, run_id) == log


async def test_a_write_in_flight_on_a_dead_host_is_held_for_a_person(store, server, host, queue):
    go = hold_first(server, "/writes")
    one, two = host("one"), host("two")
    one.start("serve")
    run_id = await queue()
    await until(lambda: server.to("/writes"), PATIENCE)
    await two.start("serve").says("Serving")
    one.close()
    run = await reaches(store, run_id, Status.FAILED)
    go.set()
    assert (run.host, run.unknown_writes) == ("two", 1)
    assert written(server) == {run_id: 1}


async def test_each_slot_fires_once_and_all_hosts_share_a_revision(store, host, queue):
    ticking = """
        triggers: [{cron: "* * * * * *", timezone: UTC}]
        steps: [{id: make, map: {a: 1}}]
    """
    install(store.home, ticking, "tick", "http://127.0.0.1:9")
    for name in ("one", "two", "three"):
        await host(name, lease="30s").start("serve").says("Serving")

    async def all_are_up():
        return len((await runner_state(store)).hosts) == 3

    await until(all_are_up, PATIENCE)
    assert (await runner_state(store)).concurrency == 12
    enough = len(await all_runs(store)) + 4

    async def fired():
        return found if len(found := await all_runs(store)) >= enough else None

    found = await until(fired, PATIENCE)
    slots = [run.queued_at for run in found]
    assert slots == list(range(slots[0], slots[-1] + 1, 1000))
    assert {run.revision for run in found} == {1}


async def test_a_runner_says_what_it_lacks_and_leaves_those_runs(store, server, host, queue):
    keyless, empty, whole = host("keyless", bare=True), host("empty"), host("whole")
    refused = keyless.start("serve")
    assert await refused.ends() == 1
    assert "lacks the store's secret.key" in refused.said

    (empty.home.pipelines / "push.yaml").unlink()
    lacking = empty.start("serve")
    await lacking.says("Serving")
    run = await store.read(runs.get, await queue())

    async def explained():
        return await waiting_for(store, run) == "for a runner on a host that has push"

    await until(explained, PATIENCE)
    whole.start("serve")
    assert (await reaches(store, run.id, Status.SUCCESS)).host == "whole"
    await lacking.says("This host lacks 1 pipeline that others have")

    other = host("other")
    (other.home.path / "signing.key").unlink()
    await other.start("serve").says("lacks the store's signing.key")


async def test_a_host_that_only_records_needs_no_key(store, server, host):
    server.routes["/a"] = {}
    script = (
        "import urllib.request as r, sys;"
        " r.urlopen(r.Request(sys.argv[1], headers={'Authorization': 'Bearer s3cret-token-1'}))"
    )
    laptop = host("laptop", bare=True)
    job = laptop.start("exec", "--", sys.executable, "-c", script, f"{server.url}/a")
    assert (await job.ends(), job.said) == (0, "")
    (run,) = await runs_become(store, "", Status.SUCCESS)
    call = await store.read(transactions.get, run.id, 1)
    assert run.host == "laptop"
    assert not laptop.home.secret_key.exists()
    assert "s3cret" not in repr(call.request.headers)
    assert "s3cret" in repr(unseal_transaction(store.home, call).request.headers)


async def test_a_host_that_only_records_neither_prunes_nor_notifies(store, server, host):
    configure(store.home, hook(server))
    async with Notifier(store) as notifier:
        await notifier.tick(load_settings(store.home))
    laptop = host("laptop", bare=True)
    laptop.home.path.mkdir(exist_ok=True)
    elsewhere = '{group = "oncall", pipeline = "other"}'
    configure(
        laptop.home, hook(server, "/own"), rules=elsewhere, more='[retention]\ndefault = "1s"'
    )
    old = await add_run(store, "old", at=times.now() - times.DAY)
    assert await laptop.start("exec", "--", "false").ends() == 1
    await until(lambda: not laptop.background(), PATIENCE)
    refused = laptop.start("prune")
    assert await refused.ends() == 1
    assert "Prune from a runner" in refused.said
    findings = [finding.message async for finding in examine(laptop.home)]
    assert "serve is not running, and these need it: notifications" in findings
    assert any("neither notifies nor prunes" in finding for finding in findings)
    assert old.id in {run.id for run in await all_runs(store)}

    host("runner").start("serve")
    await until(lambda: server.to("/alerts"), PATIENCE)
    assert not server.to("/own")


async def test_a_file_from_outside_the_home_runs_where_it_was_started(store, host, queue):
    await host("runner").start("serve").says("Serving")
    laptop = host("laptop")
    file = laptop.home.path.parent / "trial.yaml"
    file.write_text("name: push\nsteps: [{id: make, map: {a: 1}}]\n")
    for wanted in (file, "push"):
        started = laptop.start("run", wanted)
        assert await started.ends() == 0, started.said
    assert [run.host for run in await all_runs(store)] == ["laptop", "runner"]


async def test_a_runner_without_the_groups_loses_no_notification(store, server, host, queue):
    plain = host("plain")
    configure(store.home, hook(server), rules='{group = "oncall", on = ["success"]}')
    host("telling").start("serve")

    async def offered():
        return await store.read(runners.offers)

    await until(offered, PATIENCE)
    await plain.start("serve").says("This host lacks 1 group that others have (oncall)")
    ids = [await queue() for _ in range(6)]
    await until(lambda: len(server.to("/alerts")) == len(ids), PATIENCE)


@pytest.fixture
def on_laptop(store, tmp_path, monkeypatch):
    """Queues a file from outside the home on another host, and may have a worker claim it there."""

    async def start(text, *, claimed):
        file = tmp_path / "trial.yaml"
        file.write_text(f"name: push\n{text}")
        with monkeypatch.context() as there:
            there.setenv("RUNGLASS_HOST", "laptop")
            async with Store(store.home) as laptop:
                run_id = await queue_run(laptop, load_definition(file))
                if claimed:
                    await laptop.write(run_queue.claim, "runner-0", ["worker-0"], 1, [run_id])
        return run_id

    return start


async def test_a_lost_run_that_no_other_host_can_take_fails(store, on_laptop):
    run_id = await on_laptop("steps: [{id: make, map: 1}]", claimed=True)
    async with presence.held(store, presence.new_name("serve")):
        await liveness.fail_lost_runs(store)
    assert (await store.read(runs.get, run_id)).status is Status.FAILED


async def test_a_files_scheduled_retry_is_left_to_its_host(store, queue, on_laptop):
    text = "retry: {every: 1m, attempts: 1}\nsteps: [{id: make, map: 1}]"
    run_id = await on_laptop(text, claimed=True)
    await store.write(
        lifecycle.finish, run_id, RunFinished(Status.FAILED, 1, "no", Category.RUNNER)
    )
    timers = RetryTimers(Surroundings(store, Catalog(store.home), Settings(), print))
    await timers.tick(times.now())
    (run,) = await all_runs(store)
    assert run.next_retry_at


async def test_a_run_that_no_runner_would_be_given_says_why(store, queue, on_laptop):
    tied, lacking = await on_laptop("steps: [{id: make, map: 1}]", claimed=False), await queue()
    async with (
        presence.held(store, presence.new_name("serve")),
        presence.held(store, presence.new_name("runner")) as name,
    ):
        await store.write(runners.announce, name, runners.Offer(this_host(), 1, ["other"]))
        assert [
            await waiting_for(store, await store.read(runs.get, n)) for n in (tied, lacking)
        ] == [
            "for a runner on the host that has its files",
            "for a runner on a host that has push",
        ]


async def test_an_edit_of_the_settings_leaves_workers_on_their_runners_store(store, host, queue):
    one = host("one")
    one.home.settings.write_text(f'store = "{one.env["RUNGLASS_STORE"]}"\n')
    service = one.start("serve", env={"RUNGLASS_STORE": ""})
    await service.says("Serving")
    one.home.settings.write_text("concurrency = 1\n")
    await service.says("Until it is restarted")
    await reaches(store, await queue(), Status.SUCCESS)
    assert not one.home.database.exists()


async def test_a_command_is_retried_in_the_store_that_it_has_moved_to(home, postgres, monkeypatch):
    url = postgres.url(postgres.new_database(like="prepared"))
    monkeypatch.setenv("RUNGLASS_STORE", "sqlite")
    runglass("exec", "false", expect=1)
    runglass("migrate", url)
    monkeypatch.setenv("RUNGLASS_STORE", url)
    async with Store(home) as store:
        retry = await start_again(store, await store.read(runs.get, 1))
        assert (await store.read(runs.get, 1)).retried_in == retry
        await reaches(store, retry, Status.FAILED)
