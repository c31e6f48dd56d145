"""The runs that pruning must leave whole, because something may still read them."""

from runglass.model.runs import TRIAL_DETAILS
from runglass.model.status import RETRYABLE
from runglass.store import marks, outbox, runs
from runglass.store.ledger import OF_SYNC
from runglass.store.sql import Sql, word_list


def needed_runs(sql: Sql) -> set[int]:
    tails = {
        *sql.column(f"SELECT id FROM runs INDEXED BY runs_by_status WHERE {runs.IS_UNFINISHED}"),
        *sql.column(
            "SELECT id FROM runs INDEXED BY runs_awaiting_retry WHERE next_retry_at IS NOT NULL"
        ),
        *sql.column(
            "SELECT id FROM runs INDEXED BY runs_with_unknown_writes WHERE unknown_writes > 0"
        ),
        *_awaiting_review(sql),
    }
    # A retry takes output and the results of writes from every run behind it.
    found = {earlier for run in runs.get_many(sql, tails) for earlier in runs.lineage(sql, run)}
    return found | _untold(sql) | _read_by_later_syncs(sql)


def is_still_idle(sql: Sql, run_id: int) -> bool:
    """The part of `needed_runs` that can change while pruning: a person retries or resumes."""
    following: int | None = run_id
    while following and (
        row := sql.row(
            f"SELECT retried_in, {runs.IS_UNFINISHED} OR next_retry_at IS NOT NULL"
            " OR unknown_writes > 0 FROM runs WHERE id = :id",
            id=following,
        )
    ):
        if row[1]:
            return False
        following = row[0] if row[0] and row[0] > following else None
    return True


def _awaiting_review(sql: Sql) -> list[int]:
    """Runs that keep unsent items for a person, and their retries. One that succeeds resolves them.

    A check's finding is a result, and a held write counts only for as long as it is unknown.
    """
    return sql.column(
        "WITH RECURSIVE line (id, retried_in) AS ("
        " SELECT id, retried_in FROM runs INDEXED BY runs_by_status"
        f" WHERE status IN ({word_list(RETRYABLE)}) AND resolved_at IS NULL AND ledger IS NOT NULL"
        f" AND {runs.without_details(*TRIAL_DETAILS, 'imported')} AND EXISTS ("
        "  SELECT 1 FROM operations JOIN steps ON steps.run_id = operations.run_id"
        "  AND steps.number = operations.step WHERE operations.run_id = runs.id"
        "  AND outcome != 'processed' AND outcome = 'needs_review' AND steps.type != 'check'"
        "  AND error_type != 'unknown_write')"
        " UNION SELECT runs.id, runs.retried_in FROM runs JOIN line ON runs.id = line.retried_in)"
        " SELECT id FROM line"
    )


def _untold(sql: Sql) -> set[int]:
    place = marks.get(sql, outbox.NOTIFIED)
    unread = "SELECT run_id FROM outbox WHERE id > :place AND run_id IS NOT NULL"
    return set(sql.column(unread, place=int(place))) if place else set()


def _read_by_later_syncs(sql: Sql) -> set[int]:
    """A sync reads again the records at and past its cursor. It skips their writes, and hands
    what those writes returned to its later steps, out of the run that made them."""
    found: set[int] = set()
    ledger = "sync/"
    while ledger := sql.value(
        "SELECT min(ledger) FROM writes WHERE ledger > :last AND ledger < 'sync0'", last=ledger
    ):
        passed = sql.value(
            f"SELECT max(id) FROM runs INDEXED BY runs_by_label WHERE {OF_SYNC}"
            " AND status = 'success' AND id < (SELECT run_id FROM cursors WHERE ledger = :ledger)"
            f" AND {runs.without_details(*TRIAL_DETAILS)}",
            ledger=ledger,
        )
        found.update(
            sql.column(
                "SELECT id FROM (SELECT DISTINCT run_id, step FROM writes WHERE ledger = :ledger"
                "  AND state = 'done' AND payloads > 0 AND run_id > :passed) AS done"
                " JOIN runs ON id = run_id WHERE status != 'success' OR EXISTS ("
                "  SELECT 1 FROM steps AS later JOIN steps AS writing USING (run_id)"
                "  WHERE run_id = done.run_id AND writing.name = done.step"
                "  AND later.source = writing.number)",
                ledger=ledger,
                passed=passed or 0,
            )
        )
    return found
