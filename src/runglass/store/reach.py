"""Whether anything has been getting through to a host."""

from typing import NamedTuple

from runglass.formats import words
from runglass.store.sql import Sql

_RECENT_CALLS = 10_000
_MAX_RUNS = 50


class Contact(NamedTuple):
    """A run's last call to a host."""

    run: int
    name: str
    time: int
    status: int | None


def contacts(sql: Sql, host: str, since: int, but_run: int) -> list[Contact]:
    """Newest first, among the store's most recent calls."""
    rows = sql.rows(
        "SELECT run_id, labels.name, time, answer, url FROM ("
        " SELECT run_id, started_at AS time, status AS answer, url, row_number() OVER ("
        "  PARTITION BY run_id ORDER BY started_at DESC, n DESC) AS recency FROM transactions"
        "  NOT INDEXED WHERE id > (SELECT max(id) FROM transactions) - :recent"
        "  AND started_at >= :since AND run_id != :run AND (status IS NOT NULL OR failed = 1)"
        "  AND instr(url, :host) > 0) AS calls"
        " JOIN runs ON runs.id = run_id JOIN labels ON labels.id = label_id"
        " WHERE recency = 1 ORDER BY time DESC LIMIT :limit",
        recent=_RECENT_CALLS,
        since=since,
        run=but_run,
        host=host.encode(errors="replace").decode(),
        limit=_MAX_RUNS,
    )
    return [Contact(*row[:4]) for row in rows if words.host(row[4]) == host]
