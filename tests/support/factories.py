"""Runs made through the product's own write path."""

import sqlite3
from contextlib import closing, suppress

import zstandard

from runglass.config.store_address import StoreAddress
from runglass.model import times
from runglass.model.events import RunFinished, RunQueued
from runglass.model.status import Status, Trigger
from runglass.model.transactions import Body, Request, Response, Transaction
from runglass.record.masking import Masker
from runglass.record.recording import Recording
from runglass.store import logs, runs, writer
from tests.support import direct


async def add_run(
    store, name="job", status=Status.SUCCESS, *, at=None, took=1000, fill=None, end=None, **queued
):
    """Store a run. `fill(recording)` adds its content; `end` holds fields of RunFinished."""
    at = times.now() if at is None else at
    recording = Recording(store.home, Masker({}), clock=lambda: at)
    recording.emit(RunQueued(name, queued.pop("trigger", Trigger.MANUAL), at, **queued))
    if status is not Status.PENDING:
        recording.start()
    if fill:
        fill(recording)
    if status not in (Status.PENDING, Status.RUNNING):
        recording.emit(RunFinished(status, at + took, **(end or {})))
    return await store.read(runs.get, await store.write(writer.apply, recording.take()))


def call(
    method="GET", url="http://127.0.0.1:9/a", status=200, headers=(), body=b"", reply=b"", **more
):
    response = Response(status, "", [("Content-Type", "application/json")], Body(reply))
    request = Request(method, url, list(headers), Body(body))
    return Transaction(request, times.now(), response, failed=status >= 400, **more)


async def messages(store, run_id):
    return [line.message for line in await store.read(logs.read, run_id, 0, 10**9)]


def everything_stored(home):
    """Every value in the store, decompressed where it is compressed."""
    found = []
    if StoreAddress.of(home).url:
        return _unpacked(direct.blocking(home, _all_values))
    with closing(sqlite3.connect(home.database)) as connection:
        connection.text_factory = bytes
        # A virtual table has no page of its own: what it holds is in plain tables.
        tables = connection.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        )
        for (table,) in tables.fetchall():
            for row in connection.execute(f'SELECT * FROM "{table.decode()}"'):
                found += row
    return _unpacked(found)


def _all_values(sql):
    tables = sql.column("SELECT tablename FROM pg_tables WHERE schemaname = 'runglass'")
    values = [value for table in tables for row in sql.rows(f"TABLE {table}") for value in row]
    return [value if isinstance(value, bytes) else str(value).encode() for value in values]


def _unpacked(values):
    found = [value for value in values if isinstance(value, bytes)]
    for value in found[:]:
        with suppress(zstandard.ZstdError):
            found.append(zstandard.decompress(value))
    return b"\n".join(found)
