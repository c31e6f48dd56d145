"""The filter language in a bar, with completion, pickers and a count."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.geometry import Size
from textual.reactive import Reactive
from textual.widgets import Input

from runglass.model import filters
from runglass.model.errors import InputError
from runglass.model.filters import Filter
from runglass.tui.drawing.spans import (
    KEYCAP,
    Line,
    Span,
    cell,
    joined,
    shown_width,
    width_of,
    wrapped,
)
from runglass.tui.jobs import Job
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.field import Field

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_NOTICE_AFTER_SECONDS = 0.1
_BESIDE_FIELD = 6


class FilterBar(Vertical):
    DEFAULT_CSS = """
    FilterBar { height: auto; }
    FilterBar Horizontal { height: 1; }
    FilterBar #prompt { width: 3; }
    """
    BINDINGS = [
        Binding("enter,down", "finish", "to the list", priority=True),
        Binding("tab", "complete(0)", "complete", tooltip="Complete the last word"),
        Binding("escape", "finish", show=False),
    ]

    app: "Explorer"
    virtual_size = Reactive(Size(0, 0), repaint=False)
    """It never scrolls, so making room for the advice needs no second layout."""

    def __init__(
        self,
        changed: Callable[[Filter], Coroutine[Any, Any, object]],
        finished: Callable[[], object],
        count: Callable[[], str],
        pickers: Mapping[str, str],
        choices: Mapping[str, Sequence[str]] = filters.CHOICES,
    ) -> None:
        """`pickers` gives the title for each key of the language that has a picker."""
        super().__init__()
        self.known: Mapping[str, Sequence[str]] = {}
        """The values in use, for keys whose values are not fixed."""
        self.statuses: Mapping[str, Span] = {}
        """Each status as the rows show it: a sign, a space and a word."""
        self.field = Field(self.action_finish, "filter by name")
        self.wanted = Filter()
        self._changed, self._finished, self._count = changed, finished, count
        self._pickers, self._choices = pickers, choices
        self._applied = ""
        self._problem: InputError | None = None
        self._applying = Job()
        self._is_slow = False
        self._summary = Bar(self._draw_summary, snug=True)
        self._advice = Bar(self._draw_advice)

    def compose(self) -> ComposeResult:
        sign = Span("/", KEYCAP, "screen.filter")
        with Horizontal():
            yield Bar(lambda _: self.app.respelled([[sign]], self), id="prompt")
            yield self.field
            yield self._summary
        yield self._advice

    async def put(self, text: str) -> None:
        self.field.put(text)
        await self._settled()

    async def apply_again(self) -> None:
        if not self._problem:
            self.wanted = filters.parse(self.field.value, choices=self._choices)
        self._applying.start(self.app, self._change(self.wanted))
        await self._applying.wait()

    async def pick(self, key: str) -> None:
        from runglass.tui.dialogs.picker import Choice, Picker

        async def chosen(values: Sequence[str]) -> None:
            await self.put(filters.with_values(self.field.value, key, values))

        current = self.wanted.values(key)
        choices: list[Choice[Sequence[str]]] = [Choice("all", (), current=not current)]
        for value in self._choices[key] or self.known.get(key, ()):
            sign, word = self._shown(key, value)
            choices.append(Choice(word, (value,), current=value in current, sign=sign))
        await Picker(self._pickers.get(key, key.title()), choices, chosen).open(self.app)

    def _shown(self, key: str, value: str) -> tuple[Span | None, str]:
        if key == "status" and (status := self.statuses.get(value)):
            return status.part(0, 1), status.text[2:]
        return None, value

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._apply()
        self._advice.redraw()

    def on_unmount(self) -> None:
        self._applying.cancel()

    def on_resize(self) -> None:
        self._summary.redraw()

    def on_descendant_blur(self) -> None:
        self._advice.redraw()

    async def action_finish(self) -> None:
        await self._settled()
        self._finished()

    async def action_complete(self, number: int) -> None:
        if completions := self._completions()[number:]:
            await self.put(completions[0] + " " * (not completions[0].endswith(":")))
            self.screen.set_focus(self.field)
        else:
            await self.action_finish()

    def _apply(self) -> None:
        """A filter with a mistake in it leaves the last good one in force."""
        if (text := self.field.value) == self._applied:
            return
        self._applied, self._problem = text, None
        try:
            wanted = filters.parse(text, choices=self._choices)
        except InputError as error:
            self._problem = error
            return
        if wanted != self.wanted:
            self.wanted = wanted
            self._applying.start(self.app, self._change(wanted))

    async def _change(self, wanted: Filter) -> None:
        notice = self.set_timer(_NOTICE_AFTER_SECONDS, self._say_slow)
        try:
            await self._changed(wanted)
        finally:
            notice.stop()
            self._is_slow = False

    def _say_slow(self) -> None:
        self._is_slow = self._applying.busy
        self._summary.redraw()

    async def _settled(self) -> None:
        self._apply()
        await self._applying.wait()

    def _completions(self) -> list[str]:
        text = self.field.value
        if not text or text.endswith(" "):
            return [f"{text}{key}:" for key in self._choices]
        return filters.complete(text, self.known, self._choices)[:30]

    def _draw_advice(self, width: int) -> list[Line]:
        typing = self.screen.focused is self.field
        completions = self._completions() if typing else []
        if self._problem and not completions:
            return wrapped([Span(f"  ✗ {self._problem}", "error")], width, 4)[:3]
        stem = max(map(self.field.value.rfind, " :=,")) + 1
        offers = [
            [Span(text[stem:], "muted" if number else "accent", f"screen.complete({number})")]
            for number, text in enumerate(completions)
        ]
        return [[Span("  "), *joined(offers, "  ")]] if typing else []

    def _draw_summary(self, width: int) -> list[Line]:
        whole = self.app.size.width
        parts: list[Line] = []
        for key, title in self._pickers.items() if whole >= 70 else ():
            action = f"screen.pick({key!r})"
            value = ",".join(self._shown(key, each)[1] for each in self.wanted.values(key)) or "all"
            value = cell(value, min(len(value), 10 if whole < 110 else 24)).text
            label = "env" if key == "env" and whole < 110 else title.lower()
            parts.append([Span(f"{label} ", "muted", action), Span(f"{value} ▾", "", action)])
        if self.field.value:
            label = "✕ clear filters" if whole >= 110 else "✕ clear"
            parts.append([Span(label, "accent", "screen.clear_filters", "Clear filters (Esc)")])
        if self.screen.focused is self.field and whole < 110:
            parts = []
        count = "filtering…" if self._is_slow else self._count()
        parts.append([Span(count, "muted")] * bool(count))
        # The filter itself comes before the pickers, which only repeat parts of it.
        room = whole - shown_width(self.field.value) - _BESIDE_FIELD
        return [joined(parts if width_of(joined(parts, "  ")) <= room else parts[-2:], "  ")]
