import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.actions.pipelines import definition_of
from runglass.actions.resolving import resolve
from runglass.capture.importers.journal_format import Content
from runglass.formats.curl import command_for
from runglass.insight.summary import summarise
from runglass.model.errors import InputError, RunglassError
from runglass.model.events import Attempting, CursorSaved, TokensUsed
from runglass.model.logs import LogLine
from runglass.model.operations import Operation, Outcome, Write, WriteState
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.schedules import RetrySchedule
from runglass.model.status import Category, Kind, Level, Status, Trigger
from runglass.model.transactions import Body, BodyState
from runglass.record.sealing import unseal_transaction
from runglass.store import (
    definitions,
    failures,
    logs,
    operations,
    payloads,
    pruning,
    runs,
    transactions,
)
from tests.capture.importers.samples import (
    START,
    exported,
    failing_trace,
    import_all,
    imported,
    rows,
    spans_document,
)
from tests.support.factories import add_run, call, everything_stored
from tests.support.pipelines import install


def fill(recording):
    recording.masker.declare("ERP_TOKEN", "very-secret-1")
    recording.log(Level.INFO, "token=very-secret-1 \x1b[31mred\x1b[0m \u2028 \0")
    recording.emit(Step(1, "fetch", "http", Status.SUCCESS, None, None, START + 1, START + 9, 1, 2))
    fetched = call(
        reply=b'{"usage": {"total_tokens": 7}}', headers=[("X-Odd", "caf\udce9")], step=1
    )
    fetched.request.body = Body(b"par", BodyState.CUT, original_size=9)
    recording.transaction(replace(fetched, started_at=START + 2, timings={"wait": 1.5}))
    recording.payload(Payload(b'{"password": "hunter22", "n": 1.10}', 1, origin="c2VhbGVk"))
    recording.payload(Payload(bytes(range(256)) * 300, 1, "image/png", "a.png"))
    recording.emit(
        Step(2, "push", "http", Status.FAILED, 1, None, START + 10, START + 30, 2, 0, 1, "429")
    )
    headers = [("Authorization", "Bearer very-secret-1")]
    pushed = call("POST", status=429, headers=headers, body=b"\xff\0", step=2, attempt=2)
    recording.transaction(replace(pushed, started_at=START + 11, duration_ms=4.25))
    recording.operation(Operation(START + 16, 2, "ORD-1", Outcome.FAILED, "http", "429", 2, True))
    recording.emit(Write("a", "push", "ORD-1", WriteState.UNKNOWN, START + 17, call=2))
    recording.emit(Write("b", "push", "ORD-2", WriteState.DONE, START + 18))
    recording.log_lines([LogLine(START + 20, Level.ERROR, "Traceback\n  here\n" + "x" * 70_000, 2)])
    recording.log_lines([LogLine(START + 30, Level.ERROR, "Run failed")])
    recording.emit(Step(3, "never", "map", Status.SKIPPED, 2))
    for event in (TokensUsed(5), Attempting(2, 3), CursorSaved("7")):
        recording.emit(event)


async def failed_retry(store):
    first = await add_run(store, "order-sync", Status.FAILED)
    end = {
        "error": "429",
        "category": Category.EXTERNAL,
        "failed_step": 2,
        "failed_call": 2,
        "cpu_ms": 3,
    }
    return await add_run(
        store,
        "order-sync",
        Status.FAILED,
        at=START,
        fill=fill,
        end=end,
        trigger=Trigger.RETRY,
        kind=Kind.SYNC,
        group="shop",
        revision=12,
        retry_of=first.id,
        retry_schedule=RetrySchedule(attempts=3, every_ms=60_000),
        ledger="order-sync/production",
        details={"sealed_command": "c2VhbGVk", "dry_run": True},
    )


def contents(sql, run):
    items = [replace(payloads.get(sql, run.id, n + 1), origin="") for n in range(run.payloads)]
    calls = [transactions.get(sql, run.id, n + 1) for n in range(run.transactions)]
    return (
        runs.steps(sql, run),
        logs.read(sql, run.id, 0, 10**9),
        [replace(sealed, sealed=None) for sealed in (*items, *calls)],
        operations.page(sql, run.id, 0, 10**9),
    )


async def test_export_then_import_loses_nothing(store, elsewhere):
    original = await failed_retry(store)
    journal = await exported(store, original)
    copy = await imported(elsewhere, journal)
    local = ("id", "revision", "retry_of", "retry_limit", "next_retry_at", "ledger", "details")
    assert replace(copy, **{name: getattr(original, name) for name in local}) == original
    assert await elsewhere.read(contents, copy) == await store.read(contents, original)
    summary = await elsewhere.read(summarise, copy)
    assert (summary.writes_done, summary.writes_unknown) == (1, 1)
    assert await exported(elsewhere, copy) == journal


async def test_secrets_stay_masked_and_their_originals_stay_behind(store, elsewhere):
    journal = await exported(store, await failed_retry(store))
    for secret in (b"very-secret", b"hunter22", b"sealed", b"c2VhbGVk"):
        assert secret not in journal
    copy = await imported(elsewhere, journal.replace(b"Traceback", b"password=added-later"))
    assert b"added-later" not in everything_stored(elsewhere.home)
    pushed = await elsewhere.read(transactions.get, copy.id, 2)
    assert command_for(pushed).variables == ["ERP_TOKEN"]
    with pytest.raises(RunglassError, match="not kept here"):
        unseal_transaction(elsewhere.home, pushed)


