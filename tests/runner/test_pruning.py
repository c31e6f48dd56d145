import os
import subprocess
import sys

import pytest

from runglass.config.retention import Retention
from runglass.config.settings import load_settings
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.payloads import Payload
from runglass.model.status import Kind, Level, Status
from runglass.runner.pruning import prune
from runglass.runner.retries import make_retry
from runglass.store import ageing, indexer, pruning, runs, search_index, transactions, upkeep
from tests.support import direct
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, call, everything_stored, messages
from tests.support.notifying import Post, configure, hook, listed
from tests.support.server import HANG_UP, Reply
from tests.support.serving import serving
from tests.support.soak import scale
from tests.support.waiting import until

SYNC = """
kind: sync
steps:
  - id: read
    http: {url: "{{ vars.api }}/rows", items: "{{ body }}"}
    checkpoint: {cursor: "{{ item.n }}"}
  - {id: push, http: {method: POST, url: "{{ vars.api }}/in", json: "{{ item }}"}}
"""
PUSH = """
steps:
  - {id: read, http: {url: "{{ vars.api }}/rows", items: "{{ body }}"}}
  - {id: push, http: {method: POST, url: "{{ vars.api }}/in", json: "{{ item }}"}}
"""
RECORDER = """
import logging, sys, select, runglass
with runglass.run("live"):
    lines = 0
    while not select.select([sys.stdin], [], [], 0.002)[0]:
        logging.warning("line %d", lines := lines + 1)
        if lines == 1:
            print(flush=True)
print(lines)
"""


def days_ago(days):
    return times.now() - days * times.DAY


async def prune_later(store, days=400, **settings):
    return await prune(store, Retention.model_validate(settings), days_ago(-days), trust_clock=True)


async def left(store):
    return await store.read(lambda sql: sql.column("SELECT id FROM runs ORDER BY id"))


@pytest.fixture
def api(server):
    server.routes.update({"/rows": [{"n": 1}, {"n": 2}], "/in": {"ok": True}})
    return server


async def test_no_run_goes_unless_the_settings_say_so(store):
    await add_run(store, at=days_ago(5000))
    await prune_later(store)
    await prune_later(store, sync="1d")
    assert await left(store) == [1]


async def test_a_pipeline_s_age_wins_over_its_kind_s_and_that_over_the_default(store):
    for name, kind in (("a", Kind.SYNC), ("b", Kind.SYNC), ("c", Kind.APP), ("d", Kind.APP)):
        for age in (100, 40, 20):
            await add_run(store, name, kind=kind, at=days_ago(age))
    await prune_later(store, 0, sync="30d", default="90d", pipelines={"b": "10d", "d": "forever"})
    assert await left(store) == [3, 8, 9, 10, 11, 12]


@pytest.mark.parametrize(
    "text",
    [
        "sync = 30",
        "sync = '30'",
        "synk = '30d'",
        "size = 'big'",
        "sync = '3M'",
        "bodies = '6m'",
        "size = 20",
        "size = '20'",
    ],
)
def test_a_doubtful_age_or_budget_is_refused(home, text):
    home.settings.write_text(f"[retention]\n{text}")
    with pytest.raises(InputError, match=r"config\.toml:2"):
        load_settings(home)


async def test_runs_that_are_still_needed_stay_whole(engine, api):
    store = engine.store
    for status in (Status.PENDING, Status.RUNNING, Status.PAUSED):
        await add_run(store, "other", status)
    api.routes["/in"] = Reply(b"", 422)
    await engine.run("retry: {every: 1h}" + PUSH, "awaits")
    retried = await engine.run(PUSH, "retried")
    retry = await make_retry(store, await engine.plan(retried), "Queued")
    api.routes["/in"] = HANG_UP
    await engine.run(PUSH, "unknown")
    before = await left(store)
    plan = await prune_later(store, default="1d", bodies="1d", operations="1d", size="1KB")
    assert (await left(store), plan.contents, plan.operations) == (before, [], [])
    api.routes["/in"] = {}
    assert (await engine.execute(retry)).status is Status.SUCCESS


async def test_a_run_stays_while_its_retry_does(store):
    first = await add_run(store, status=Status.FAILED, at=days_ago(50))
    await add_run(store, status=Status.FAILED, at=days_ago(10), retry_of=first.id)
    assert (await prune_later(store, 0, default="30d")).spared == 1
    assert (await prune_later(store, 0, default="5d")).runs == [2, 1]


async def test_a_run_that_is_retried_while_pruning_is_left(store, monkeypatch):
    first = await add_run(store, status=Status.FAILED, at=days_ago(50))
    stale = await store.scan(ageing.plan, Retention(default="1d"), times.now())
    await add_run(store, status=Status.PENDING, retry_of=first.id)
    monkeypatch.setattr(ageing, "plan", lambda *_: stale)
    assert (await prune_later(store)).runs == [] and await left(store) == [1, 2]


