"""The Payloads tab: all of them, or the input and output of the chosen step."""

from collections.abc import Sequence
from functools import partial

from runglass.formats import media, words
from runglass.formats.media import Shape
from runglass.model.payloads import Payload
from runglass.model.runs import RUN_LEVEL
from runglass.store import payloads, transactions
from runglass.tui.drawing.spans import Line, Span, cell, joined, link, width_of, wrapped
from runglass.tui.screens.run.browser import Browser
from runglass.tui.screens.run.pane import OpenRun
from runglass.tui.sources.base import Paged
from runglass.tui.sources.content import FIRST_BYTES, Content
from runglass.tui.widgets.rows import Rows

_PREVIEW_BYTES = 400
_ROOMY_ROWS = 16


class PayloadList(Rows[Payload]):
    open_run: OpenRun

    def draw(self, item: Payload, index: int, width: int) -> list[Line]:
        open_run, start = self.open_run, item.data[:_PREVIEW_BYTES]
        row = [
            Span(f"{item.n:>{len(str(open_run.run.payloads))}} ", "muted"),
            *(open_run.step_column(item.step, width) if open_run.step is None else ()),
            Span(f"{words.size(item.size):>6}  ", "muted"),
        ]
        if media.shape_of(start, item.media_type) is Shape.BINARY:
            preview = f"binary · {media.essence(item.media_type)}"
        else:
            preview = " ".join(media.decode(start, item.media_type).split())
        preview = f"{item.label}  {preview}" if item.label else preview
        return [[*row, cell(preview, max(1, width - width_of(row)))]]

    def heading(self, item: Payload, previous: Payload | None, width: int) -> Line | None:
        chosen = self.open_run.step
        if chosen is None or (previous and previous.step == item.step):
            return None
        trigger = item.step == RUN_LEVEL and RUN_LEVEL not in self.open_run.steps
        side = "Output" if item.step == chosen and not trigger else "Input"
        return [Span(side, "bold"), Span(f"  from {self.open_run.step_name(item.step)}", "muted")]

    def text(self, item: Payload) -> str:
        return f"{item.label} {media.decode(item.data, item.media_type)}".lstrip()


class PayloadsPane(Browser):
    TAB = "Payloads"

    rows: PayloadList
    _listed: tuple[int | None, int] | None = None
    """The chosen step and its number of inputs, when the list was made."""
    _inputs = _outputs = _calls = 0

    def make_list(self) -> PayloadList:
        rows = PayloadList(opened=self.go_inside, moved=self.follow_cursor)
        rows.open_run = self.open_run
        return rows

    @property
    def _source_step(self) -> int | None:
        chosen = self.open_run.step
        step = None if chosen is None else self.open_run.steps.get(chosen)
        return step.source if step and step.source != chosen else None

    async def count(self) -> int:
        read, run, step = self.app.store.read, self.open_run.run, self.open_run.step
        if step is None:
            self._inputs, self._outputs = 0, run.payloads
        else:
            source = self._source_step
            self._inputs = 0 if source is None else await read(payloads.count, run.id, source)
            self._outputs = await read(payloads.count, run.id, step)
            self._calls = await read(transactions.count, run.id, step)
        return self._inputs + self._outputs

    async def reload(self) -> None:
        count, step, rows = await self.count(), self.open_run.step, self.rows
        none = "No payloads yet" if self.open_run.run.active else "This run has no payloads"
        if self.open_run.run.details.get("record_expired"):
            none = "Its payloads have expired"
        self.say_if_empty(none if step is None else "")
        before, self._listed = self._listed, (step, self._inputs)
        if before == self._listed:
            await self.list_up_to(count)
            return
        cursor = 0
        if before and before[0] == step:
            cursor = rows.cursor + (self._inputs - before[1]) * (rows.cursor >= before[1])
        else:
            self.go_outside()
        fetch = partial(self._fetch, step, self._source_step, self._inputs)
        await self.list_anew(Paged(fetch, count), cursor)

    async def _fetch(
        self, step: int | None, source: int | None, inputs: int, start: int, limit: int
    ) -> Sequence[Payload]:
        read, run_id = self.app.store.read, self.open_run.run.id
        page: list[Payload] = []
        if start < inputs:
            page = await read(payloads.page, run_id, start, min(limit, inputs - start), source)
        if (rest := start + limit - max(start, inputs)) > 0:
            page += await read(payloads.page, run_id, max(0, start - inputs), rest, step)
        return page

    def list_rows(self) -> int:
        headings = bool(self._inputs) + bool(self._outputs)
        return self.rows.source.count + headings * (self.open_run.step is not None)

    def subject(self) -> object:
        return self.rows.current.n if self.rows.current else None

    async def present(self) -> None:
        store, run_id, listed = self.app.store, self.open_run.run.id, self.rows.current
        assert listed

        async def read_whole() -> bytes:
            return (await store.scan(payloads.with_data, run_id, listed)).data

        item = await store.read(payloads.with_data, run_id, listed, FIRST_BYTES)
        what, stem = f"payload {item.n}", f"run-{run_id}-payload-{item.n}"
        content = Content(what, stem, item.data, item.size, item.media_type, item.state, read_whole)
        await self.viewer.present(content, [] if item.size else [[Span("Empty.", "muted")]])

    def viewer_title(self) -> Line:
        if not (item := self.rows.current):
            return []
        about = (self.open_run.step_name(item.step), item.label, words.size(item.size))
        title = [Span(f"Payload {item.n}", "bold")]
        return joined([title, *([Span(fact, "muted")] for fact in about if fact)])

    def remarks(self, width: int) -> list[Line]:
        """Why a step's list is short, and where to look instead."""
        open_run, number = self.open_run, self.open_run.step
        if number is None:
            return []
        step, lines = open_run.steps.get(number), []
        if step and step.error:
            lines.append([Span(f"✗ {step.error}", "error")])
        said = ""
        if step is None or number == RUN_LEVEL:
            said = "" if self._outputs else "The run itself was given no input and has no payloads."
        elif not self._inputs:
            first = self._source_step in (None, RUN_LEVEL)
            reason = "it starts from the trigger, which brought none"
            said = f"{step.name} had no input: {reason if first else 'the step before gave none'}."
        if step and number != RUN_LEVEL and not self._outputs:
            said = f"{said or step.name} {'It ' * bool(said)}put out nothing."
        if said:
            calls = link(f"See its {words.count(self._calls, 'call')} in tab 3", "screen.show(2)")
            lines.append([Span(f"{said}  ", "muted"), *[calls] * bool(self._calls)])
        if self.app.size.height < _ROOMY_ROWS:
            return lines[:1]
        return [row for line in lines for row in wrapped(line, width)[:3]]

    def status(self) -> tuple[Line, Line]:
        return self.position("payload"), self.progress()
