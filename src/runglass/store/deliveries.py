"""A notification's way from pending to its end. Each change of hands is one transaction."""

from runglass.model.notifications import Delivery, Notification
from runglass.model.schedules import CLOCK_SKEW_MS
from runglass.store import notifications, outbox, presence
from runglass.store.sql import Sql, number_list

INTERRUPTED = "The process that was sending it ended. It may have arrived"

_UNDER_WAY = (
    "notifications INDEXED BY notifications_under_way WHERE status IN ('pending', 'running')"
)


def outstanding(sql: Sql) -> bool:
    return outbox.has_unread(sql) or bool(sql.row(f"SELECT 1 FROM {_UNDER_WAY} LIMIT 1"))


def stamp(sql: Sql) -> object:
    """Differs whenever a list of notifications may, and costs no scan."""
    return sql.rows(
        "SELECT (SELECT min(id) FROM notifications), (SELECT max(id) FROM notifications),"
        " (SELECT max(id) FROM delivery_attempts), count(*), sum(due_at), sum(manual_attempts)"
        f" FROM {_UNDER_WAY}"
    )


def due(sql: Sql, now: int) -> list[int]:
    """The oldest that is due for each receiver that is free, so a slow one holds up only itself."""
    return sql.column(
        f"SELECT min(id) FILTER (WHERE due_at <= :now) FROM {_UNDER_WAY}"
        " GROUP BY group_name, receiver"
        " HAVING min(due_at) <= :now AND count(*) FILTER (WHERE status = 'running') = 0",
        now=now,
    )


def mistimed(sql: Sql, now: int) -> list[int]:
    """Those whose wait began before the clock was set back."""
    return sql.column(
        f"SELECT id FROM {_UNDER_WAY} AND due_at > :now AND (asked_by IS NOT NULL OR coalesce("
        " (SELECT time FROM delivery_attempts WHERE notification_id = notifications.id"
        " ORDER BY id DESC LIMIT 1), due_at) > :now)",
        now=now + CLOCK_SKEW_MS,
    )


def retime(sql: Sql, now: int) -> None:
    numbers = number_list(mistimed(sql, now))
    sql.execute(f"UPDATE notifications SET due_at = :now WHERE id IN ({numbers})", now=now)


def claim(sql: Sql, sender: str, now: int) -> list[Notification]:
    claimed = notifications.get_many(sql, due(sql, now))
    for item in claimed:
        cause = "First attempt"
        last = sql.row(
            "SELECT error FROM delivery_attempts WHERE notification_id = :id"
            " ORDER BY id DESC LIMIT 1",
            id=item.id,
        )
        if item.asked_by:
            cause = f"Manual re-attempt {item.manual_attempts}, by {item.asked_by}"
        elif last and last[0] == INTERRUPTED:
            # It uses up no re-attempt, so no number of crashes can lose the message.
            cause = "Again after a crash, so perhaps a duplicate"
        elif last:
            item.system_attempts += 1
            cause = f"System re-attempt {item.system_attempts}"
        sql.execute(
            "UPDATE notifications SET status = 'running', sender = :sender, due_at = NULL,"
            " asked_by = NULL, system_attempts = :attempts WHERE id = :id",
            id=item.id,
            sender=sender,
            attempts=item.system_attempts,
        )
        sql.execute(
            "INSERT INTO delivery_attempts (notification_id, time, cause)"
            " VALUES (:id, :now, :cause)",
            id=item.id,
            now=now,
            cause=cause,
        )
    return claimed


def settle(
    sql: Sql,
    item: Notification,
    now: int,
    status: Delivery,
    error: str | None = None,
    response: str | None = None,
    due_at: int | None = None,
) -> None:
    """End the attempt that is under way."""
    sql.execute(
        "UPDATE delivery_attempts SET error = :error, response = :response,"
        " duration_ms = CASE WHEN :now > time THEN :now - time ELSE 0 END"
        " WHERE notification_id = :id AND duration_ms IS NULL",
        id=item.id,
        now=now,
        error=error,
        response=response,
    )
    sql.execute(
        "UPDATE notifications SET status = :status, reason = :error, due_at = :due, sender = NULL,"
        " channel = :channel WHERE id = :id",
        id=item.id,
        channel=item.channel,
        status=status,
        error=error,
        due=due_at,
    )


def is_sending(sql: Sql, sender: str, number: int) -> bool:
    """False once another has taken it over from a sender that seemed to be gone."""
    held = "SELECT 1 FROM notifications WHERE id = :id AND sender = :sender"
    return bool(sql.row(held, id=number, sender=sender))


def orphaned(sql: Sql) -> list[Notification]:
    """Those that were being sent by a process that is gone."""
    rows = sql.rows(f"SELECT id, sender FROM {_UNDER_WAY} AND +status = 'running'")
    alive = presence.alive(sql, [sender for _, sender in rows])
    return notifications.get_many(sql, [n for n, sender in rows if sender not in alive])


def resend(sql: Sql, number: int, who: str, now: int) -> None:
    sql.execute(
        "UPDATE notifications SET status = 'pending', reason = NULL, due_at = :now,"
        " asked_by = :who, manual_attempts = manual_attempts + 1 WHERE id = :id",
        id=number,
        who=who,
        now=now,
    )


def revoke(sql: Sql, number: int, who: str) -> None:
    sql.execute(
        "UPDATE notifications SET status = 'revoked', reason = :reason, due_at = NULL,"
        " asked_by = NULL WHERE id = :id",
        id=number,
        reason=f"Revoked by {who}",
    )


def last_errors(sql: Sql) -> dict[tuple[str, str], str]:
    """By group and receiver, for those whose latest attempt failed."""
    rows = sql.rows(
        "SELECT group_name, receiver, error FROM delivery_attempts JOIN ("
        " SELECT group_name, receiver, max(attempt.id) AS id FROM delivery_attempts AS attempt"
        " JOIN notifications ON notifications.id = notification_id"
        " WHERE duration_ms IS NOT NULL AND status != 'skipped' GROUP BY group_name, receiver"
        ") AS latest USING (id)"
    )
    return {(group, receiver): error for group, receiver, error in rows if error}
