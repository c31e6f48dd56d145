"""Which processes are alive.

Each holds a file lock, which the kernel frees however it dies. Other machines can't see that
lock, so on a shared database it also keeps renewing a lease.
"""

import errno
import fcntl
import os
import re
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from runglass.config.home import Home
from runglass.model.errors import StoreError, StoreFullError
from runglass.store.database import Store
from runglass.store.sql import Sql

_STALE_SECONDS = 60
# Names come from the store, and its writers can put links there. Neither may lead to other files.
_NAME = re.compile(r"[a-z]+-[0-9a-f]{16}")


def new_name(role: str) -> str:
    return f"{role}-{os.urandom(8).hex()}"


@asynccontextmanager
async def held(store: Store, name: str) -> AsyncIterator[str]:
    """Shows other processes that the holder of a name is alive."""
    path = store.home.locks / name
    try:
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o644)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StoreFullError(store.home.store) from None
        raise StoreError(f"Cannot write in {store.home.locks}: {error.strerror}") from None
    try:
        os.fchmod(descriptor, 0o644)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        with suppress(OSError):  # Only for a person who wonders which process holds a run.
            os.write(descriptor, b"%d\n" % os.getpid())
        if store.shared:
            from runglass.store.postgres import leases

            async with leases.kept(store, name):
                yield name
        else:
            yield name
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


def alive(sql: Sql, names: Iterable[str | None]) -> set[str]:
    """Those of the names whose holders are alive."""
    locks = {name: _is_locked(sql.connection.home, name) for name in names if name}
    leased = sql.connection.leased(sql) if None in locks.values() else ()
    return {name for name, locked in locks.items() if locked or (locked is None and name in leased)}


def living(sql: Sql, role: str) -> set[str]:
    """On any machine."""
    elsewhere = [name for name in sql.connection.leased(sql) if name.startswith(f"{role}-")]
    return alive(sql, elsewhere).union(living_here(sql.connection.home, role))


def living_here(home: Home, role: str) -> list[str]:
    return [path.name for path in home.locks.glob(f"{role}-*") if _is_locked(home, path.name)]


def clear_stale_locks(home: Home) -> None:
    for path in (path for path in home.locks.iterdir() if _NAME.fullmatch(path.name)):
        with suppress(OSError):
            stale = time.time() - path.lstat().st_mtime > _STALE_SECONDS
            if stale and not _is_locked(home, path.name):
                path.unlink()


def _is_locked(home: Home, name: str) -> bool | None:
    """None if this machine has no such lock."""
    if "/" in name or "\0" in name:
        return None
    try:
        lock = os.open(home.locks / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(lock)
    except FileNotFoundError:
        return None
    except OSError:
        # Held, or not ours to look at. A live run must never be declared dead.
        return True
    return False