async def test_an_imported_run_touches_nothing_local(store, elsewhere):
    journal = await exported(store, await failed_retry(store))
    neighbour = await add_run(elsewhere, "order-sync", Status.FAILED)
    copy = await imported(elsewhere, journal)
    assert await elsewhere.read(runs.get, neighbour.id) == neighbour
    assert (copy.retry_of, copy.revision, copy.next_retry_at) == (None, None, None)
    assert copy.details["imported"] is True
    assert copy.details["origin"]["revision"] == 12
    assert set(rows(elsewhere, "writes", "ledger")) == {(f"imported:{copy.uuid}",)}
    assert rows(elsewhere, "cursors") == []
    assert rows(elsewhere, "outbox", "run_id") == [(neighbour.id,)]


async def test_a_journal_reads_step_by_step(store):
    events = map(json.loads, (await exported(store, await failed_retry(store))).splitlines())
    assert [f"{event['event']} {event.get('step', '')}".strip() for event in events] == [
        *("journal", "run_started", "log"),
        *("step_started fetch", "call fetch", "log fetch", "payload fetch", "payload fetch"),
        *("step_finished fetch", "step_started push", "call push", "log push", "item push"),
        *("write push", "write push", "log push", "log push", "log push", "step_finished push"),
        *("log", "step_finished never", "run_finished"),
    ]


@pytest.mark.parametrize("status", [Status.PENDING, Status.RUNNING, Status.PAUSED])
async def test_a_run_that_had_not_ended_is_imported_as_stopped(store, elsewhere, status):
    run = await add_run(store, status=status)
    copy = await imported(elsewhere, await exported(store, run))
    assert (copy.status, copy.error) == (Status.STOPPED, f"It was {status} when it was exported")
    assert copy.uuid != run.uuid


async def test_a_step_that_was_running_does_not_stay_so(store, elsewhere):
    step = Step(1, "fetch", "http", started_at=START, items_in=4)
    run = await add_run(store, status=Status.RUNNING, at=START, fill=lambda r: r.emit(step))
    (copy,) = await elsewhere.read(
        runs.steps, await imported(elsewhere, await exported(store, run))
    )
    assert (copy.status, copy.items_in) == (Status.STOPPED, 4)


@pytest.mark.parametrize("status", [Status.RUNNING, Status.SUCCESS])
async def test_a_journal_adds_nothing_where_its_run_is(store, status):
    run = await add_run(store, status=status)
    (again,) = await import_all(store, await exported(store, run))
    assert (again.run, again.changed) == (run, False)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: data.rindex(b"\n{")], "cut short after line 21"),
        (lambda data: data[:-9], "Line 22: Not valid JSON at column"),
        (lambda data: data + data, "Line 23: .*[Aa] journal holds one run"),
        (lambda data: data.replace(b'"version":1', b'"version":2'), "format version 2"),
        (
            lambda data: data.replace(b'"n":1,"method"', b'"n":2,"method"'),
            "call 1 should come next",
        ),
        (lambda data: data.replace(b'"failed_call":2', b'"failed_call":9'), "call 3 is missing"),
        (lambda data: data.replace(b'"end":', b'"end":' + b"9" * 30), "does not fit"),
        (lambda data: data.replace(b"Bearer ", b""), "mask of ERP_TOKEN does not fit"),
        (
            lambda data: data.replace(b'"level":"error"', b'"level":5'),
            "Line 12: level: Expected str",
        ),
    ],
)
async def test_a_damaged_journal_is_refused_whole(store, elsewhere, damage, message):
    journal = await exported(store, await failed_retry(store))
    with pytest.raises(InputError, match=message):
        await imported(elsewhere, damage(journal))
    assert rows(elsewhere, "runs") == []


@given(st.binary() | st.text().map(str.encode))
def test_any_bytes_come_back(data):
    assert Content.of(Body(data)).body().data == data


@pytest.mark.sqlite_only  # It needs two stores.
async def test_a_journal_carries_the_definition_and_the_resolution(engine, elsewhere):
    steps = "steps: [{id: a, http: {url: '{{ vars.api }}/none', auth: {bearer: typed-secret-1}}}]"
    run = await engine.run(steps)
    await resolve(engine.store, [run.id], "The shop moved it")
    journal = await exported(engine.store, await engine.store.read(runs.get, run.id))
    install(elsewhere.home, "steps: [{id: a, map: 1}]")
    copy = await imported(elsewhere, journal)

    shown = await definition_of(elsewhere, copy)
    assert shown.revision.source == (await definition_of(engine.store, run)).revision.source
    assert b"typed-secret-1" not in journal and "+steps: [{id: a, map: 1}]" in shown.changes
    assert (await elsewhere.read(failures.resolution, copy.id)).note == "The shop moved it"
    assert await exported(elsewhere, copy) == journal
    with pytest.raises(RunglassError, match="No definition of job"):
        await elsewhere.read(definitions.get, "job")

    assert await elsewhere.read(pruning.unused_revisions) == []
    await elsewhere.write(lambda sql: sql.execute("UPDATE runs SET uuid = 'gone'"))
    assert await elsewhere.read(pruning.unused_revisions) == [(f"imported:{copy.uuid}", 1)]


async def test_the_journal_of_a_trace_is_the_same_after_an_import(store, elsewhere):
    journal = await exported(store, await imported(store, spans_document(*failing_trace())))
    assert await exported(elsewhere, await imported(elsewhere, journal)) == journal
    assert not (await import_all(elsewhere, journal))[0].changed
