"""A recorded job that ends while the database is out of reach."""

import asyncio
import stat
import sys

import pytest

import runglass as api
from runglass.actions.doctor import examine
from runglass.capture import losses
from runglass.config.store_address import StoreAddress
from runglass.formats.needle import Needle
from runglass.model import times
from runglass.model.events import RunFinished, RunQueued
from runglass.model.filters import Filter
from runglass.model.runs import Step
from runglass.model.status import Level, Status, Trigger
from runglass.record.recorder import Recorder
from runglass.record.sealing import unseal_transaction
from runglass.store import (
    database,
    indexer,
    liveness,
    operations,
    outbox,
    payloads,
    queue,
    runs,
    search,
    search_index,
    transactions,
)
from runglass.store.compression import decompress
from runglass.store.database import Store
from runglass.store.postgres import schema
from tests.support.cli import runglass, runglass_json
from tests.support.factories import call, messages
from tests.support.processes import PATIENCE, waiting_for
from tests.support.receiving import all_runs, runs_become
from tests.support.waiting import until

BACK = "Its process was only out of reach, so the run goes on"


@pytest.fixture
def far(store, link, monkeypatch):
    """From here on, `home` reaches the database through `link`. `store` stays connected."""
    monkeypatch.setenv("RUNGLASS_STORE", link.url)
    monkeypatch.setattr(losses, "_SHARED_PATIENCE_SECONDS", 0)
    return store.home


def begin(recorder, name="job"):
    return recorder.begin(RunQueued(name, Trigger.API, times.now()))


def record_in_outage(home, link, name="job"):
    link.cut()
    with api.run(name, home=home.path) as run:
        run.payload({"order": 7})
    link.mend()
    return home.unsent_files()[-1]


async def give_up_on(store, name):
    """As another host does, which can't see the job's lock, once its lease has run out."""
    (store.home.locks / name).unlink(missing_ok=True)
    await store.write(lambda sql: sql.execute("DELETE FROM leases"))
    assert await liveness.fail_lost_runs(store) == [1]


async def ends_in_outbox(store):
    return [(entry.run_id, entry.event) for entry in await store.read(outbox.after, 0, 9)]


async def test_a_command_that_never_reached_the_database_is_stored_by_the_next(store, host, link):
    link.cut()
    far = host("far", bare=True, url=link.url)
    job = far.start("exec", "--name", "first", "--", "sh", "-c", "echo hi; exit 3")
    assert await job.ends() == 3
    [file] = far.home.unsent_files()
    assert job.said.startswith(f"hi\nrunglass: This run waits in {file}, until runglass next")
    assert "Cannot reach the store" in job.said

    link.mend()
    job = far.start("exec", "--name", "second", "true")
    assert (await job.ends(), job.said) == (0, "")
    ended = [(run.name, run.status, run.exit_code, run.host) for run in await all_runs(store)]
    assert ended == [("first", Status.FAILED, 3, "far"), ("second", Status.SUCCESS, 0, "far")]
    assert (await messages(store, 1))[0] == "hi"
    assert far.home.unsent_files() == []


async def test_a_database_that_hangs_holds_up_neither_a_job_nor_its_exit(
    store, far, link, monkeypatch
):
    monkeypatch.setattr(database, "_SILENCE_SECONDS", 1)
    monkeypatch.setitem(schema._CLIENT, "connect_timeout", 2)
    with Recorder(far) as recorder:
        recording = begin(recorder)
        await recording.commit()
        link.hang()
        for _ in range(300):
            recording.log(Level.INFO, "x" * 60_000)
        recording.finish(RunFinished(Status.SUCCESS, times.now()))
        recorder.close(patience=0)
    assert far.unsent_files() == [recording.kept_in]
    link.mend()
    async with Store(far) as again:
        await again.deliver_unsent()
    [run] = await all_runs(store)
    assert (run.status, run.log_lines) == (Status.SUCCESS, 300)


def test_migrating_leaves_no_waiting_run_behind(far, link, tmp_path):
    record_in_outage(far, link)
    target = tmp_path / "new-home"
    assert "would lack 1 run" in runglass("migrate", target, expect=1).stderr
    runglass("ls")
    assert "verified 1 run" in runglass("migrate", target).stderr


