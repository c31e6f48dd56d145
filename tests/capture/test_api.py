import asyncio
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import urlopen

import httpx2
import pytest

import runglass
from runglass.model.status import Category, Level, Status, Trigger
from runglass.store import operations, payloads, queue
from tests.capture.jobs import assert_as_received, executed, python, recorded
from tests.support.factories import everything_stored
from tests.support.server import Reply
from tests.support.waiting import until

log = logging.getLogger("shop")


def test_importing_loads_nothing():
    job = "import sys; a = set(sys.modules); import runglass; print(*set(sys.modules) - a)"
    assert subprocess.check_output([sys.executable, "-c", job]) == b"runglass\n"


async def test_steps_payloads_operations_and_tokens(store, server):
    server.routes["/a"] = {"usage": {"total_tokens": 5}}
    with runglass.run("sync", environment="staging") as run:
        run.secret("PIN", "open-sesame")
        with run.step("fetch"):
            log.info("asking with %s", "open-sesame")
            log.debug("hidden")
            urlopen(f"{server.url}/a").read()
            run.payload({"id": 1})
            run.tokens(2)
        with run.step("push"), run.step("one"):
            run.report("A-1", write=True)
            with suppress(HTTPError), run.operation("A-2", write=True):
                urlopen(f"{server.url}/b", b"x")
    found = await recorded(store, run.id)
    assert_as_received(found.calls, server)
    assert (found.run.trigger, found.run.environment) == (Trigger.API, "staging")
    assert (found.run.status, found.run.tokens) == (Status.WARNINGS, 7)
    assert [(s.name, s.parent, s.status, s.items_out) for s in found.steps] == [
        ("fetch", None, "success", 1),
        ("push", None, "success", 0),
        ("one", 2, "warnings", 0),
    ]
    assert [m for m in found.messages if m.startswith("shop")] == ["shop: asking with ‹PIN›"]
    payload = await store.read(payloads.get, run.id, 1)
    assert (payload.step, payload.data) == (1, b'{"id":1}')
    done = await store.read(operations.page, run.id, 0, 9)
    assert [(o.item, o.outcome, o.call) for o in done] == [
        ("A-1", "processed", None),
        ("A-2", "failed", 2),
    ]
    assert (done[1].error_type, done[1].detail) == ("HTTPError", "HTTP Error 404: Not Found")
    assert b"open-sesame" not in everything_stored(store.home)


async def test_a_job_that_raises(store, server):
    server.routes["/a"] = Reply(b"who?", 401)

    @runglass.job
    def nightly(path):
        with runglass.current_run().step("outer"), runglass.current_run().step("inner"):
            urlopen(server.url + path)

    with pytest.raises(HTTPError):
        nightly("/a")
    found = await recorded(store)
    run = found.run
    assert (run.name, run.error) == ("nightly", "HTTPError: HTTP Error 401: Unauthorized")
    assert (run.failed_step, run.failed_call) == (2, 1)
    assert run.failure_category is Category.AUTHENTICATION
    assert (found.lines[-1].level, found.lines[-1].continued) == (Level.ERROR, True)
    assert runglass.current_run() is None


async def test_concurrent_runs_stay_apart_in_tasks_threads_and_a_shared_pool(store, server):
    server.routes["/a"] = {}
    together, pool = asyncio.Barrier(5), ThreadPoolExecutor(1)

    @runglass.job("each")
    async def work(client, n):
        await together.wait()
        await client.get(f"{server.url}/a?{n}")
        await asyncio.wrap_future(pool.submit(log.info, "pool %d", n))
        thread = threading.Thread(target=log.info, args=("thread %d", n))
        thread.start()
        thread.join()
        await together.wait()
        return n

    async with httpx2.AsyncClient() as client:
        assert await asyncio.gather(*(work(client, n) for n in range(5))) == [0, 1, 2, 3, 4]
    for run_id in range(1, 6):
        found = await recorded(store, run_id)
        [n] = [call.request.url[-1] for call in found.calls]
        assert found.messages[1:] == [f"shop: pool {n}", f"shop: thread {n}"]
        assert (found.run.status, found.run.cpu_ms) == (Status.SUCCESS, None)


async def test_a_stop_is_raised_at_the_next_step(store):
    with pytest.raises(runglass.Stopped):
        async with runglass.run("long") as run:
            await store.write(queue.request_stop, await until(lambda: run.id), "Someone")
            await until(lambda: run.stop_requested)
            with run.step("next"):
                pytest.fail("The step began")
    assert (await recorded(store)).run.status is Status.STOPPED


def test_an_unusable_home_does_not_fail_the_job(tmp_path, capfd):
    (tmp_path / "file").touch()
    with runglass.run("job", home=tmp_path / "file") as run:
        run.payload(object())
    assert capfd.readouterr().err.startswith("runglass: This run was not recorded")


async def test_under_exec_it_joins_and_records_each_thing_once(store, server):
    job = f"""
        import logging, runglass, urllib.request
        with runglass.run("inner") as run, run.step("fetch"):
            logging.info("unprinted")
            logging.warning("printed")
            urllib.request.urlopen("{server.url}/a").read()
            print("plain")
        print("after")
    """
    server.routes["/a"] = {}
    found = await executed(store, *python(job))
    assert (found.run.id, [step.name for step in found.steps]) == (1, ["inner", "fetch"])
    assert [(x.call or x.message, x.step) for x in found.lines if x.message[:4] != "Step"] == [
        *(("unprinted", 2), ("root:printed", 2), (1, 2), ("plain", 2), ("after", 0))
    ]
    assert found.process.stderr == "WARNING:root:printed\n"


@pytest.mark.parametrize("under_exec", [True, False], ids=["exec", "api"])
async def test_numbers_enums_and_bytes_are_taken_as_text(store, under_exec):
    job = python("""
        import enum, runglass
        class Word(str, enum.Enum):
            PIN = "open-sesame"
        with runglass.run("job", group=7) as run:
            run.secret("PIN", Word.PIN)
            run.secret("RAW", b"other-word")
            run.secret("UNSET", None)
            run.payload("None open-sesame other-word", label=2026)
            run.report(1, "failed", 404)
    """)
    if under_exec:
        await executed(store, *job)
    else:
        subprocess.run(job, check=True)
    run = (await recorded(store)).run
    payload = await store.read(payloads.get, run.id, run.payloads)
    assert (payload.label, payload.data.decode()) == ("2026", "None ‹PIN› ‹RAW›")
    assert [o.detail for o in await store.read(operations.page, run.id, 0, 9)] == ["404"]
