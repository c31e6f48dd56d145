"""Settings for notifications, a real mail server, and a notifier on a clock that tests move."""

import socket
from contextlib import contextmanager
from email import message_from_bytes, policy
from textwrap import dedent

from aiosmtpd.controller import Controller

from runglass.config.settings import load_settings
from runglass.model import times
from runglass.model.notifications import NotificationFilter
from runglass.store import notifications
from tests.support.waiting import until


def hook(server, path="/alerts"):
    server.routes.setdefault(path, {})
    return server.url.replace("http", "json") + path


def configure(home, *receivers, rules='{group = "oncall"}', more=""):
    listed = ", ".join(f'"{receiver}"' for receiver in receivers)
    text = f"[notifications]\ngroups.oncall = [{listed}]\nrules = [{rules}]\n{dedent(more)}"
    draft = home.path / "draft"
    draft.write_text(text)
    draft.replace(home.settings)


async def listed(store, **wanted):
    """Oldest first."""
    return (await store.read(notifications.page, NotificationFilter(**wanted), 10**6))[::-1]


async def statuses_become(store, *statuses):
    async def check():
        found = await listed(store)
        return found if [item.status for item in found] == list(statuses) else None

    return await until(check)


async def clock_passes():
    """File times are coarser than ours, so what happened before an edit needs a clear lead."""
    later = times.now() + 25
    await until(lambda: times.now() > later)


class Post:
    """The `post` fixture: `await post.turn()` does all that is due, and gives what is new."""

    def __init__(self, store):
        from runglass.notify.notifier import Notifier

        self.store, self.ahead, self._seen = store, 0, 0
        self.notifier = Notifier(store, self.now)

    def now(self):
        return times.now() + self.ahead

    async def turn(self, after=0):
        from runglass.store import deliveries

        self.ahead += after
        while True:
            await self.notifier.tick(load_settings(self.store.home))
            await self.notifier.idle()
            if not await self.store.read(deliveries.due, self.now()):
                break
        found = await listed(self.store)
        new, self._seen = found[self._seen :], len(found)
        return new

    async def events(self, after=0):
        return [item.event for item in await self.turn(after)]


class Mailbox:
    def __init__(self):
        self.messages, self.refusal, self.url = [], None, None

    async def handle_DATA(self, server, session, envelope):
        if not self.refusal:
            self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return self.refusal or "250 OK"


@contextmanager
def mail_server():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    mailbox = Mailbox()
    mailbox.url = f"mailto://127.0.0.1:{port}?from=runglass@example.com&to=ops@example.com"
    controller = Controller(mailbox, "127.0.0.1", port, ready_timeout=60)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
