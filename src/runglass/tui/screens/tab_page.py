"""A top-level screen, under a header with the tabs and the runner's state."""

from textual.binding import Binding

from runglass.tui.drawing.frames import tab, tab_row
from runglass.tui.drawing.spans import Line, Span, joined, spread, width_of
from runglass.tui.screens.page import Page
from runglass.tui.tabs import TABS

_STATE_WIDTH = 36
_TWO_ROWS_FROM = 20


class TabPage(Page):
    """Each is listed in `tabs.TABS`."""

    BINDINGS = [
        Binding("q", "leave", "quit", tooltip="Quit"),
        *(
            Binding(str(number), f"app.tab({name!r})", tooltip=f"Go to {name}", show=False)
            for number, name in enumerate(TABS, 1)
        ),
        Binding("]", "next_tab(1)", tooltip="Next tab", show=False),
        Binding("[", "next_tab(-1)", tooltip="Previous tab", show=False),
    ]

    def header(self, width: int) -> list[Line]:
        """One row where all fits. Otherwise the tabs get their own, or failing that, shorten."""
        name = [Span("runglass", "accent bold")]
        for short in (False, True):
            tabs = tab_row(self._tab(n, each, short) for n, each in enumerate(TABS, 1))
            if width_of(name + tabs) + _STATE_WIDTH <= width:
                return [self._with_state(joined([name, tabs], " "), width)]
            if self.app.size.height >= _TWO_ROWS_FROM and width_of(tabs) <= width + 2:
                return [self._with_state(name, width), tabs]
        if width_of(tabs) + len(" read-only") > width:
            tabs = tab_row(self._digit(n, each) for n, each in enumerate(TABS, 1))
        return [self._with_state(tabs, width)]

    def _digit(self, number: int, name: str) -> Line:
        if self._is_chosen(name):
            return self._tab(number, name, False)
        return [Span(f" {number} ", "muted", f"app.tab({name!r})", name)]

    def _with_state(self, left: Line, width: int) -> Line:
        runner = self._runner(width - width_of(left + self.home_label(0)))
        room = width - width_of(left + runner) - 5
        return spread(left, joined([runner, self.home_label(room)]), width)

    def _tab(self, number: int, name: str, short: bool) -> Line:
        chosen = self._is_chosen(name)
        shown = name[:4] if short and not chosen else name
        return tab(number, shown, f"app.tab({name!r})", chosen=chosen)

    def _is_chosen(self, name: str) -> bool:
        return name.lower() == (self._coming_tab or self.place).lower()

    def _runner(self, room: int) -> Line:
        if self.app.store.outage:
            return []
        state = self.app.runner
        if state and state.schedules_idle:
            said = "! schedules need runglass serve" if room >= 48 else "! no runner"
            said = said if room >= len(said) + 2 else "!"
            return [Span(said, "warning", tip="Schedules exist, and no runner is alive")]
        if state and state.working:
            who = f"{len(state.hosts)} runners" if len(state.hosts) > 1 else "runner"
            load = f" {state.busy}/{state.concurrency}" if state.concurrency else ""
            said, hosts = f" {who}{load}", ", ".join(state.hosts)
            if room < len(said) + 3:
                return [Span("●", "success", tip=f"{who}{load}: {hosts}")]
            return [Span("●", "success"), Span(said, "muted", tip=hosts)]
        return []

    async def action_next_tab(self, direction: int) -> None:
        names = list(TABS)
        place = names.index(self.place.title()) + direction
        await self.app.action_tab(names[place % len(names)])

    async def action_leave(self) -> None:
        self.app.exit()
