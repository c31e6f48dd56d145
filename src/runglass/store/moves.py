"""A shared database whose copy has taken over. Its ledgers are stale, so it runs no pipeline."""

from runglass.model.errors import StoreError
from runglass.store import marks, presence
from runglass.store.sql import Sql

_MARK = "moved-to"
STILL_HERE = f"NOT EXISTS (SELECT 1 FROM marks WHERE name = '{_MARK}')"


def progress(sql: Sql) -> list[int | None]:
    """Differs once a pipeline's run has been queued or has ended. Recorded jobs don't count."""
    return [*sql.rows("SELECT max(id), max(finished_at) FROM runs WHERE revision IS NOT NULL")[0]]


def hand_over(sql: Sql, successor: str, copied: list[int | None]) -> None:
    """Only to a copy that lacks no write, so that a trial never stops a database in use."""
    if marks.get(sql, _MARK) == successor:
        return
    refuse_if_moved(sql)
    if progress(sql) != copied:
        raise StoreError("Pipelines have run there since the copy was made, so migrate again")
    if presence.living(sql, "runner") or presence.living(sql, "worker"):
        raise StoreError("A runner is using that database, so stop it")
    marks.put(sql, _MARK, successor)


def refuse_if_moved(sql: Sql) -> None:
    if successor := marks.get(sql, _MARK):
        raise StoreError(
            f"The database has moved to {successor}, and would repeat the writes made since",
            f"To go on in it all the same: DELETE FROM runglass.marks WHERE name = '{_MARK}'",
        )