@pytest.mark.parametrize("settings", [{"sync": "1d"}, {"bodies": "1d"}])
@pytest.mark.parametrize("later_step", ["", "  - {id: use, map: '{{ item.ok }}'}"])
async def test_a_pruned_sync_repeats_no_write(engine, api, settings, later_step):
    await engine.run(SYNC + later_step)
    plan = await prune_later(engine.store, **settings)
    assert (plan.runs or plan.contents) == ([] if later_step else [1])
    api.routes["/rows"] = [{"n": 2}, {"n": 3}]
    assert (await engine.run()).status is Status.SUCCESS
    assert [request.json["n"] for request in api.to("/in")] == [1, 2, 3]
    plan = await prune_later(engine.store, **settings)
    assert (plan.runs or plan.contents) == ([1] if later_step else [2])


async def test_no_row_of_a_pruned_run_is_left_anywhere(engine, api):
    store = engine.store
    configure(store.home, hook(api))
    api.routes["/rows"] = [{"n": n, "note": "zebrafish " * 5000} for n in range(3)]
    api.routes["/in"] = Reply({"error": "quokka"}, 422)
    async with (post := Post(store)).notifier:
        await engine.retry(await engine.run(PUSH))
        await engine.run("steps: [{id: a, map: 1}]")
        await post.turn()
    await indexer.catch_up(store)

    def tables_with_rows():
        tables = direct.blocking(store.home, upkeep.columns)
        return {table for table in tables if direct.rows(store.home, f"SELECT 1 FROM {table}")}

    assert tables_with_rows() > {
        "writes",
        "operations",
        "body_parts",
        "search_documents",
        "silences",
    }
    await prune_later(store, 30, default="1d")
    assert [item.run for item in await listed(store)] == [None, None]
    await prune_later(store, 91)
    # Any other table, also one added later, must be emptied with the runs.
    shared = {"labels", "tallies", "causes", "marks", "revisions"}
    assert tables_with_rows() <= shared
    assert b"quokka" not in everything_stored(store.home)
    assert b"zebrafish" not in everything_stored(store.home)
    assert await store.write(search_index.check) == []
    assert await store.read(lambda sql: sql.column("SELECT number FROM revisions")) == [2]


@pytest.mark.sqlite_only
async def test_each_table_of_runs_finds_a_run_s_rows_by_index(store):
    for table in await store.read(pruning.tables_of_runs):
        query = f"EXPLAIN QUERY PLAN DELETE FROM {table} WHERE run_id = 1"
        assert "SEARCH" in (await store.read(lambda sql, q=query: sql.rows(q)))[0][-1], table


async def test_expired_contents_are_said_to_have_expired(engine, api):
    store = engine.store
    api.routes["/rows"] = [{"n": 1, "password": "hunter2-9931"}, {"n": 2, "note": "okapi " * 9000}]
    api.routes["/in"] = Reply(b"", 422)
    run = await engine.run(PUSH)
    with_input = await engine.run(PUSH, input={"a": 1})
    await indexer.catch_up(store)
    await prune_later(store, bodies="7d", operations="7d")
    assert (await prune_later(store, bodies="7d", operations="7d")).contents == []
    assert b"okapi" not in everything_stored(store.home) and await engine.operations(run) == []
    assert (await store.read(transactions.get, run.id, 1)).sealed is None
    assert await store.write(search_index.check) == []
    assert "has expired" in runglass("payload", run.id, 1, expect=1).stderr
    assert "has expired" in runglass("curl", run.id).stderr
    shown = runglass("show", run.id).stdout
    assert "payloads expired" in shown and "operations expired" in shown
    assert "expired, and a retry needs its input" in (await engine.plan(with_input)).refusal
    assert "expired" in (await engine.plan(run, from_step="push")).refusal
    plan = await engine.plan(run)
    assert plan.starts_at == "read" and "expired" in " ".join(plan.sentences())
    api.routes["/in"] = {}
    assert (await engine.retry(run)).status is Status.SUCCESS


async def test_a_command_whose_line_has_expired_is_not_retried(store):
    runglass("exec", "--", "false", expect=1)
    await prune_later(store, bodies="1d")
    assert "expired" in runglass("retry", 1, "--yes", expect=1).stderr


async def test_a_run_of_many_slices(store):
    def fill(recording):
        for n in range(450):
            recording.payload(Payload(b'"gecko"', step=n % 2))
            recording.transaction(call("POST", body=b'{"password": "hunter2-%d"}' % n))

    run = await add_run(store, fill=fill)
    await prune_later(store, bodies="1d")
    assert (await store.read(transactions.get, run.id, 450)).sealed is None
    assert b"gecko" not in everything_stored(store.home)
    assert (await prune_later(store, default="1d")).runs == [run.id]


