import asyncio
import random
import sys
import threading

import pytest

from runglass.formats.needle import Needle
from runglass.model import filters
from runglass.model.events import RunFinished, RunQueued
from runglass.model.payloads import Payload
from runglass.model.search import Mode, Place
from runglass.model.status import Level, Status, Trigger
from runglass.record.masking import Masker
from runglass.record.recording import Recording
from runglass.store import bodies, indexer, search, search_index, search_sources, writer
from runglass.store.database import Store
from tests.support.cli import runglass
from tests.support.factories import add_run, call, everything_stored
from tests.support.orders import TOKEN, operations, order_run
from tests.support.waiting import until


async def find(store, text, terms="", mode=Mode.WORDS, limit=0):
    return (await store.scan(search.search, Needle(text, mode), filters.parse(terms), limit)).hits


@pytest.fixture(params=["unindexed", "indexed", "walked"])
def labels(request, store, monkeypatch):
    """The same search, by each way that it can take."""
    if request.param == "walked":
        monkeypatch.setattr(search, "FEW_DOCUMENTS", 0)

    async def labels(text, terms="", **options):
        if request.param != "unindexed":
            await indexer.catch_up(store)
        return [(hit.run.id, hit.label) for hit in await find(store, text, terms, **options)]

    return labels


def logging(*lines):
    return lambda recording: [recording.log(Level.INFO, line) for line in lines]


def indexed_words(sql):
    if sql.connection.shared:
        return sql.column("SELECT DISTINCT unnest(tsvector_to_array(words)) FROM search_words")
    sql.execute("CREATE VIRTUAL TABLE temp.known USING fts5vocab(main, search_words, row)")
    return sql.column("SELECT term FROM known")


async def test_an_order_is_found_everywhere_in_time_order(store, labels):
    await order_run(store, "ORD-7", at=9000, failed=True)
    await order_run(store, "ORD-77", at=5000)
    await order_run(store, "ORD-7", "imported-later", at=1000)
    places = ["line 2", "payload 2", "request 2", "response 2", "operation 1"]
    assert await labels("ord-7") == [
        *((3, place) for place in places),
        *((1, place) for place in [*places, "step", "run"]),
    ]
    assert {run for run, _ in await labels("ord-7", "status:failed")} == {1}
    assert {run for run, _ in await labels("ord-7", "later")} == {3}
    assert {run for run, _ in await labels("ord-7", mode=Mode.PARTS)} == {1, 2, 3}
    assert {run for run, _ in await labels(r"ORD-\d\d", mode=Mode.REGEX)} == {2}
    assert await labels(r"\AORD-77\Z", mode=Mode.REGEX) == [(2, "operation 1")]


async def test_urls_headers_errors_and_file_names_are_searched(store, labels):
    def fill(recording):
        made = call(url=f"http://127.0.0.1:9/{'a/' * 1500}?q=inurl", headers=[("X-Id", "inheader")])
        made.error = "inerror"
        recording.transaction(made, logged=False)
        recording.payload(Payload(b"\0\1 inbinary", media_type="image/png", label="inname.png"))
        recording.payload(Payload("Müller".encode("utf-16"), 0, "text/csv; charset=utf-16"))
        recording.payload(Payload(b"Jos\xe9 " * 9000, 0, "text/csv; charset=latin-1"))

    await add_run(store, fill=fill)
    for text, label in {
        "inurl": "request 1",
        "x-id: inheader": "request 1",
        "inerror": "response 1",
        "inname.png": "payload 1",
        "müller": "payload 2",
        "josé": "payload 3",
    }.items():
        assert await labels(text) == [(1, label)]
    assert await labels("inbinary") == []


