"""Two runs side by side: what changed from one to the other."""

from collections.abc import Iterable

from textual.binding import Binding
from textual.widget import Widget

from runglass.formats import words
from runglass.insight import comparison_words
from runglass.insight.comparison import compare, same_job
from runglass.model.comparison import LIKELY_WEIGHT, Change, Comparison
from runglass.model.runs import Run
from runglass.store import history
from runglass.tui.dialogs.picker import Choice, Picker
from runglass.tui.drawing.frames import empty_state
from runglass.tui.drawing.icons import status_icon, status_look
from runglass.tui.drawing.spans import (
    Line,
    Span,
    cell,
    hint,
    shown_width,
    text_of,
    wrapped,
)
from runglass.tui.screens.page import Page
from runglass.tui.sources.base import Held
from runglass.tui.widgets.rows import Rows

Item = Line | Change

_AREA_WIDTH = 12
_OFFERED_RUNS = 200
_DIFF_LOOKS = {"+": "success", "-": "error", "@": "faint"}


class _Changes(Rows[Item]):
    def draw(self, item: Item, index: int, width: int) -> list[Line]:
        if not isinstance(item, Change):
            return wrapped(item, width, 2)
        size, indent = (_AREA_WIDTH, _AREA_WIDTH) if width >= 60 else (len(item.area) + 1, 2)
        area = cell(item.area, size, "warning" if item.weight >= LIKELY_WEIGHT else "muted")
        return wrapped([area, Span(item.text)], width, indent)

    def text(self, item: Item) -> str:
        return f"- {item.text}" if isinstance(item, Change) else text_of(item).rstrip()


class ComparisonScreen(Page):
    BINDINGS = [
        Binding("d", "choose", "another run", tooltip="Compare with another run"),
        Binding("w", "swap", "swap", tooltip="Swap the two runs"),
        Binding("o", "open_other", "earlier run", tooltip="Open the run that it is compared with"),
        Binding("y", "copy", "copy", tooltip="Copy the comparison"),
    ]
    GLOSSARY = [
        ("shape", "A field of a request, response or item vanished, appeared or changed type"),
        ("#", "Any id, in an address"),
    ]

    def __init__(self, run: Run, other: Run | None = None) -> None:
        super().__init__()
        self.found = Comparison(run, other)
        self.rows = _Changes(opened=self._open)
        self.rows.copies = False
        self._items: list[Item] = []

    def body(self) -> Iterable[Widget]:
        return (self.rows,)

    def header(self, width: int) -> list[Line]:
        def named(lead: str, run: Run) -> Line:
            facts = f" {words.moment(run.queued_at)} · {run.environment}"
            facts += f" · revision {run.revision}" if run.revision else ""
            name = Span(
                f" {run.id} {run.status:<8}", status_look(run.status), f"app.open_run({run.id:d})"
            )
            return [Span(lead, "muted"), status_icon(run.status), name, Span(facts, "muted")]

        run, other = self.found.run, self.found.other
        title = [Span("Comparison", "bold"), Span(f" of run {run.id} {run.title}")]
        rows = [named("  from ", other), named("  to   ", run)] if other else []
        return [self.title_row(title, width), *rows]

    async def enter(self) -> None:
        self.set_focus(self.rows)
        await self._compare(self.found.run, self.found.other)

    async def _compare(self, run: Run, other: Run | None) -> None:
        self.rows.empty = [[Span("Comparing…", "muted")]]
        await self.lookup.run(self.app, self._fill(run, other))

    async def _fill(self, run: Run, other: Run | None) -> None:
        self.found = found = await self.app.store.scan(compare, run, other)
        self.rows.empty = empty_state(
            comparison_words.nothing_to_compare(run),
            hint("d", "choose another run", "screen.choose"),
        )
        self._items = _items(found) if found.other else []
        await self.rows.show(Held(self._items), 1 if found.changes else 0)

    async def _open(self, item: Item) -> None:
        from runglass.tui.screens.run.landing import open_work
        from runglass.tui.screens.run.screen import RunScreen

        if not isinstance(item, Change):
            return
        if item.line is not None:
            with self.app.batch_update():
                await self.app.open(screen := RunScreen(self.found.run))
                await screen.logs.go_to_line(item.line)
        elif item.call or item.step is not None:
            await open_work(self.app, self.found.run, item.step or 0, item.call)
        elif _DEFINITION in self._items:
            await self.rows.go(self._items.index(_DEFINITION))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("swap", "open_other", "copy"):
            return self.found.other is not None
        return super().check_action(action, parameters)

    async def action_choose(self) -> None:
        run, now = self.found.run, self.found.other
        choices = [
            Choice(
                f"{other.id} {other.status}",
                other,
                f"{words.moment(other.queued_at)}  {other.error or ''}".rstrip(),
                current=now is not None and now.id == other.id,
                sign=status_icon(other.status),
            )
            for other in await self.app.store.read(history.page, same_job(run), _OFFERED_RUNS)
            if other.id != run.id
        ]
        await Picker("Compare with", choices, lambda o: self._compare(run, o)).open(self.app)

    async def action_swap(self) -> None:
        if self.found.other:
            await self._compare(self.found.other, self.found.run)

    async def action_open_other(self) -> None:
        if self.found.other:
            await self.app.action_open_run(self.found.other.id)

    async def action_copy(self) -> None:
        if self.rows.drag:
            await self.rows.action_copy()
            return
        lines = [comparison_words.heading(self.found), *map(self.rows.text, self._items)]
        await self.app.copy("\n".join(lines), "the comparison", f"run-{self.found.run.id}-diff.txt")


_DEFINITION: Item = [Span("Definition", "muted bold")]


def _items(found: Comparison) -> list[Item]:
    parts: list[list[Item]] = [
        [[Span(heading, "muted bold")], *changes]
        for heading, changes in comparison_words.grouped(found).items()
    ] or [[[Span("Nothing differs, apart from ids and times.")]]]
    if found.definition:
        lines = ([Span(line, _DIFF_LOOKS.get(line[0], "muted"))] for line in found.definition)
        parts.append([_DEFINITION, *lines])
    if found.steps:
        parts.append([*_step_table(found)])
    if found.notes:
        parts.append([[Span(note, "muted")] for note in found.notes])
    return [item for part in parts for item in ([], *part)][1:]


def _step_table(found: Comparison) -> Iterable[Line]:
    rows = [comparison_words.STEP_TITLES, *(comparison_words.step_row(*p) for p in found.steps)]
    widths = [min(24, max(shown_width(t) for t in column)) for column in zip(*rows, strict=True)]
    for place, row in enumerate(rows):
        looks = ["" if "→" in text or text is row[0] else "muted" for text in row]
        yield [
            span
            for text, size, look in zip(row, widths, looks, strict=True)
            for span in (cell(text, size, look if place else "muted bold"), Span("  "))
        ][:-1]
