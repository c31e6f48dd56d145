"""The queue, with real runner and worker processes."""

import asyncio
import fcntl
import os
import random
import signal
import threading
from collections import Counter
from itertools import pairwise

import pytest

from runglass.actions import control
from runglass.actions.retrying import plan_retry, retry, settle_writes
from runglass.actions.runner_state import waiting_for
from runglass.actions.starting import have_run, queue_run
from runglass.config.pipeline import load_definition
from runglass.engine.execution import execute
from runglass.model.errors import StoreError
from runglass.model.status import Category, Status
from runglass.store import ledger, liveness, presence, queue, runs
from tests.support.cli import RUNGLASS
from tests.support.factories import messages
from tests.support.pipelines import install
from tests.support.server import Reply
from tests.support.serving import kill, process_of, reaches, serving
from tests.support.waiting import until

CALL = "steps: [{id: call, http: {url: '{{ vars.api }}/gate', query: {run: '{{ run.id }}'}}}]"
ENDED = (Status.SUCCESS, Status.WARNINGS, Status.FAILED, Status.STOPPED, Status.PAUSED)


@pytest.fixture
def gate(server):
    """Calls to /gate wait until it is set."""
    opened = threading.Event()
    server.routes["/gate"] = lambda _: opened.wait() and {}
    yield opened
    opened.set()


@pytest.fixture
def queued(store, server):
    async def add(text, name="job"):
        return await queue_run(store, load_definition(install(store.home, text, name, server.url)))

    return add


async def test_priority_then_arrival_decides_within_the_concurrency_limit(
    store, server, gate, queued
):
    store.home.settings.write_text("concurrency = 1")
    order = ["low", "medium", "high", "medium", "high"]
    ids = [await queued(f"priority: {level}\n{CALL}", level) for level in order]
    assert "for a runner" in await waiting_for(store, await store.read(runs.get, 1))
    async with serving():
        await until(lambda: server.received)
        reason = await waiting_for(store, await store.read(runs.get, 1))
        assert reason == "for a free worker (1 of 1 busy, behind 3 runs)"
        gate.set()
        done = [await reaches(store, run_id, Status.SUCCESS) for run_id in ids]
    assert [int(request.query["run"]) for request in server.received] == [3, 5, 2, 4, 1]
    done.sort(key=lambda run: run.started_at)
    assert all(a.finished_at <= b.started_at for a, b in pairwise(done))


async def test_a_private_runner_takes_only_its_own_run_and_exits(store, gate, queued):
    gate.set()
    others, mine = await queued(CALL), await queued(CALL)
    have_run(store, [mine])
    await reaches(store, mine, Status.SUCCESS)
    await until(lambda: not presence.living_here(store.home, "runner"))
    assert (await store.read(runs.get, others)).status is Status.PENDING


async def test_two_runners_claim_each_run_once(store, server, gate, queued):
    gate.set()
    async with serving(), serving():
        for run_id in [await queued(CALL) for _ in range(30)]:
            await reaches(store, run_id, Status.SUCCESS)
    assert sorted(int(request.query["run"]) for request in server.received) == list(range(1, 31))


def is_locked(path):
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


HOLDER = """
import fcntl, os, signal, time
def hold(item):
    signal_file = open(os.path.join(os.path.dirname(__file__), "held"), "a")
    fcntl.flock(signal_file, fcntl.LOCK_EX)
    os.fork()
    time.sleep(600)
async def spin(item):
    hold(item)
"""


@pytest.mark.parametrize("function", ["hold", "spin"])
async def test_stop_ends_the_whole_process_group(store, queued, function):
    (store.home.pipelines / "holder.py").write_text(HOLDER)
    held = store.home.pipelines / "held"
    run_id = await queued(f"steps: [{{id: a, python: 'holder.py:{function}', idempotent: true}}]")
    have_run(store, [run_id])
    await until(lambda: held.exists() and is_locked(held))
    assert await control.stop(store, await store.read(runs.get, run_id)) == "Run 1 is stopping"
    await reaches(store, run_id, Status.STOPPED)
    await until(lambda: not is_locked(held))


