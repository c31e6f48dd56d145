"""The Transactions tab: each call, with its request and its response."""

from collections.abc import Sequence
from functools import partial

from textual.binding import Binding

from runglass.formats import words
from runglass.model.transactions import BodyState, Transaction, TransactionRow, header
from runglass.store import transactions
from runglass.tui.drawing import calls as drawing
from runglass.tui.drawing.frames import alternative
from runglass.tui.drawing.spans import Line, Span, joined
from runglass.tui.screens.run.browser import Browser
from runglass.tui.screens.run.pane import OpenRun
from runglass.tui.sources.base import Paged
from runglass.tui.sources.content import FIRST_BYTES, Content, Mode
from runglass.tui.widgets.rows import Rows

_SIDES = ("request", "response")


class CallList(Rows[TransactionRow]):
    open_run: OpenRun

    def draw(self, item: TransactionRow, index: int, width: int) -> list[Line]:
        open_run = self.open_run
        number = Span(f"{item.n:>{len(str(open_run.run.transactions))}} ", "muted")
        step = open_run.step_column(item.step, width) if open_run.step is None else []
        return [drawing.call_row(item, [number, *step], width)]

    def text(self, item: TransactionRow) -> str:
        return f"{item.method} {item.url} → {item.status or item.error}"


class TransactionsPane(Browser):
    TAB = "Transactions"
    BINDINGS = [
        Binding("h", "side('request')", "request", tooltip="Show the request"),
        Binding("l", "side('response')", "response", tooltip="Show the response"),
        Binding("e", "failure(False)", tooltip="Next failed call", show=False),
        Binding("E", "failure(True)", tooltip="Previous failed call", show=False),
    ]
    FIRST_MODE = Mode.FORM

    rows: CallList
    side = "response"
    _listed: tuple[int | None] | None = None

    def make_list(self) -> CallList:
        rows = CallList(opened=self.go_inside, moved=self.follow_cursor)
        rows.open_run = self.open_run
        return rows

    async def count(self) -> int:
        run, step = self.open_run.run, self.open_run.step
        if step is None:
            return run.transactions
        return await self.app.store.read(transactions.count, run.id, step)

    async def reload(self) -> None:
        count, run, step = await self.count(), self.open_run.run, self.open_run.step
        who = "This run" if not step else self.open_run.step_name(step)
        who = "Outside its steps, this run" if step == 0 and run.transactions else who
        said = f"{who} has made no calls yet" if run.active else f"{who} has no recorded calls"
        self.say_if_empty("Its calls have expired" if run.details.get("record_expired") else said)
        if self._listed == (step,):
            await self.list_up_to(count)
            return
        # Stay on the same call if it is still listed, and otherwise start on the one that failed.
        n = self.chosen_call() if step is None else None
        n = n or await self._first_failure()
        self._listed = (step,)
        self.go_outside()
        await self.list_anew(Paged(partial(self._fetch, step), count), await self._place(n or 0))

    async def _first_failure(self) -> int | None:
        run, step = self.open_run.run, self.open_run.step
        if run.failed_call and step in (None, run.failed_step):
            return run.failed_call
        return await self.app.store.read(transactions.next_failed, run.id, 0, step)

    async def _fetch(self, step: int | None, start: int, limit: int) -> Sequence[TransactionRow]:
        run_id = self.open_run.run.id
        return await self.app.store.read(transactions.page, run_id, start, limit, step)

    async def _place(self, n: int) -> int:
        run, step = self.open_run.run, self.open_run.step
        return await self.app.store.read(transactions.count, run.id, step, n)

    async def go_to_call(self, n: int) -> None:
        if self.kept:
            await self.keep("")
        await self.rows.go(await self._place(n))

    def chosen_call(self) -> int | None:
        return self.rows.current.n if self.rows.current else None

    def subject(self) -> object:
        return (n, self.side) if (n := self.chosen_call()) else None

    async def present(self) -> None:
        store, run_id, n = self.app.store, self.open_run.run.id, self.chosen_call() or 0
        side = self.side

        def body_of(call: Transaction) -> bytes:
            message = call.request if side == "request" else call.response
            return message.body.data if message else b""

        async def read_whole() -> bytes:
            return body_of(await store.scan(transactions.get, run_id, n))

        call = await store.read(transactions.get, run_id, n, FIRST_BYTES)
        message = call.request if side == "request" else call.response
        head = drawing.request_head(call) if side == "request" else drawing.response_head(call)
        if message is None:
            await self.viewer.present(None, head)
            return
        body, content = message.body, None
        if body.size or body.state is not BodyState.WHOLE:
            what, stem = f"the {side} body of call {n}", f"run-{run_id}-call-{n}-{side}"
            media_type = header(message.headers, "content-type")
            content = Content(what, stem, body.data, body.size, media_type, body.state, read_whole)
        await self.viewer.present(content, head, drawing.header_lines(message.headers))

    def viewer_title(self) -> Line:
        def tab(side: str) -> Line:
            action = f"screen.in_pane('side', {side!r})"
            return alternative(side.title(), action, chosen=side == self.side)

        return joined(map(tab, _SIDES), "  ")

    def status(self) -> tuple[Line, Line]:
        call = self.rows.current
        host = words.host(call.url) if call else ""
        return joined([self.position("call"), [Span(host, "muted")] * bool(host)]), self.progress()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "side":
            return self.rows.source.count > 0 and parameters != (self.side,)
        return super().check_action(action, parameters)

    async def action_side(self, side: str) -> None:
        self.side = side
        await self.follow_cursor()

    async def action_failure(self, backwards: bool) -> None:
        run, step = self.open_run.run, self.open_run.step
        for start in (self.chosen_call() or 0, run.transactions + 1 if backwards else 0):
            if n := await self.app.store.read(
                transactions.next_failed, run.id, start, step, backwards=backwards
            ):
                await self.go_to_call(n)
                return
        self.notify("None of these calls failed.")
