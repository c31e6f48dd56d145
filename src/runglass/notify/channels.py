"""Sending through apprise, which is slow to import and blocks: call these from a thread."""

import logging
import re
from dataclasses import dataclass
from functools import cache

import apprise
from apprise.apprise import set_pool_size

from runglass.formats import words
from runglass.formats.display import plain
from runglass.model.errors import InputError
from runglass.model.notifications import Event
from runglass.notify.receivers import RECEIVERS_AT_ONCE, Address

TIME_LIMIT_SECONDS = 60

_KEPT_CHARACTERS = 1000
_TYPES = {
    Event.SUCCESS: apprise.NotifyType.SUCCESS,
    Event.RECOVERED: apprise.NotifyType.SUCCESS,
    Event.FAILED: apprise.NotifyType.FAILURE,
    Event.MISSED: apprise.NotifyType.FAILURE,
    Event.RUNNER_STARTED: apprise.NotifyType.INFO,
    Event.TEST: apprise.NotifyType.INFO,
}
# These take text as it is. In a chat, <!channel> or @everyone would call the whole team.
_LITERAL_CHANNELS = ("email", "json", "form", "xml")
_MENTION_OR_LINK = re.compile(r"(<|(?<!\w)@)(?=\S)")
_REPLY = re.compile(r"(?s)(?:Response Details|Socket Exception):\s*(.*)")

# A channel's reply is logged only at this level, beside lines that hold tokens.
_logger = logging.getLogger("apprise")
_logger.setLevel(logging.DEBUG)
_logger.propagate = False
# Each send takes one of apprise's own threads, and waiting for one counts against its time.
set_pool_size(RECEIVERS_AT_ONCE)


@dataclass(slots=True, frozen=True)
class Outcome:
    error: str | None
    response: str | None = None


@cache
def channel_of(url: str) -> str:
    """Such as `email`, `slack` or `json`."""
    return re.sub(r"\W", "", str(_service(url).service_name)).lower()


def send(address: Address, event: Event, title: str, body: str) -> Outcome:
    if channel_of(address.url) not in _LITERAL_CHANNELS:
        title, body = (_MENTION_OR_LINK.sub("\\1\u200b", text) for text in (title, body))
    sender = apprise.Apprise()
    sender.add(_service(address.url))
    with sender.notify(
        body,
        title,
        _TYPES.get(event, apprise.NotifyType.WARNING),
        body_format=apprise.NotifyFormat.TEXT,
        interpret_escapes=False,
        timeout=TIME_LIMIT_SECONDS,
        log_level=logging.DEBUG,
    ) as result:
        said = [(entry.level, entry.message) for entry in result.logs()]
        delivered, status = bool(result), result.status.name.lower()

    def fit(lines: list[str]) -> str | None:
        text = address.masker.text(" ".join(dict.fromkeys(lines)))
        return words.shorten(plain(text), _KEPT_CHARACTERS) or None

    if delivered:
        return Outcome(None, fit([message for level, message in said if level == "INFO"]))
    errors = [message for level, message in said if level in ("WARNING", "ERROR", "CRITICAL")]
    replies = [found[1] for _, message in said if (found := _REPLY.match(message))]
    replies = [re.sub(r"(?s)^b(['\"])(.*)\1$", r"\2", reply) for reply in replies]
    error = fit(errors) or f"The channel reported {status}"
    if status == "timeout" or any("timed out" in reply for reply in replies):
        error = f"{error.rstrip('.')}. It may have arrived"
    return Outcome(error, fit(replies))


def _service(url: str) -> apprise.NotifyBase:
    # A redirected POST goes on as a GET without the message, and would count as delivered.
    service = apprise.Apprise.instantiate(url, apprise.AppriseAsset(http_redirects=False))
    if service is None:
        raise InputError("This is not a URL that apprise can send to")
    # `optional` would report a failure as a success, and `retry` would hide attempts.
    service.optional, service.retry = False, 0
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM and "overflow=" not in url:
        # Or a message that is longer than the channel allows would be refused every time.
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    return service