async def test_an_import_is_as_old_as_its_arrival(store, tmp_path):
    (log := tmp_path / "old.log").write_text("2019-01-01T00:00:00Z INFO long ago\n")
    runglass("import", log)
    assert (await prune_later(store, 0, default="30d")).runs == []
    assert (await prune_later(store, 31, default="30d")).runs == [1]


async def add_megabytes(store, ages):
    noise = os.urandom(1_000_000)
    for age in ages:
        item = Payload(noise, media_type="application/octet-stream")
        await add_run(store, at=days_ago(age), fill=lambda r, item=item: r.payload(item))


async def test_the_size_budget_takes_the_oldest_and_a_dry_run_takes_nothing(store):
    await add_megabytes(store, range(20, 0, -1))
    store.home.settings.write_text("[retention]\nsize = '10MB'")
    assert "Would delete 11 runs" in runglass("prune", "--dry-run").stdout
    assert len(await left(store)) == 20
    assert "Deleted 11 runs" in runglass("prune").stdout
    assert await left(store) == list(range(12, 21))
    assert await store.read(upkeep.used_bytes) < 10_000_000


@pytest.mark.sqlite_only
async def test_many_runs_of_a_megabyte_shrink_to_five_while_another_process_records(store):
    total = scale(80, 500)
    await add_megabytes(store, [50] * (total - 5) + [1] * 5)
    assert await store.read(upkeep.total_bytes) > total * 1_000_000
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", RECORDER], **pipes) as job:
        job.stdout.readline()
        await prune_later(store, 0, default="30d")
        size = store.home.database.stat().st_size
        written = int(job.communicate(b"\n")[0])
    assert size < 8_000_000 and await left(store) == list(range(total - 4, total + 2))
    assert await store.read(upkeep.total_bytes) < 16_000_000
    recorded = [line for line in await messages(store, total + 1) if "line " in line]
    assert len(recorded) == written
    assert (await store.read(runs.get, total + 1)).status is Status.SUCCESS


async def test_serve_applies_new_retention_without_a_restart(store):
    await add_run(store, at=days_ago(50), fill=lambda r: r.log(Level.INFO, "old"))
    async with serving() as service:
        store.home.settings.write_text("[retention]\npipeline = '30d'")
        await service.says("Pruned 1 run")
    assert runglass_json("ls") == []


async def test_without_serve_a_recorded_job_starts_the_pruning(store):
    await add_run(store, at=days_ago(50))
    store.home.settings.write_text("[retention]\ndefault = '30d'")
    runglass("exec", "--", "true")

    async def is_pruned():
        return await left(store) == [2]

    await until(is_pruned)


async def test_operations_may_outlast_the_rest_of_their_run(engine, api):
    store, settings = engine.store, {"default": "30d", "bodies": "7d", "operations": "180d"}
    api.routes.update({"/rows": [{"n": "okapi"}], "/in": Reply({"error": "No"}, 422)})
    run = await engine.run(PUSH)
    await add_run(store)
    await indexer.catch_up(store)
    plan = await prune_later(store, 31, **settings)
    assert (plan.runs, plan.records, plan.contents) == ([2], [1], [])
    assert (await prune_later(store, 32, **settings)).records == []
    assert [(row["step"], row["outcome"]) for row in runglass_json("ops")] == [("push", "failed")]
    assert (await engine.log(run), await engine.calls(run)) == ("", [])
    assert b"okapi" not in everything_stored(store.home)
    assert await store.write(search_index.check) == []
    assert "Its log, calls and payloads expired" in runglass("show", run.id).stdout
    assert "have expired" in runglass("curl", run.id, expect=2).stderr
    assert (await engine.plan(run)).starts_at == "read"
    assert (await prune_later(store, 181, **settings)).runs == [1]


@pytest.mark.parametrize("settings", [{"bodies": "1d"}, {"default": "1d", "operations": "9d"}])
async def test_what_has_expired_is_not_taken_for_a_change(engine, api, settings):
    await engine.run(PUSH)
    await prune_later(engine.store, 2, **settings)
    api.routes["/in"] = Reply({}, 422)
    run = await engine.run()
    for shown in (runglass(command, run.id).stdout for command in ("diff", "show")):
        assert "of run 1 have expired, and were not compared" in shown and " new" not in shown


async def test_a_summary_says_that_the_failed_run_has_lost_what_it_would_compare(engine, api):
    await engine.run(PUSH)
    api.routes["/in"] = Reply({}, 422)
    run = await engine.run()
    await prune_later(engine.store, 2, bodies="1d")
    assert "of run 2 have expired, and were not compared" in runglass("show", run.id).stdout


async def test_the_size_budget_takes_runs_that_stay_for_their_operations(engine, api):
    await engine.run(PUSH)
    plan = await prune_later(engine.store, 31, default="30d", operations="180d", size="1KB")
    assert (plan.runs, plan.records) == ([1], [])
