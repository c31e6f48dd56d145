"""What every full screen has: a footer, notices, help, and the keys that work everywhere."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.reactive import Reactive
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from runglass.model import times
from runglass.tui import keys
from runglass.tui.drawing.frames import BACK
from runglass.tui.drawing.spans import Line, Span, joined, spread, width_of, wrapped
from runglass.tui.jobs import BLINK_SECONDS, Lookup
from runglass.tui.tabs import TABS
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_NOTICE_SECONDS = 12


class Page(Screen[None], inherit_bindings=False):
    """A subclass gives `header` and `body`, and keeps them current in `reload`."""

    BINDINGS = [
        Binding("escape", "escape", tooltip="Close, then clear filters, then go back", show=False),
        Binding("q", "leave", "back", tooltip="Go back, then quit"),
        Binding("tab", "app.focus_next", tooltip="Next pane", show=False),
        Binding("shift+tab", "app.focus_previous", tooltip="Previous pane", show=False),
        Binding("S", "app.search", "search", tooltip="Search everything"),
        Binding("V", "view_copy", tooltip="Show the last copy as plain text", show=False),
        Binding("W", "save_copy", tooltip="Write the last copy to a file", show=False),
        Binding("T", "theme", tooltip="Choose a theme", show=False),
        Binding("Z", "times", tooltip="Switch times between local and UTC", show=False),
        Binding("colon,ctrl+p", "palette", "menu", tooltip="Find any command in the menu"),
        Binding("question_mark", "help", "help", tooltip="Help"),
    ]
    GLOSSARY: list[tuple[str, str]] = []
    """Terms and their meanings, shown after the keys."""

    app: "Explorer"
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)
    """Each widget redraws what focus changes in it."""

    def __init__(self) -> None:
        super().__init__()
        self.ready = asyncio.Event()
        self.lookup = Lookup()
        self._coming_tab: str | None = None
        self._styled_for = self.app.theme
        self._notice: list[Line] = []
        self._notice_timer: Timer | None = None
        self._notice_bar = Bar(self._draw_notice, ground="on-selection", id="notice")

    @property
    def place(self) -> str:
        """Its name in `key_actions`."""
        return type(self).__name__.removesuffix("Screen").lower()

    def compose(self) -> ComposeResult:
        yield Bar(self.header, ground="on-surface")
        yield from self.body()
        yield Bar(lambda width: [keys.footer(self, width)], ground="on-surface", id="footer")
        yield self._notice_bar

    def header(self, width: int) -> list[Line]:
        raise NotImplementedError

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    async def enter(self) -> None:
        """The screen was opened, or its tab was chosen."""
        await self.reload()

    async def reload(self) -> None:
        """The store has changed."""

    async def tick(self) -> None:
        """A second has passed."""

    async def retime(self) -> None:
        """Times are now shown in another zone. Its lists are drawn again after this."""

    def commands(self) -> Iterable[tuple[str, str]]:
        """Sentences and actions for the palette, beyond those that have a key."""
        return ()

    def lookups(self) -> Iterable[Lookup]:
        """Those that a key typed ahead waits for."""
        return (self.lookup,)

    def redraw(self) -> None:
        for bar in self.walk_children(Bar):
            bar.redraw()

    async def announce_tab(self, name: str) -> None:
        """A tab takes a few frames to make, so the header answers its key while it is imported."""
        self._coming_tab, drawn = name, asyncio.Event()
        try:
            self.redraw()
            self.call_after_refresh(drawn.set)
            await asyncio.to_thread(import_module, TABS[name].split(":")[0])
            with suppress(TimeoutError):
                await asyncio.wait_for(drawn.wait(), BLINK_SECONDS)
        finally:
            self._coming_tab = None

    def tell(self, lines: list[Line]) -> None:
        if self._notice_timer:
            self._notice_timer.stop()
        self._notice_timer = self.set_timer(_NOTICE_SECONDS, self._hush) if lines else None
        if (lines := self.app.respelled(lines, self)) != self._notice:
            self._notice = lines
            self._notice_bar.redraw()
            height = len(self._notice_bar.frame())
            for rows in self.walk_children(Rows):
                # The notice lies just above the footer.
                rows.make_way(height and rows.region.bottom - (self.size.height - 1 - height))

    def _hush(self) -> None:
        self.tell([])

    def _draw_notice(self, width: int) -> list[Line]:
        rows = [row for line in self._notice for row in wrapped(line, width, 2)]
        most = max(2, self.app.size.height // 2)
        if len(rows) <= most:
            return rows
        if len(self._notice) == 1:
            return [*rows[: most - 1], [*chain.from_iterable(rows[most - 1 :])]]
        # A row for each line, so that a warning is not lost to the long line above it.
        return [*self._notice[:-1][: most - 1], self._notice[-1]]

    def title_row(self, title: Line, width: int, note: Line | None = None) -> Line:
        """The first row of a screen that was opened from another."""
        left, note = [BACK, *title], note or []
        least = width_of(self.home_label(0)) + len(times.zone_name()) + 3
        room = max(least, width - width_of(left + note) - 5)
        return spread(left, joined([note, self.home_label(room)]), width)

    def home_label(self, width: int) -> Line:
        """An outage or being read-only, then the zone and the home where there is room."""
        mark = [Span("read-only", "warning", tip="You can look, but change nothing")]
        mark *= self.app.store.readonly
        if outage := self.app.store.outage:
            mark = [Span("! reconnecting", "error bold", tip=outage.message)]
        width -= width_of(mark) + 3 * len(mark)
        said = times.zone_name()
        zone = [Span(said, "muted", "screen.times", f"Times are in {said}. Click to switch")]
        return joined([mark, zone * (width >= len(said)), self._home(width - len(said) - 3)])

    def _home(self, width: int) -> Line:
        store = self.app.store
        shown, tip = str(store.home.path), f"The home folder: {store.home.path}"
        if store.shared:
            shown, tip = str(store.address).partition("://")[2], f"The store: {store.address}"
        elif store.home.path.is_relative_to(Path.home()):
            shown = str("~" / store.home.path.relative_to(Path.home()))
        if len(shown) > width:
            # In ASCII an ellipsis is drawn as ~, which here would mean the user's own folder.
            cut = "..." if self.app.abilities.ascii_only else "…"
            shown = cut + shown[len(shown) - width + len(cut) :]
        return [Span(shown, "muted", tip=tip)] if width >= 8 else []

    def on_unmount(self) -> None:
        self.lookup.cancel()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # Textual would work out every widget's style again, each time that a screen comes back.
        event.refresh_styles, self._styled_for = self.app.theme != self._styled_for, self.app.theme
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.app.copied is not None if action in ("view_copy", "save_copy") else True

    async def action_escape(self) -> None:
        await self.app.action_back()

    async def action_leave(self) -> None:
        await self.app.action_back()

    async def action_help(self) -> None:
        from runglass.tui.dialogs.help import HelpDialog

        await HelpDialog(keys.active(self), self.GLOSSARY).open(self.app)

    async def action_palette(self) -> None:
        from runglass.tui.dialogs import menus

        await menus.palette(self)

    async def action_theme(self) -> None:
        from runglass.tui.dialogs import menus

        await menus.choose_theme(self.app)

    async def action_times(self) -> None:
        from runglass.tui.dialogs import menus

        await menus.switch_times(self.app)

    def action_view_copy(self) -> None:
        from runglass.tui import copying

        copying.view_last(self.app)

    async def action_save_copy(self) -> None:
        from runglass.tui import copying

        await copying.save_last(self.app)
