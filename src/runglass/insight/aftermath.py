"""What happened to a run after its end: who was told, and what has expired."""

from runglass.formats import words
from runglass.model.notifications import Delivery, Notification, NotificationFilter
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.store import notifications
from runglass.store.sql import Sql

_LISTED = 20
_WORTH_TELLING = (Status.FAILED, Status.WARNINGS, Status.PAUSED)
_SENTENCES = {
    Delivery.SUCCESS: "Told {}",
    Delivery.PENDING: "Yet to tell {}",
    Delivery.RUNNING: "Telling {}",
    Delivery.FAILED: "Could not tell {}",
    Delivery.SKIPPED: "Did not tell {}",
    Delivery.REVOKED: "Did not tell {}",
}
_EXPIRED = {"contents_expired": "bodies and payloads", "operations_expired": "operations"}


def who_was_told(sql: Sql, run: Run) -> list[str]:
    if found := notifications.page(sql, NotificationFilter(run=run.id), _LISTED):
        return [_sentence(item) for item in reversed(found)]
    reason = notifications.silence(sql, run.id)
    if run.status not in _WORTH_TELLING and not (reason and run.is_missed):
        return []
    if run.is_imported:
        reason = "it was imported"
    elif run.is_trial:
        reason = "it was only a trial"
    return [f"No one was told: {reason or 'no notification rule has taken it up'}."]


def what_expired(run: Run) -> list[str]:
    expired = _EXPIRED
    if run.details.get("record_expired"):
        expired = {"record_expired": "log, calls and payloads", "operations_expired": "operations"}
    return [
        f"Its {what} expired on {words.moment(run.details[key])[:10]}, as [retention] asks."
        for key, what in expired.items()
        if isinstance(run.details.get(key), int)
    ]


def _sentence(item: Notification) -> str:
    whom = f"{item.receiver} ({item.group})"
    told = _SENTENCES[item.status].format(f"{whom} of the event '{item.event}'")
    return f"{told}: {item.reason.rstrip('.')}." if item.reason else f"{told}."