async def test_a_match_across_two_parts_of_a_body_is_one_hit(store, labels):
    body = b"x " * (bodies.PART_BYTES // 2 - 4) + b"ref 12345678 end" + b" y" * 9000
    await add_run(store, fill=lambda recording: recording.transaction(call(reply=body)))
    assert await labels("ref 12345678 end") == await labels("x") == [(1, "response 1")]
    assert await labels("1234") == await labels("5678") == []


async def test_the_limit_keeps_the_newest_matches(store, labels):
    for at in (3000, 1000, 2000):
        await add_run(store, at=at, fill=logging(*["tick"] * 1500))
    assert await labels("tick", limit=2) == [(1, "line 1499"), (1, "line 1500")]
    assert (await labels("tick", limit=1501))[0] == (3, "line 1500")
    for limit, more in ((4499, True), (4500, False)):
        found = await store.scan(search.search, Needle("tick"), filters.Filter(), limit)
        assert found.more is more


async def test_a_live_run_is_found_once_while_it_grows_and_after_it_ends(store, labels):
    recording = Recording(store.home, Masker({}))
    recording.emit(RunQueued("live", Trigger.EXEC, 1))
    recording.start()
    for number in range(1, 70):
        recording.log(Level.INFO, "heartbeat")
        operations("parcel")(recording)
        await store.write(writer.apply, recording.take())
        assert len(await labels("heartbeat")) == len(await labels("parcel")) == number
    recording.emit(RunFinished(Status.FAILED, 2, "ran aground"))
    await store.write(writer.apply, recording.take())
    assert len(await labels("heartbeat")) == len(await labels("parcel")) == 69
    assert await labels("aground") == [(1, "run")]


async def test_results_do_not_depend_on_how_far_the_index_has_got(store, monkeypatch):
    monkeypatch.setattr(search_index, "_BATCH_DOCUMENTS", 3)
    chance = random.Random(5)
    for _ in range(12):
        await order_run(store, f"ORD-{chance.randrange(3)}", at=chance.randrange(1, 10**6))
    await add_run(store, fill=operations(*[f"ORD-{n}" for n in range(4500)]))
    expected, steps = await find(store, "ORD-1"), 0
    while batch := await store.read(search_index.prepare):
        await store.write(search_index.apply, batch)
        await store.write(search_index.apply, batch)
        assert await find(store, "ORD-1") == expected
        steps += 1
    assert len(expected) > 10 and steps > 10
    assert await store.write(search_index.check) == []


async def test_an_indexed_search_reads_only_what_may_match(store, monkeypatch):
    for number in range(20):
        await order_run(store, f"ORD-{number + 1000}")
    await indexer.catch_up(store)
    read, passages = set(), search_sources.passages

    def noted(sql, document):
        read.add(document.run_id)
        return passages(sql, document)

    monkeypatch.setattr(search_sources, "passages", noted)
    async with Store(store.home, readonly=True) as reader:
        assert len(await find(reader, "ORD-1004")) == 5
        assert not await indexer.start_if_due(reader)
    assert read == {5}


async def test_no_secret_is_indexed_or_found(store):
    await order_run(store, "ORD-7")
    await indexer.catch_up(store)
    secret = TOKEN.removeprefix("tok-")
    words = await store.read(indexed_words)
    assert "bearer" in words and secret not in words
    assert await find(store, secret, mode=Mode.PARTS) == []


@pytest.mark.parametrize("backwards", [False, True])
async def test_forgotten_rows_leave_no_word_behind(store, backwards):
    def fill(recording):
        large = b"zanzibar \xe9 " * (bodies.PART_BYTES // 4)
        recording.payload(Payload(large, 0, "text/plain; charset=latin-1"))
        recording.transaction(call(body=large))

    await order_run(store, "zanzibar", failed=True)
    await add_run(store, fill=fill)
    await indexer.catch_up(store)

    def delete_all(sql):
        for table in list(search_sources.TABLES.values())[:: -1 if backwards else 1]:
            for key in sql.column(f"SELECT id FROM {table}"):
                search_index.forget(sql, table, [key])
                search_index.forget(sql, table, [key])
                sql.execute(f"DELETE FROM {table} WHERE id = :id", id=key)
        search_index.forget_runs(sql, [1, 2])
        for table in ("operations", "steps", "runs"):
            sql.execute(f"DELETE FROM {table}")

    await store.write(delete_all)
    await indexer.catch_up(store)
    while await store.write(search_index.shrink):
        pass
    assert await store.read(indexed_words) == []
    assert await store.write(search_index.check) == []
    assert b"anzibar" not in everything_stored(store.home)


async def test_a_run_that_changes_while_it_is_being_indexed_is_indexed_again(store):
    await add_run(store, "job", Status.FAILED, end={"error": "before"})
    await store.write(search_index.apply, await store.read(search_index.prepare))
    stale = await store.read(search_index.prepare)

    def change(sql):
        search_index.forget_runs(sql, [1])
        sql.execute("UPDATE runs SET error = 'after'")

    await store.write(change)
    await store.write(search_index.apply, stale)
    await indexer.catch_up(store)
    assert [hit.place for hit in await find(store, "after")] == [Place.RUN]


async def test_check_sees_a_gap_and_a_rebuild_mends_it(store):
    await order_run(store, "ORD-7")
    await indexer.catch_up(store)
    await store.write(lambda sql: sql.execute("DELETE FROM search_documents WHERE source = 2"))
    assert await store.write(search_index.check) == [
        "The search index lacks 1 of the rows of log_chunks"
    ]
    await store.write(search_index.rebuild)
    assert len(await find(store, "ORD-7")) == 5
    await indexer.catch_up(store)
    assert len(await find(store, "ORD-7")) == 5
    assert await store.write(search_index.check) == []


async def test_a_common_word_is_looked_up_for_the_newest_runs_only(store, monkeypatch):
    ids = [(await add_run(store, "common", fill=logging("common"))).id for _ in range(200)]
    await indexer.catch_up(store)
    monkeypatch.setattr(search, "FEW_DOCUMENTS", 0)
    monkeypatch.setattr(search, "WIDEST_GAP", 10)
    words, named = await store.read(lambda sql: sql.connection.words), []

    def holding(*arguments, ask=words.holding):
        named.extend(found := ask(*arguments))
        return found

    monkeypatch.setattr(words, "holding", holding)
    assert {hit.run.id for hit in await find(store, "common", limit=10)} == set(ids[-5:])
    assert len(named) <= 40


async def test_a_cancelled_scan_reads_no_further(store):
    for _ in range(40):
        await add_run(store, fill=logging("a line"))
    reports, begun, cancelled = [], threading.Event(), threading.Event()

    def report(results):
        reports.append(results.progress)
        begun.set()
        cancelled.wait()

    scan = asyncio.create_task(
        store.scan(search.search, Needle("z", Mode.PARTS), filters.Filter(), 0, report)
    )
    await until(begun.is_set)
    scan.cancel()
    await asyncio.wait([scan])
    cancelled.set()
    assert len(await find(store, "line")) == 40
    assert len(reports) == 1


async def test_exec_leaves_indexing_to_another_process_once_enough_is_waiting(store):
    runglass("exec", "--", sys.executable, "-c", "print('little')")
    assert not (store.home.store / "indexing").exists()
    for number in range(50):
        await order_run(store, f"ORD-{number}")
    assert await store.read(indexer.is_due)
    runglass("exec", "--", sys.executable, "-c", "print('more')")

    async def indexed():
        return await store.read(search_index.prepare) is None

    await until(indexed)
    assert not await store.read(indexer.is_due)
