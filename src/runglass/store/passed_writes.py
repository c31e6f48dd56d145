"""Forgetting the writes of records that a sync's source no longer gives."""

from runglass.model.runs import TRIAL_DETAILS
from runglass.model.status import Status
from runglass.store import runs
from runglass.store.ledger import OF_SYNC
from runglass.store.sql import Sql


def delete_some(sql: Sql, run_id: int, ledger: str, most: int) -> bool:
    """For a run that is being deleted. Returns whether no more is to go with it.

    If it read the source afresh, succeeded, and the cursor has moved since, then a record that
    it did not meet lies behind the cursor. Only a retry of an older run could bring that back.
    """
    run = runs.get(sql, run_id)
    partial = run.is_retry or run.details.keys() & {*TRIAL_DETAILS, "read_by"}
    if (
        run.status is not Status.SUCCESS
        or partial
        or not _is_oldest_and_passed(sql, run_id, ledger)
    ):
        return True
    deleted = sql.execute(
        "DELETE FROM writes WHERE ledger = :ledger AND identity IN (SELECT identity FROM writes"
        " WHERE ledger = :ledger AND run_id < :run AND met_by < :run"
        " AND state NOT IN ('intended', 'unknown') LIMIT :most)",
        ledger=ledger,
        run=run_id,
        most=most,
    )
    return deleted < most


def _is_oldest_and_passed(sql: Sql, run_id: int, ledger: str) -> bool:
    found = sql.row(
        "SELECT 1 FROM cursors WHERE ledger = :ledger AND run_id > :run AND NOT EXISTS ("
        f" SELECT 1 FROM runs WHERE id < :run AND {OF_SYNC})",
        ledger=ledger,
        run=run_id,
    )
    return found is not None