@pytest.mark.parametrize(
    ("sent", "status", "code"),
    [(signal.SIGINT, Status.STOPPED, 1), (signal.SIGHUP, Status.SUCCESS, -1)],
)
async def test_ctrl_c_stops_a_run_and_a_hang_up_does_not(store, server, gate, sent, status, code):
    install(store.home, CALL, api=server.url)
    process = await asyncio.create_subprocess_exec(*RUNGLASS, "run", "job", stdout=-3, stderr=-3)
    await until(lambda: server.received)
    process.send_signal(sent)
    assert await process.wait() == code
    gate.set()
    assert (await reaches(store, 1, *ENDED)).status is status


async def test_a_killed_worker_is_replaced_up_to_seven_attempts(store, server, gate, queued):
    run_id = await queued(CALL)
    have_run(store, [run_id])
    for attempt in range(1, 8):
        await until(lambda: len(server.received) == attempt)  # noqa: B023
        assert (await store.read(runs.get, run_id)).attempt == attempt
        kill(await until(lambda: process_of(store.home, run_id, "producer")))
    run = await reaches(store, run_id, Status.FAILED)
    assert (run.failure_category, run.error) == (
        Category.RUNNER,
        "The worker was killed by SIGKILL",
    )
    assert "The worker was killed by SIGKILL. Starting attempt 7 of 7" in await messages(
        store, run_id
    )


@pytest.mark.skipif(not hasattr(signal, "SIGRTMIN"), reason="Every signal here has a name")
async def test_a_worker_killed_by_a_signal_without_a_name_is_replaced(store, server, gate, queued):
    run_id, number = await queued(CALL), signal.SIGRTMIN + 2
    have_run(store, [run_id])
    await until(lambda: server.received)
    os.kill(await until(lambda: process_of(store.home, run_id, "producer")), number)
    gate.set()
    await reaches(store, run_id, Status.SUCCESS)
    said = f"The worker was killed by signal {number}. Starting attempt 2 of 7"
    assert said in await messages(store, run_id)


async def test_a_bad_edit_of_the_settings_strands_no_retry(engine, server):
    server.routes["/gate"] = lambda _: Reply({}, 404 if len(server.received) == 1 else 200)
    plan = await engine.plan(await engine.run(CALL))
    engine.home.settings.write_text("concurrency = 'many'")
    made = await retry(engine.store, [plan], accept_risks=False)
    await reaches(engine.store, made.made[plan.run.id], Status.SUCCESS)


async def test_the_retries_made_before_an_interruption_are_run(engine, server):
    server.routes["/gate"] = lambda _: Reply({}, 404 if len(server.received) == 1 else 200)
    plan = await engine.plan(await engine.run(CALL))

    def interrupted():
        yield plan
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await retry(engine.store, interrupted(), accept_risks=False)
    await reaches(engine.store, plan.run.id + 1, Status.SUCCESS)


async def test_runner_and_worker_killed_in_a_long_step(store, server, gate, queued):
    store.home.settings.write_text("concurrency = 1")
    run_id = await queued(CALL)
    have_run(store, [run_id])
    await until(lambda: server.received)
    assert await liveness.fail_lost_runs(store) == []
    worker = await until(lambda: process_of(store.home, run_id, "producer"))
    kill(process_of(store.home, run_id, "supervisor"))
    kill(worker)
    await until(lambda: liveness.fail_lost_runs(store))
    run = await store.read(runs.get, run_id)
    assert (run.status, run.error) == (Status.FAILED, liveness.LOST)
    gate.set()
    made = await retry(store, [await plan_retry(store, run)], accept_risks=False)
    await reaches(store, made.made[run_id], Status.SUCCESS)


async def test_a_worker_killed_while_publishing_pauses_the_run(store, queued):
    site = store.home.pipelines / "site"
    run_id = await queued("""
        steps:
          - {id: rows, map: "{{ range(400) }}", items: "{{ body }}"}
          - {id: issue, publish: {file: {write: "site/{{ item }}.json"}}}
    """)
    have_run(store, [run_id])
    await until(lambda: any(site.glob(".*.staged")))
    kill(process_of(store.home, run_id, "producer"))
    await control.resume(store, await reaches(store, run_id, Status.PAUSED))
    await reaches(store, run_id, Status.SUCCESS)
    assert len(list(site.glob("*.json"))) == 400