async def test_all_of_a_run_waits_masked_and_private_and_serve_stores_it(store, far, link, fleet):
    await fleet.serve()
    link.cut()
    with api.run("job") as run, run.step("push"):
        run.secret("TOKEN", "s3cret-token-1")
        run.payload(b"s3cret-token-1" + bytes(600_000))
        run.report("ORD-1 s3cret-token-1", "needs_review", "odd")
        run.tokens(12)
    [file] = far.unsent_files()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert b"ORD-1" in (kept := decompress(file.read_bytes()))
    assert b"s3cret" not in kept

    link.mend()
    [stored] = await runs_become(store, "", Status.WARNINGS)
    assert stored.tokens == 12
    assert [step.name for step in await store.read(runs.steps, stored)] == ["push"]
    assert (await store.read(payloads.get, 1, 1)).data == "‹TOKEN›".encode() + bytes(600_000)
    assert (await store.read(operations.page, 1, 0, 9))[0].item == "ORD-1 ‹TOKEN›"


async def test_the_true_end_replaces_a_failure_for_silence(store, far, link):
    recorder = Recorder(far)
    recording = begin(recorder)
    recording.emit(step := Step(1, "push", "python", started_at=1))
    recording.log(Level.INFO, "before")
    await recording.commit()
    link.cut()
    recording.transaction(call(headers=[("Authorization", "Bearer s3cret-token-1")]), logged=False)
    await until(lambda: recorder.problem)
    recording.log(Level.INFO, "during")
    step.status = Status.SUCCESS
    recording.emit(step)
    recording.finish(RunFinished(Status.SUCCESS, ended_at := times.now()))
    recorder.close(patience=0)
    await give_up_on(store, recorder.name)
    await indexer.catch_up(store)

    link.mend()
    runglass("ls")
    run = await store.read(runs.get, 1)
    assert (run.status, run.finished_at, run.details) == (Status.SUCCESS, ended_at, {})
    assert (run.error, run.failure_category, run.failed_step) == (None, None, None)
    assert await store.read(runs.steps, run) == [step]
    assert await messages(store, 1) == ["before", liveness.LOST, BACK, "during"]
    sent = unseal_transaction(far, await store.read(transactions.get, 1, 1))
    assert sent.request.headers == [("Authorization", "Bearer s3cret-token-1")]
    assert await ends_in_outbox(store) == [(1, "success")]
    assert runglass_json("problems") == []
    await indexer.catch_up(store)
    assert await store.read(search_index.check) == []
    hits = (await store.scan(search.search, Needle("unexpectedly"), Filter())).hits
    assert [hit.place for hit in hits] == ["log"]


async def test_a_job_that_outlives_being_given_up_is_recorded_to_its_end(
    store, host, link, tmp_path
):
    job = host("far", bare=True, url=link.url).start("exec", "--", *waiting_for(tmp_path / "end"))
    await runs_become(store, "", Status.RUNNING)
    link.cut()
    await give_up_on(store, "none")
    link.mend()
    await until(lambda: store.read(lambda sql: sql.rows("TABLE leases")), PATIENCE)
    (tmp_path / "end").touch()
    assert (await job.ends(), job.said) == (0, "began\nended\n")
    await runs_become(store, "", Status.SUCCESS)
    assert (await messages(store, 1))[-1] == "ended"


async def test_a_request_to_stop_outlasts_the_silence(store, far, link):
    with Recorder(far) as recorder:
        recording = begin(recorder)
        recording.emit(Step(1, "push", "python"))
        await recording.commit()
        link.cut()
        await store.write(queue.request_stop, 1, "ops")
        await give_up_on(store, recorder.name)
        link.mend()
        await recording.commit()
        run = await store.read(runs.get, 1)
        assert (run.status, run.finished_at) == (Status.STOPPING, None)
        assert await store.read(runs.steps, run) == [Step(1, "push", "python")]


