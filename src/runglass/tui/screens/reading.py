"""A screen for reading something long about a run, with a search."""

from typing import Any

from textual.binding import Binding

from runglass.model.runs import Run
from runglass.tui.dialogs.prompt import Prompt
from runglass.tui.drawing.spans import Line, Span
from runglass.tui.screens.page import Page
from runglass.tui.widgets.finding import find, go_to_match
from runglass.tui.widgets.rows import Rows


class ReadingPage(Page):
    BINDINGS = [
        Binding("slash", "ask", "find", tooltip="Find text"),
        Binding("n", "find(False)", "next", tooltip="Next match"),
        Binding("N", "find(True)", tooltip="Previous match", show=False),
    ]

    rows: Rows[Any]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run

    def title_line(self, what: str) -> Line:
        return [Span(what, "bold"), Span(f" of run {self.run.id} {self.run.title}")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "find":
            return bool(self.rows.needle)
        return super().check_action(action, parameters)

    async def action_ask(self) -> None:
        async def answered(text: str) -> None:
            await self.lookup.run(self.app, find(self.rows, text))

        await Prompt("Find", "Text to look for, in any case.", answered).open(self.app)

    async def action_find(self, backwards: bool) -> None:
        work = go_to_match(self.rows, backwards=backwards, here_too=False)
        await self.lookup.run(self.app, work)

    async def action_escape(self) -> None:
        self.lookup.cancel()
        if self.rows.needle:
            self.rows.needle = ""
            await self.rows.repaint()
        else:
            await self.app.action_back()