@pytest.mark.parametrize(("seed", "parallel"), [(1, 1), (2, 4)])
async def test_kills_at_random_points_of_a_sync_repeat_nothing_and_lose_nothing(
    store, server, queued, seed, parallel
):
    dice, delivered = random.Random(seed), Counter()
    server.routes["/orders"] = list(range(1000))
    server.routes["/invoices"] = lambda request: delivered.update([request.json]) or Reply({}, 201)
    run_id = await queued(f"""
        steps:
          - {{id: fetch, http: {{url: "{{{{ vars.api }}}}/orders", items: "{{{{ body }}}}"}}}}
          - id: push
            http:
              method: POST
              url: "{{{{ vars.api }}}}/invoices"
              json: "{{{{ item }}}}"
              parallel: {parallel}
    """)
    have_run(store, [run_id])
    points, kills = sorted(dice.sample(range(900), 6)), 0
    victims = [["producer"], ["supervisor", "producer"], ["producer"], ["supervisor"]]

    async def ended_or_due():
        await liveness.fail_lost_runs(store)
        run = await store.read(runs.get, run_id)
        due = points and run.status is Status.RUNNING and len(delivered) >= points[0]
        return run if due or run.status in ENDED else None

    while (run := await until(ended_or_due)).status is not Status.SUCCESS:
        if run.status is Status.RUNNING:
            points.pop(0)
            chosen = [
                process_of(store.home, run_id, role) for role in victims[kills % len(victims)]
            ]
            kills += 1
            for process_id in filter(None, chosen):
                kill(process_id)
            continue
        assert run.status is Status.FAILED
        # What a person does: look each unknown write up in the other system.
        for write in await store.read(ledger.unknown, run.ledger):
            arrived = int(write.item.split()[-1]) - 1 in delivered
            await settle_writes(store, run, [write], done=arrived)
        run_id = (await retry(store, [await plan_retry(store, run)], accept_risks=False)).made[
            run.id
        ]

    assert kills >= 2
    assert delivered == Counter(range(1000))


QUICK = "steps: [{id: a, map: 1}]"


async def test_a_run_that_a_worker_claimed_itself_survives_its_death(store, server, gate, queued):
    store.home.settings.write_text("concurrency = 1")
    quick = [await queued(QUICK, "quick") for _ in range(20)]
    slow = await queued(CALL)
    async with serving():
        await until(lambda: server.received)
        kill(await until(lambda: process_of(store.home, slow, "producer")))
        await until(lambda: len(server.received) == 2)
        gate.set()
        assert (await reaches(store, slow, Status.SUCCESS)).attempt == 2
    ended = await store.read(runs.get_many, quick)
    assert {(run.status, run.attempt, run.payloads) for run in ended} == {(Status.SUCCESS, 1, 1)}


async def test_a_draining_runner_s_worker_claims_no_more(store, server, gate, queued):
    store.home.settings.write_text("concurrency = 1")
    warm_up = await queued(CALL.replace("gate", "nothing"), "warm")
    async with serving() as service:
        await reaches(store, warm_up, Status.FAILED)
        first, second = await queued(CALL), await queued(CALL)
        await until(lambda: server.to("/gate"))
        service.process.terminate()
        await service.says("Waiting for 1 run")
        gate.set()
        await service.process.wait()
    found = await store.read(runs.get_many, [first, second])
    assert [run.status for run in found] == [Status.PENDING, Status.SUCCESS]


async def test_a_run_s_end_is_stored_even_if_claiming_the_next_fails(engine, queued):
    def refused(_):
        raise StoreError("Not now")

    store, run_id = engine.store, await queued(QUICK)
    await store.write(queue.claim, "runner", [engine.recorder.name], 1, [run_id])
    assert await execute(store, engine.recorder, run_id, claim_next=refused)
    run = await store.read(runs.get, run_id)
    assert (run.status, await engine.output(run, "a")) == (Status.SUCCESS, [1])