async def test_a_file_that_many_find_at_once_or_again_is_stored_once(store, far, link):
    file = record_in_outage(far, link)
    kept = file.read_bytes()
    async with Store(far) as one, Store(far) as other:
        await asyncio.gather(liveness.fail_lost_runs(one), liveness.fail_lost_runs(other))
        assert not file.exists()
        file.write_bytes(kept)  # As if its deletion was lost in a crash.
        await liveness.fail_lost_runs(one)
    assert [(run.status, run.payloads) for run in await all_runs(store)] == [(Status.SUCCESS, 1)]
    assert await ends_in_outbox(store) == [(1, "success")]
    assert far.unsent_files() == []


async def test_an_end_whose_commit_got_no_answer_is_not_stored_again(store, far, link):
    recorder = Recorder(far)
    recording = begin(recorder)
    await recording.commit()
    link.cut_after = b"end_write"
    recording.finish(RunFinished(Status.SUCCESS, times.now()))
    recorder.close(patience=0)
    await runs_become(store, "", Status.SUCCESS)
    assert len(far.unsent_files()) == 1
    link.mend()
    runglass("ls")
    assert (await ends_in_outbox(store), far.unsent_files()) == ([(1, "success")], [])


async def test_a_process_that_goes_on_stores_what_it_kept(store, far, link):
    with Recorder(far) as recorder:
        long, short = begin(recorder, "long"), begin(recorder, "short")
        await long.commit()
        link.cut()
        long.log(Level.INFO, "during")
        short.finish(RunFinished(Status.SUCCESS, times.now()))
        assert recorder.flush(patience=0).exception()
        assert (far.unsent_files(), long.kept_in) == ([short.kept_in], None)
        link.mend()
        await runs_become(store, "", Status.RUNNING, Status.SUCCESS)
        await long.commit()
        assert await messages(store, 1) == ["during"]


async def test_only_a_writer_of_the_same_store_takes_it(store, far, link, postgres, monkeypatch):
    file = record_in_outage(far, link)
    assert runglass_json("ls", "--readonly") == []
    for other in ("sqlite", postgres.url(postgres.new_database(like="prepared"))):
        monkeypatch.setenv("RUNGLASS_STORE", other)
        assert runglass_json("ls") == []
        assert f"1 run for another store waits in {file.parent}" in runglass("doctor").stdout
    monkeypatch.setenv("RUNGLASS_STORE", link.url.replace("owner", "owner:new") + "?sslmode=allow")
    assert [run["name"] for run in runglass_json("ls")] == ["job"]


def test_addresses_that_differ_only_in_their_options_may_be_different_stores(home):
    urls = ("?service=a", "?service=b", "/x?host=a", "/x?host=b", "ann@db", "bob@db")
    assert len({StoreAddress(home, f"postgresql://{url}").digest for url in urls}) == len(urls)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda _: b"", bytes.swapcase])
async def test_a_damaged_file_stops_no_job_and_no_other_file(store, far, link, damage):
    file = record_in_outage(far, link, "damaged")
    record_in_outage(far, link, "sound")
    file.write_bytes(damage(file.read_bytes()))
    done = runglass("exec", "echo", "hi")
    assert (done.stdout, done.stderr) == ("hi\n", "")
    assert [run.name for run in await all_runs(store)] == ["sound", "echo"]
    [left] = far.unsent_files()
    assert f"{left} is damaged" in [finding.message async for finding in examine(far)]


async def test_doctor_counts_what_waits_while_the_database_is_down(far, link):
    file = record_in_outage(far, link)
    link.cut()
    found = [(f.state, f.message) async for f in examine(far) if f.subject == "unsent"]
    assert found == [("warning", f"1 run waits in {file.parent}")]


def test_a_run_that_cannot_be_kept_either_says_so(far, link, capfd):
    far.unsent.touch()
    link.cut()
    with api.run("job"):
        pass
    assert capfd.readouterr().err.startswith("runglass: This run was not recorded. Cannot reach")


async def test_a_start_with_nothing_waiting_imports_nothing_for_it(store, fleet):
    job = fleet.spawn(sys.executable, "-X", "importtime", "-m", "runglass", "exec", "true")
    assert await job.ends() == 0
    assert "runglass.store.writer" in job.said
    assert "unsent" not in job.said
    assert "silent_jobs" not in job.said
