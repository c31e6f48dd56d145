"""One notification: its delivery log and its message. Also the keys that act on any."""

import asyncio
from collections.abc import Iterable

from textual.binding import Binding
from textual.widget import Widget

from runglass.config.home import Home
from runglass.model.errors import InputError
from runglass.model.notifications import Delivery, Notification
from runglass.store import notifications
from runglass.tui.dialogs.question import Prose
from runglass.tui.drawing import notifications as drawing
from runglass.tui.drawing.spans import Line, Span, joined, text_of
from runglass.tui.jobs import imported
from runglass.tui.screens.page import Page
from runglass.tui.sources.base import Held

NOTIFICATION_KEYS = [
    Binding("r", "resend", "resend", tooltip="Resend, or retry those that were not sent"),
    Binding("x", "revoke", "revoke", tooltip="Revoke what is still pending"),
    Binding("o", "open_run", "run", tooltip="Open its run"),
]


def _read_limits(home: Home, before: drawing.Limits) -> drawing.Limits:
    """A bad edit keeps the old ones. Whatever needs the settings then says why."""
    from runglass.config.settings import Settings, load_settings

    try:
        return load_settings(home).notifications
    except InputError:
        return before or Settings().notifications


class NotificationPage(Page):
    limits: drawing.Limits = None

    def current(self) -> Notification | None:
        raise NotImplementedError

    async def chosen(self) -> list[Notification]:
        return [item] if (item := self.current()) else []

    async def acted(self) -> None:
        await self.reload()

    async def read_limits(self) -> None:
        """In a thread, since the first time it imports the libraries that check settings."""
        self.limits = await asyncio.to_thread(_read_limits, self.app.store.home, self.limits)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        item = self.current()
        if action == "resend":
            return item is not None
        if action == "revoke":
            return item is not None and item.status is Delivery.PENDING
        if action == "open_run":
            return item is not None and item.run is not None
        return super().check_action(action, parameters)

    async def action_resend(self) -> None:
        questions = await imported("runglass.tui.dialogs.notifications")
        await questions.ask_to_resend(self.app, await self.chosen(), self.acted)

    async def action_revoke(self) -> None:
        questions = await imported("runglass.tui.dialogs.notifications")
        await questions.ask_to_revoke(self.app, await self.chosen(), self.acted)

    async def action_open_run(self) -> None:
        if (item := self.current()) and item.run:
            await self.app.action_open_run(item.run)


class DeliveryScreen(NotificationPage):
    BINDINGS = [*NOTIFICATION_KEYS, Binding("y", "copy", "copy", tooltip="Copy all of this")]

    def __init__(self, item: Notification) -> None:
        super().__init__()
        self._item = item
        self._lines: list[Line] = []
        self._prose = Prose("on-background")

    def header(self, width: int) -> list[Line]:
        item = self._item
        news = Span(" ".join(filter(None, (item.pipeline, item.event))), "muted")
        name = [Span(f"Notification {item.id}", "bold")]
        return [self.title_row(joined([name, [drawing.status(item.status)], [news]]), width)]

    def body(self) -> Iterable[Widget]:
        return (self._prose,)

    async def retime(self) -> None:
        await self.reload()

    def current(self) -> Notification:
        return self._item

    async def enter(self) -> None:
        self.set_focus(self._prose)
        await self.read_limits()
        await self.reload()

    async def reload(self) -> None:
        read = self.app.store.read
        if found := await read(notifications.get_many, [self._item.id]):
            self._item = found[0]
            attempts = await read(notifications.attempts, self._item.id)
            self._lines = drawing.delivery_log(self._item, attempts, self.limits)
            await self._prose.show(Held(self._lines), None)

    async def action_copy(self) -> None:
        if self._prose.drag:
            await self._prose.action_copy()
        else:
            await self.app.copy("\n".join(map(text_of, self._lines[1:])), "the delivery log")
