"""Notifications: who was told of what, and how each delivery went."""

from collections.abc import Iterable

from textual.binding import Binding
from textual.widget import Widget

from runglass.formats import words
from runglass.model.filters import Filter
from runglass.model.notifications import FILTER_CHOICES, Delivery, Notification, NotificationFilter
from runglass.store import deliveries, notifications
from runglass.tui.drawing import notifications as drawing
from runglass.tui.drawing.frames import alternative, rule
from runglass.tui.drawing.spans import Line, Span, cell, hint, joined, spread
from runglass.tui.jobs import imported
from runglass.tui.screens.delivery import NOTIFICATION_KEYS, DeliveryScreen, NotificationPage
from runglass.tui.screens.filtered import FilteredPage, no_matches
from runglass.tui.screens.tab_page import TabPage
from runglass.tui.sources.base import PAGE_ITEMS, Paged
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.filter_bar import FilterBar
from runglass.tui.widgets.marking import MarkedRows
from runglass.tui.widgets.table import DatedTable

_PICKED = ("status", "event", "receiver", "channel", "rule", "pipeline")
_COUNTS_WIDTH = 15
_FIRST_LISTED = 500
_NO_MATCHES = no_matches("notification")


class NotificationList(MarkedRows[Notification], DatedTable[Notification]):
    limits: drawing.Limits = None

    def identity(self, item: Notification) -> int:
        return item.id

    def time_of(self, item: Notification) -> int:
        return item.time

    def cells(self, item: Notification) -> tuple[str, ...]:
        return item.event, item.pipeline or "", item.receiver

    def draw(self, item: Notification, index: int, width: int) -> list[Line]:
        event, pipeline, receiver = self.column_widths(item)
        status, wide = drawing.status(item.status), width >= 110
        columns = [
            Span(words.clock(item.time) * (width >= 70), "muted"),
            cell(status.text, drawing.STATUS_WIDTH, status.look),
            cell(item.pipeline or "", min(pipeline, width // 5)),
            cell(item.event, min(event, 19 if wide or not item.pipeline else 11)),
            cell(f"→ {item.receiver}", 2 + min(receiver, width // 4 if wide else width), "muted"),
            cell(item.channel, 9 * (width >= 140), "muted"),
            *(drawing.reason(item, brief=True) if wide else ()),
        ]
        left = joined(([column] for column in columns if column.text), " " * (1 + wide))
        system, manual = drawing.attempts_used(item, self.limits)
        counts = [
            cell(system, 7, "" if item.system_attempts else "muted", right=True),
            cell(manual, 8, "" if item.manual_attempts else "muted", right=True),
        ]
        return [spread(left, counts * (width >= 60), width)]

    def heading(self, item: Notification, previous: Notification | None, width: int) -> Line | None:
        if not (day := super().heading(item, previous, width)):
            return None
        titles = cell("System  Manual", _COUNTS_WIDTH, "muted", right=True)
        return spread(day, [titles] * (width >= 60), width)

    def text(self, item: Notification) -> str:
        outcome = ": ".join(filter(None, (item.status.word, item.reason)))
        return f"{words.moment(item.time)} {item.title}, to {item.receiver}: {outcome}"


class NotificationsScreen(FilteredPage, TabPage, NotificationPage):
    BINDINGS = [
        *NOTIFICATION_KEYS,
        Binding("slash", "filter", "filter", tooltip="Filter the notifications"),
        Binding("e", "switch", "other events", tooltip="Switch between pipeline and global events"),
        Binding("m", "test", "test", tooltip="Send a test message to a group"),
        Binding("t", "pick('status')", tooltip="Filter by status", show=False),
        Binding("f", "pick_key", "filter by", tooltip="Choose what to filter by"),
    ]
    GLOSSARY = [
        ("channel", "A service, such as e-mail or Slack. A receiver is an address on one"),
        ("system", "Automatic re-attempts that were used, and their limit"),
        ("manual", "Re-attempts that people asked for, and their limit"),
        ("not sent", "Every attempt failed. The word after the pipeline is the news itself"),
        ("skipped", "A switch in the settings stopped it"),
        ("revoked", "A person withdrew it while it was pending"),
        ("status:not-sent channel:slack", "Also receiver, event, rule, pipeline, run and since"),
    ]

    rows: NotificationList

    def __init__(self) -> None:
        super().__init__()
        self.rows = NotificationList(opened=self._open, moved=self._follow_cursor)
        pickers = {"status": "Status", "event": "Event"}
        self.filter_bar = FilterBar(
            self._filter, self.to_list, self._count, pickers, FILTER_CHOICES
        )
        self.filter_bar.statuses = {each: drawing.status(each) for each in Delivery}
        self._details = Bar(self._draw_details)
        self._is_global = False
        self._ids: list[int] = []
        self._stamp: object = None
        self._counted = False

    def body(self) -> Iterable[Widget]:
        return Bar(self._draw_tabs), self.filter_bar, self.rows, self._details

    def commands(self) -> Iterable[tuple[str, str]]:
        yield from super().commands()
        yield from ((f"Filter by {key}", f"pick({key!r})") for key in _PICKED)

    async def enter(self) -> None:
        self.to_list()
        await self.lookup.run(self.app, self._list(keep_place=True))

    async def reload(self) -> None:
        if not self.lookup.busy and await self.app.store.read(deliveries.stamp) != self._stamp:
            self.lookup.start(self.app, self._list(keep_place=True))
            await self.lookup.wait()

    async def tick(self) -> None:
        await self.reload()

    def current(self) -> Notification | None:
        return self.rows.current

    async def chosen(self) -> list[Notification]:
        await self.lookup.wait()
        rows = self.rows
        ids = [number for number in self._ids if (number in rows.marks) != rows.everything]
        return await self.app.store.scan(notifications.get_many, ids) or await super().chosen()

    async def acted(self) -> None:
        self.rows.unmark()
        await self.lookup.run(self.app, self._list(keep_place=True))

    async def _filter(self, _: Filter) -> None:
        self.rows.unmark()
        self.rows.reset_columns()
        await self.lookup.run(self.app, self._list(keep_place=False))
        await self.lookup.wait()

    async def _list(self, *, keep_place: bool) -> None:
        """The newest come first, since the rest and the settings take longer to read."""
        store, stamp = self.app.store, await self.app.store.read(deliveries.stamp)
        wanted = NotificationFilter(self.filter_bar.wanted, self._is_global)
        if keep_place and self._counted:
            self.lookup.found()
        else:
            self._counted = False
            if newest := await store.scan(notifications.matching_ids, wanted, _FIRST_LISTED):
                await self._show(newest, keep_place=keep_place)
                keep_place = True
        ids = await store.scan(notifications.matching_ids, wanted)
        await self.read_limits()
        self.rows.limits, self._stamp, self._counted = self.limits, stamp, True
        self.rows.empty = self._nothing() if wanted.terms == Filter() else _NO_MATCHES
        await self._show(ids, keep_place=keep_place)
        self.redraw()
        self.filter_bar.known = await store.scan(notifications.known_values)

    async def _show(self, ids: list[int], *, keep_place: bool) -> None:
        store, rows = self.app.store, self.rows

        async def fetch(start: int, limit: int) -> list[Notification]:
            return (await store.read(notifications.get_many, ids[start : start + limit]))[::-1]

        # Loaded before it is shown, so that a key pressed meanwhile still has its row.
        source = Paged(fetch, len(ids))
        near = self._place_in(ids) if keep_place else 0
        await source.load(max(0, near - PAGE_ITEMS // 2), min(len(ids), near + PAGE_ITEMS // 2))
        if keep_place:
            rows.view.shift(self._place_in(ids) - rows.cursor)
        self._ids = ids
        rows.marks = rows.marks.intersection(ids)
        await rows.show(source, None if keep_place else 0)
        self.lookup.found()

    def _place_in(self, ids: list[int]) -> int:
        """At the very top the cursor follows new arrivals, unless a dialog is about its row."""
        rows = self.rows
        if (chosen := rows.current) and (rows.cursor or self.app.screen is not self):
            return sum(number > chosen.id for number in ids)
        return rows.cursor

    def _nothing(self) -> list[Line]:
        about = "runner_started, worker_lost or disk_nearly_full" if self._is_global else "failed"
        advice = f"A rule sends one to a group on an event such as {about}."
        if not (groups := self.limits and self.limits.groups):
            advice = "Add [notifications.groups] and a rule to the home's config.toml."
        can_test = groups and not self.app.store.readonly
        test = hint("m", "send a test message", "screen.test") if can_test else []
        return [[Span("No notifications yet", "bold")], [Span(advice, "muted")], [], test]

    async def _open(self, item: Notification) -> None:
        await self.app.open(DeliveryScreen(item))

    async def _follow_cursor(self) -> None:
        self._details.redraw()

    def _count(self) -> str:
        if not self._counted:
            return "counting…"
        if marked := self.rows.marked_count:
            return f"{marked:,} of {len(self._ids):,} selected"
        return words.count(len(self._ids), "notification")

    def _draw_tabs(self, width: int) -> list[Line]:
        tabs = [
            alternative(name, f"screen.switch({is_global})", chosen=is_global == self._is_global)
            for name, is_global in (("Pipeline events", False), ("Global events", True))
        ]
        return [joined(tabs, "   ")]

    def _draw_details(self, width: int) -> list[Line]:
        if not (item := self.rows.current) or self.app.size.height < 16:
            return []
        # A fixed height, so that the list above never moves.
        return [
            rule(width),
            [Span(f"{item.id} ", "muted"), Span(item.title, "bold")],
            drawing.route(item),
            drawing.re_attempts(item, self.limits),
            drawing.reason(item),
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "revoke" and self.rows.marked_count:
            return True
        return super().check_action(action, parameters)

    async def action_switch(self, is_global: bool | None = None) -> None:
        self._is_global = not self._is_global if is_global is None else is_global
        await self._filter(self.filter_bar.wanted)

    async def action_pick_key(self) -> None:
        from runglass.tui.dialogs.picker import Choice, Picker

        choices = [Choice(key, key) for key in _PICKED]
        await Picker("Filter by", choices, self.action_pick).open(self.app)

    async def action_test(self) -> None:
        async def show_it() -> None:
            await self.filter_bar.put("")
            await self.action_switch(True)

        questions = await imported("runglass.tui.dialogs.notifications")
        await questions.ask_to_test(self.app, show_it)
