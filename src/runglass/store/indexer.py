"""Keeps the search index up to date, in a process of its own that nobody waits for."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.config.store_address import StoreAddress
from runglass.model.errors import StoreError
from runglass.store import background
from runglass.store.database import Store
from runglass.store.sql import Sql

# A search reads this much that is not indexed in less time than a process takes to start.
_DUE_ROWS = 300
_DUE_BYTES = 1024 * 1024
_SIZES = {
    "runs": "operations * 10",
    "log_chunks": "length(text)",
    "payload_chunks": "length(data)",
    "transactions": "length(detail)",
    "body_parts": "length(data)",
}
# A little only: a process that is starved while it holds the write lock holds up recording.
_NICENESS = 4
_PAUSE_SECONDS = 0.002


def is_due(sql: Sql) -> bool:
    """Whether enough is waiting to be worth indexing."""
    measures = "SELECT count(*), coalesce(sum(size), 0) FROM"
    rows, size = sql.rows(
        f"{measures} (SELECT {_SIZES['runs']} AS size FROM runs WHERE finished_at IS NOT NULL"
        f" AND id IN (SELECT run_id FROM search_waiting) LIMIT {_DUE_ROWS}) AS waiting"
    )[0]
    for table, measure in _SIZES.items():
        more_rows, more_size = sql.rows(
            f"{measures} (SELECT {measure} AS size FROM {table} WHERE id >"
            " coalesce((SELECT CAST(value AS BIGINT) FROM marks WHERE name = :mark), 0)"
            f" ORDER BY id LIMIT {_DUE_ROWS}) AS waiting",
            mark=f"search:{table}",
        )[0]
        rows, size = rows + more_rows, size + more_size
    return bool(rows >= _DUE_ROWS or size >= _DUE_BYTES)


async def start_if_due(store: Store) -> bool:
    """Start the indexing process, unless one is at work. It never fails, and never waits."""
    with suppress(StoreError, OSError):
        if not store.readonly and await store.read(is_due):
            home = store.home
            return background.start_once(home.store / "indexing", __spec__.name, str(home.path))
    return False


async def catch_up(store: Store) -> None:
    """Index all that can be. The write lock is held only for a few milliseconds at a time."""
    from runglass.store import search_index

    while store.address.exists() and (batch := await store.scan(search_index.prepare)):
        await store.write(search_index.apply, batch)
        await asyncio.sleep(_PAUSE_SECONDS)


async def _index(home: Home) -> None:
    if StoreAddress.of(home).exists():
        async with Store(home) as store:
            await catch_up(store)


if __name__ == "__main__":
    os.nice(_NICENESS)
    asyncio.run(_index(Home(Path(sys.argv[1]))))
