"""From a message and the rules that chose it, to a notification for each receiver."""

import asyncio
import re
from collections.abc import Iterable

from runglass.config.home import Home
from runglass.config.notifications import Receiver
from runglass.config.settings import Settings
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.notifications import Delivery, Notification
from runglass.notify.messages import Message
from runglass.notify.receivers import address_of, named_receivers

Choice = tuple[Message, str, str]
"""A message, the name of the rule that chose it, and that rule's group."""


async def addressed(home: Home, settings: Settings, choices: list[Choice]) -> list[Notification]:
    """A receiver that several rules lead to gets one."""
    return await asyncio.to_thread(_addressed, home, settings, choices) if choices else []


def _addressed(home: Home, settings: Settings, choices: Iterable[Choice]) -> list[Notification]:
    drafts: dict[str, Notification] = {}
    for message, rule, group in choices:
        for name, receiver in named_receivers(settings, group).items():
            channel = _channel(home, settings, receiver)
            switch = settings.notifications.disabled.blocking(message.event, channel)
            draft = Notification(
                *(message.time, message.event, rule, group, name, channel),
                *(message.title, message.body, message.pipeline, message.run),
                status=Delivery.SKIPPED if switch else Delivery.PENDING,
                reason=switch,
                due_at=None if switch else times.now(),
            )
            drafts.setdefault(receiver.url, draft)
    return list(drafts.values())


def _channel(home: Home, settings: Settings, receiver: Receiver) -> str:
    from runglass.notify.channels import channel_of

    try:
        return channel_of(address_of(home, settings, receiver).url)
    except InputError:
        # Its delivery will fail, and say why.
        scheme = re.match(r"\s*([a-z]+)://", receiver.url)
        return scheme[1] if scheme else "unknown"
