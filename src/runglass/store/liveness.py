"""Which processes are alive. Each holds a file lock, which the kernel frees however it dies."""

import fcntl
import os
import time
from contextlib import suppress
from typing import Self

from runglass.config.home import Home
from runglass.model import times
from runglass.model.events import RunFinished
from runglass.model.status import Category, Level, Status
from runglass.store import lifecycle
from runglass.store.database import Store
from runglass.store.sql import Sql

LOST = "The process that ran it ended unexpectedly"
_STALE_SECONDS = 60


def new_name(role: str) -> str:
    return f"{role}-{os.urandom(8).hex()}"


class Presence:
    """Shows other processes that the holder of a name is alive."""

    def __init__(self, home: Home, name: str) -> None:
        self.name = name
        self._path = home.locks / name
        self._descriptor = os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o644)
        os.fchmod(self._descriptor, 0o644)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        # For a person who wonders which process holds a run.
        os.write(self._descriptor, b"%d\n" % os.getpid())

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_alive(home: Home, name: str | None) -> bool:
    if not name:
        return False
    try:
        with (home.locks / name).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        # Held, or not ours to look at. A live run must never be declared dead.
        return True
    return False


def living(home: Home, role: str) -> list[str]:
    return [path.name for path in home.locks.glob(f"{role}-*") if is_alive(home, path.name)]


async def fail_lost_runs(store: Store) -> list[int]:
    """End the runs whose process is gone. Every front end calls this, so none needs a runner."""
    if store.readonly or not await store.read(_lost, store.home):
        return []
    failed = await store.write(_fail_lost, store.home)
    for path in store.home.locks.iterdir():
        with suppress(OSError):
            stale = time.time() - path.stat().st_mtime > _STALE_SECONDS
            if stale and not is_alive(store.home, path.name):
                path.unlink()
    return failed


def _lost(sql: Sql, home: Home) -> list[tuple[int, str]]:
    rows = sql.rows(
        "SELECT id, status, producer, supervisor FROM runs INDEXED BY runs_by_status"
        " WHERE status IN ('running', 'stopping')"
    )
    return [
        (run_id, status)
        for run_id, status, producer, supervisor in rows
        if not is_alive(home, producer) and not is_alive(home, supervisor)
    ]


def _fail_lost(sql: Sql, home: Home) -> list[int]:
    lost = _lost(sql, home)
    for run_id, status in lost:
        end_lost_run(sql, run_id, Status(status), LOST)
    return [run_id for run_id, _ in lost]


def end_lost_run(
    sql: Sql, run_id: int, status: Status, reason: str, category: Category = Category.RUNNER
) -> None:
    """End a run on behalf of a producer that no longer can."""
    now = times.now()
    if lifecycle.is_publishing(sql, run_id):
        end = RunFinished(Status.PAUSED, now, f"Publishing was interrupted. {reason}")
    elif status is Status.STOPPING:
        end = RunFinished(Status.STOPPED, now, "Stopped on request")
    else:
        end = RunFinished(Status.FAILED, now, reason, category)
    lifecycle.note(sql, run_id, now, Level.ERROR, reason)
    lifecycle.finish(sql, run_id, end)
