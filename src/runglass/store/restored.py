"""A backup knows nothing of what was done after it, so a restored one starts nothing by itself."""

import json
from collections.abc import Collection

from runglass.config import keys
from runglass.config.home import Home
from runglass.model import times
from runglass.model.status import Status
from runglass.store import deliveries, liveness, marks, mending, runs
from runglass.store.sql import Sql

_WHO = "A restore from a backup"
_PAUSED_AT = "restored/paused"
"""The time on each pause that was made here, and on none that a person made."""
_KNOWN = "restored/known"
"""The pipelines that were paused, until those that are newer than the backup have been too."""
_KEY = "restored/public-key"


def hold(sql: Sql, pipelines: Collection[str]) -> None:
    """For a copy that no process uses. `pipelines` are the home's, which may never have run."""
    names, now = sorted({*mending.pipelines_that_ran(sql), *pipelines}), times.now()
    sql.execute(
        "UPDATE paused_pipelines SET since = :now WHERE since = :then",
        now=now,
        then=_paused_at(sql),
    )
    marks.put(sql, _PAUSED_AT, now)
    marks.put(sql, _KNOWN, json.dumps(names))
    _pause(sql, names)
    for run_id in sql.column(f"SELECT id FROM runs WHERE {runs.IS_EXECUTING}"):
        # As stopped, since a failure would be retried on schedule.
        reason = "It was running when the backup was made, and may have gone on to its end"
        liveness.end_lost_run(sql, run_id, Status.STOPPING, reason)
    mending.stop_queued(sql, sql.column("SELECT id FROM runs WHERE status = 'pending'"), _WHO)
    mending.cancel_retries(sql, _WHO)
    for number in sql.column("SELECT id FROM notifications WHERE status IN ('pending', 'running')"):
        deliveries.revoke(sql, number, _WHO.lower())
    mending.pass_over_outbox(sql)


def hold_newer(sql: Sql, pipelines: Collection[str]) -> None:
    """Once after a restore. Those written since the backup have run too, for all that it knows."""
    if known := marks.get(sql, _KNOWN):
        _pause(sql, set(pipelines).difference(json.loads(known), mending.pipelines_that_ran(sql)))
        marks.forget_others(sql, _KNOWN, set())


def notice(sql: Sql) -> tuple[str, str] | None:
    """Why pipelines are still paused, and what to do about it."""
    names = sql.column(
        "SELECT name FROM paused_pipelines WHERE since = :then ORDER BY 1", then=_paused_at(sql)
    )
    if not names:
        return None
    return (
        "The store was restored from a backup, and could send again what was written after it."
        f" So these are paused: {', '.join(names)}",
        "Check each, then: runglass pipelines unpause NAME",
    )


def note_key(sql: Sql, home: Home) -> None:
    """So that a home which the backup is put in can tell that its keys are not these."""
    marks.put(sql, _KEY, _key_of(home))


def key_notice(sql: Sql) -> tuple[str, str] | None:
    home, expected = sql.connection.home, marks.get(sql, _KEY)
    if not expected or expected == _key_of(home):
        return None
    return (
        "The backup was made with other keys, so its secrets can't be shown or its runs retried",
        f"Put its secret.key, public.key and signing.key in {home.path}",
    )


def is_held(sql: Sql, name: str) -> bool:
    since = sql.value("SELECT since FROM paused_pipelines WHERE name = :name", name=name)
    return bool(since == _paused_at(sql))


def _key_of(home: Home) -> str:
    try:
        return keys.read_key(home.public_key).hex()
    except (OSError, ValueError):
        return ""


def _paused_at(sql: Sql) -> int:
    return int(marks.get(sql, _PAUSED_AT) or -1)


def _pause(sql: Sql, names: Collection[str]) -> None:
    then = _paused_at(sql)
    sql.execute_many(
        "INSERT INTO paused_pipelines VALUES (:name, :then) ON CONFLICT DO NOTHING",
        ({"name": name, "then": then} for name in names),
    )
