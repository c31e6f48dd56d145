"""Which processes on other machines are alive. Only the database's clock counts."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from runglass.model.errors import StoreError
from runglass.store.sql import Sql

if TYPE_CHECKING:
    from runglass.store.database import Store

_TERM = "CAST(coalesce(nullif(current_setting('runglass.lease', true), ''), '30s') AS interval)"
_JOB_TERMS = 10
"""Nobody can take over a recorded job, so there is no hurry to give up on one."""
_RENEWALS_PER_TERM = 6
_RETRY_SECONDS = 0.5

_last_outage = float("-inf")


def note_outage() -> None:
    global _last_outage
    _last_outage = time.monotonic()


def holders(sql: Sql) -> set[str]:
    """After an outage, everyone gets a whole term to come back in."""
    return set(
        sql.column(
            "SELECT name FROM leases WHERE expires_at > now()"
            f" OR now() - pg_postmaster_start_time() < {_TERM}"
            f" OR :calm_seconds < extract(epoch FROM {_TERM})",
            calm_seconds=min(time.monotonic() - _last_outage, 1e9),
        )
    )


@asynccontextmanager
async def kept(store: "Store", name: str) -> AsyncIterator[None]:
    async def keep_renewing(pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            try:
                pause = await store.alone("read", partial(_renew, name=name))
            except StoreError:
                pause = _RETRY_SECONDS

    renewing = asyncio.create_task(
        keep_renewing(await store.alone("read", partial(_renew, name=name)))
    )
    try:
        yield
    finally:
        renewing.cancel()
        if not store.outage:
            with suppress(StoreError):
                await store.alone("read", partial(_give_back, name=name))


def _renew(sql: Sql, name: str) -> float:
    """Returns the seconds until it is due again."""
    seconds: float = sql.value(
        f"INSERT INTO leases VALUES (:name, now() + :terms * {_TERM})"
        " ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at"
        f" RETURNING date_part('epoch', {_TERM})",
        name=name,
        terms=_JOB_TERMS if name.startswith("job-") else 1,
    )
    return seconds / _RENEWALS_PER_TERM


def _give_back(sql: Sql, name: str) -> None:
    sql.execute(
        "DELETE FROM leases WHERE name = :name OR expires_at < now() - interval '1 hour'", name=name
    )
