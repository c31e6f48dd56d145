"""Opening a store in PostgreSQL, and the ways in which it must match SQLite."""

import asyncio
import random

import psycopg
import pytest

from runglass.actions.doctor import examine
from runglass.config.store_address import StoreAddress
from runglass.formats.needle import Needle
from runglass.model.errors import InputError, StoreError
from runglass.model.filters import Filter
from runglass.model.status import Level, Status
from runglass.record import live_recording, recorder
from runglass.store import failures, indexer, marks, search, transactions, upkeep
from runglass.store.database import Store
from runglass.store.postgres import words
from runglass.store.postgres.connection import PostgresConnection
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, call


async def open_once(home, url):
    async with Store(home, address=StoreAddress(home, url)) as store:
        return await store.read(upkeep.columns)


async def test_many_open_an_empty_database_at_once_and_get_sqlites_tables(home, postgres):
    url = postgres.url(postgres.new_database())
    found = await asyncio.gather(*(open_once(home, url) for _ in range(6)))
    assert found == [await open_once(home, None)] * 6


async def test_a_newer_store_is_refused_untouched(home, postgres, database):
    postgres.execute(database, "UPDATE runglass.format SET version = 99")
    with pytest.raises(StoreError, match="has format 99"):
        await open_once(home, postgres.url(database))
    assert postgres.execute(database, "TABLE runglass.format") == [(99,)]


async def test_a_role_that_may_only_read_can_browse(store, postgres, database, monkeypatch):
    await add_run(store, "seen", Status.PENDING)
    postgres.execute(database, f"CREATE ROLE viewer_{database} LOGIN IN ROLE pg_read_all_data")
    monkeypatch.setenv("RUNGLASS_STORE", postgres.url(database, user=f"viewer_{database}"))
    assert [run["name"] for run in runglass_json("ls")] == ["seen"]
    assert "only" in runglass("stop", "1", expect=1).stderr


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("postgresql://owner:hunter2@127.0.0.1:{port}/absent", 'database "absent" does not exist'),
        ("postgresql://owner:hunter2@127.0.0.1:{port}/x?nonsense=1", "is not valid"),
        ("postgresql://owner:a@hunter2@127.0.0.1:{port}/x", "percent-encode"),
        ("postgresql://owner:a/hunter2@127.0.0.1:{port}/x", "percent-encode"),
        ("postgresql://127.0.0.1:{port}/x?user=nobody&password=hunter2", "does not exist"),
        ("postgresql://127.0.0.1:{port}?password=a@hunter2", "percent-encode"),
        ("mysql://owner:hunter2@127.0.0.1:{port}/x", "is not the address of a store"),
    ],
)
def test_a_bad_address_is_named_without_its_password(address, said, postgres, monkeypatch, home):
    monkeypatch.setenv("RUNGLASS_STORE", address.format(port=postgres.port))
    message = runglass("ls", expect=1).stderr
    assert said in message
    assert "hunter2" not in message
    assert not home.database.exists()


def test_settings_that_cannot_be_read_never_mean_the_local_file(home, monkeypatch):
    monkeypatch.delenv("RUNGLASS_STORE")
    home.settings.write_text('store = "postgresql://127.0.0.1:9/x"\nconcurrency = = 2\n')
    assert "Cannot tell which store to use" in runglass("ls", expect=1).stderr
    assert not home.database.exists()


async def test_text_that_postgresql_dislikes_is_stored(store):
    details = {"cwd": "a\0b \ud800 \\u", "until": "x"}
    await add_run(store, "job", details=details)
    sent = call("GET", "http://host/a\0b")
    failed = await add_run(
        store, "job", Status.FAILED, end={"error": "a\0b 100%s"}, fill=lambda r: r.transaction(sent)
    )
    assert failed.error == "a␀b 100%s"
    assert (await store.read(transactions.page, failed.id, 0, 1))[0].url == "http://host/a\x1ab"
    assert await store.read(failures.last_success, "job", "production") is None


async def test_words_past_the_limits_of_the_index_are_found(store, monkeypatch):
    async def found(text):
        await indexer.catch_up(store)
        results = await store.scan(search.search, Needle(text), Filter())
        return [hit.run.id for hit in results.hits]

    long = "ab+" * 20 + "é" + "x" * 250
    await add_run(store, fill=lambda recording: recording.log(Level.INFO, long))
    assert await found(long) == [1]
    monkeypatch.setattr(words, "_LARGEST_ENTRY", 10)
    await add_run(store, fill=lambda recording: recording.log(Level.INFO, "one rare word"))
    assert (await found("rare"), await found("absent")) == ([2], [])


async def test_a_small_run_holds_the_turn_to_write_for_few_round_trips(engine, monkeypatch):
    """Writers take turns, so these, times the network's delay, limit how many runs fit a second."""
    write, execute, trips = PostgresConnection.write, psycopg.Connection.execute, []
    writing = set()

    def in_turn(self, query, sql, **options):
        writing.add(self.driver)
        try:
            return write(self, query, sql, **options)
        finally:
            writing.discard(self.driver)

    def counted(self, statement, *values, **options):
        trips.extend([statement] * (self in writing))
        return execute(self, statement, *values, **options)

    steps = "steps: [{id: a, map: 1}, {id: b, map: 2}, {id: c, map: 3}]"
    await engine.run(steps)
    monkeypatch.setattr(PostgresConnection, "write", in_turn)
    monkeypatch.setattr(psycopg.Connection, "execute", counted)
    monkeypatch.setattr(recorder, "GATHER_SECONDS", 60)
    monkeypatch.setattr(live_recording, "GATHER_SECONDS", 60)
    await engine.run(steps)
    assert 10 < len(trips) <= 35


async def test_a_jobs_own_database_variables_do_not_reach_the_store(home, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "the-jobs-own")
    monkeypatch.setenv("PGOPTIONS", "-c statement_timeout=1234")
    async with Store(home) as store:
        assert await store.read(lambda sql: sql.value("SHOW statement_timeout")) == "0"
        assert not await store.read(lambda sql: sql.connection.driver.info.password)


async def test_the_longest_names_fit_an_index_and_what_does_not_is_not_tried_again(store):
    seeded = random.Random(1)

    def noise(length):
        return "".join(chr(seeded.randrange(0x20000, 0x2A000)) for _ in range(length))

    run = await add_run(store, noise(900), group=noise(900), environment=noise(900))
    assert len(run.name) == 200
    for name, value in ((noise(5000), 1), ("number", 2**64)):
        with pytest.raises(InputError, match="can't take that value"):
            await store.write(_mark_and_count, name, value)


def _mark_and_count(sql, name, value):
    marks.put(sql, name, 1)
    sql.execute("UPDATE runs SET tokens = :value", value=value)


async def test_doctor_speaks_of_the_database_and_minds_its_password(home):
    home.settings.write_text('store = "postgresql://me:hunter2@127.0.0.1/x"\n')
    home.settings.chmod(0o644)
    home.path.chmod(0o755)
    found = {finding.subject: finding async for finding in examine(home)}
    assert found["size"].message.startswith("Not checked")
    assert found["permissions"].message == f"{home.settings} is open to every user"
    assert "hunter2" not in repr(found)
