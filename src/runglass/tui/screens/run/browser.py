"""A list beside, or above, the content of its selected item. Payloads and calls are both this."""

import asyncio
from typing import TYPE_CHECKING, Any

from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.widget import AwaitMount

from runglass.formats import words
from runglass.formats.media import Shape
from runglass.model.errors import InputError
from runglass.tui.drawing.frames import CLEAR, alternative, empty_state
from runglass.tui.drawing.spans import Line, Span, joined, spread
from runglass.tui.jobs import imported
from runglass.tui.screens.run.pane import Pane
from runglass.tui.sources.base import Kept, Paged
from runglass.tui.sources.content import Mode
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.content_view import ContentView
from runglass.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from runglass.tui.screens.run.screen import RunScreen

_SIDE_BY_SIDE_FROM = 120
_AFTER_THE_LOG_SECONDS = 0.15
_NEEDS = {
    Mode.PRETTY: "Only JSON, JSON Lines and XML can be prettified",
    Mode.FORM: "Only JSON and submitted forms can be shown as a form",
    Mode.SCHEMA: "A schema can only be created from JSON or JSON Lines",
}


class Browser(Pane):
    DEFAULT_CSS = """
    Browser.-wide > Container { layout: horizontal; }
    Browser.-wide .detail { border-left: solid $faint; }
    Browser.-opened .list, Browser.-empty .detail { display: none; }
    """
    BINDINGS = [
        Binding("p", "switch('pretty')", "pretty", tooltip="Pretty or raw"),
        Binding("m", "switch('form')", "form", tooltip="Form (fields, or a folding tree) or raw"),
        Binding("y", "copy", "copy", tooltip="Copy the body or payload"),
        Binding("s", "save", "save", tooltip="Save the body or payload to a file"),
        Binding("J", "switch('schema')", "schema", tooltip="Create a JSON Schema from it"),
        Binding("P", "keep_schema", "save to pipeline", tooltip="Save the schema to the pipeline"),
        Binding("Y", "copy_line", tooltip="Copy the line under the cursor", show=False),
        Binding("ampersand", "screen.ask('keep')", "filter", tooltip="List only what matches"),
        Binding("t", "screen.choose_step", "step", tooltip="Choose a step"),
    ]
    FIRST_MODE = Mode.PRETTY

    def __init__(self, owner: "RunScreen") -> None:
        super().__init__(owner)
        self.rows = self.make_list().add_class("list")
        self.viewer = ContentView(self.FIRST_MODE)
        # With a body on show, `y` copies that, wherever the focus is.
        self.rows.copies = self.viewer.copies = False
        self._title = Bar(self._draw_title, ground="on-surface")
        self._presented: object = None
        self._presenting = asyncio.Lock()
        self._inside = False
        self._whole: Paged[Any] | None = None
        self._kept_by = ""
        self._mounting: AwaitMount | None = None

    def on_mount(self) -> None:
        self.set_timer(_AFTER_THE_LOG_SECONDS, self.prepare)

    async def prepare(self) -> None:
        """Its parts take as long to mount as the rest of the screen, which does not wait."""
        if self._mounting is None:
            parts = Container(self.rows, Vertical(self._title, self.viewer, classes="detail"))
            self._mounting = self.mount(Bar(self.remarks), parts)
        if not self.viewer.is_mounted:
            await self._mounting

    def make_list(self) -> Rows[Any]:
        raise NotImplementedError

    def subject(self) -> object:
        """Stands for what the viewer should show. None for nothing."""
        raise NotImplementedError

    async def present(self) -> None:
        raise NotImplementedError

    def viewer_title(self) -> Line:
        raise NotImplementedError

    def remarks(self, width: int) -> list[Line]:
        return []

    @property
    def focus_target(self) -> Rows[Any]:
        return self.viewer if self._inside and self.rows.source.count else self.rows

    @property
    def wrappable(self) -> ContentView:
        return self.viewer

    async def list_anew(self, whole: Paged[Any], cursor: int) -> None:
        self.filtering.cancel()
        self._whole, self._kept_by, rows = whole, self.kept, self.rows
        if text := self.kept.lower():
            await rows.show(Kept(whole, lambda item: text in rows.text(item).lower()))
            await self.list_up_to(whole.count)
        else:
            await rows.show(whole, cursor)

    async def list_up_to(self, count: int) -> None:
        """The same list, which may have grown or been given another filter."""
        source, whole = self.rows.source, self._whole
        assert whole
        whole.count = count
        if self.kept != self._kept_by:
            place = self.rows.cursor
            if isinstance(source, Kept):
                place = source.indexes[place] if source.count else 0
            await self.list_anew(whole, place)
        elif isinstance(source, Kept) and not self.filtering.busy:
            await self.filtering.run(self.app, self._scan(source))
        else:
            await self.rows.settle()

    async def _scan(self, kept: Kept[Any]) -> None:
        while kept.scanned < kept.whole.count:
            await kept.scan_on()
            await self.rows.settle()
            if kept.count:
                self.filtering.found()

    def say_if_empty(self, said: str) -> None:
        if self.kept:
            self.rows.empty = empty_state("Nothing matches the filter", CLEAR)
        else:
            self.rows.empty = empty_state(said) if said else []

    async def follow_cursor(self) -> None:
        self.arrange_parts()
        async with self._presenting:
            if (subject := self.subject()) != self._presented:
                self._presented = subject
                if self.viewer.mode is Mode.SCHEMA:
                    self.viewer.mode = self.FIRST_MODE
                await (self.viewer.present(None, ()) if subject is None else self.present())
        self._title.redraw()
        await self.owner.redraw_status()

    async def go_inside(self, _item: object = None) -> None:
        self._inside = True
        self.arrange_parts()
        self.screen.set_focus(self.viewer)
        await self.viewer.complete()

    def go_outside(self) -> None:
        self._inside = False
        self.arrange_parts()

    async def close_view(self) -> bool:
        if self.viewer.mode is Mode.SCHEMA:
            await self.viewer.use_mode(self.FIRST_MODE)
        elif self.app.focused is self.viewer:
            self.go_outside()
            self.screen.set_focus(self.rows)
        else:
            return False
        return True

    def stop(self) -> None:
        self.viewer.job.cancel()
        super().stop()

    def arrange_parts(self) -> None:
        (width, height), count = self.app.size, self.rows.source.count
        wide = width >= _SIDE_BY_SIDE_FROM
        opened = self._inside and not wide and count > 0
        classes = {"-wide": wide, "-opened": opened, "-empty": not count}
        if any(self.has_class(name) != wanted for name, wanted in classes.items()):
            self.update_classes(classes)
        rows = max(1, min(self.list_rows(), (height - 6) // 3))
        self.rows.styles.width = min(76, width * 2 // 5) if wide and count else "1fr"
        self.rows.styles.height = "1fr" if wide or not count else rows

    def list_rows(self) -> int:
        return self.rows.source.count

    def on_resize(self) -> None:
        self.arrange_parts()

    def progress(self) -> Line:
        viewer = self.viewer
        if viewer.job.busy or self.filtering.busy:
            return [Span("working…", "running")]
        if viewer.content and viewer.content.partial:
            return [Span(f"the start of {words.size(viewer.content.size)}", "muted")]
        if self.app.focused is viewer and viewer.source.count:
            return [Span(f"line {viewer.cursor + 1:,} of {viewer.source.count:,}", "muted")]
        return []

    def _draw_title(self, width: int) -> list[Line]:
        content, rendition = self.viewer.content, self.viewer.rendition
        modes: list[Line] = []
        if content and rendition and content.data:
            for mode in content.modes:
                name = "hex" if content.shape is Shape.BINARY else str(mode)
                action = f"screen.in_pane('use_mode', {str(mode)!r})"
                if width >= 60 or mode is rendition.mode:
                    modes.append(alternative(name, action, chosen=mode is rendition.mode))
        back = [Span("‹ list  ", "accent", "screen.escape")] if self.has_class("-opened") else []
        return [spread(back + self.viewer_title(), joined(modes), width)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        content, rendition = self.viewer.content, self.viewer.rendition
        if action == "keep_schema":
            is_schema = rendition is not None and rendition.mode is Mode.SCHEMA
            return is_schema and self.open_run.run.revision is not None
        return bool(content and content.data) if action in ("save", "switch") else True

    async def action_switch(self, name: str) -> None:
        content, rendition, mode = self.viewer.content, self.viewer.rendition, Mode(name)
        if not content or not rendition:
            return
        if mode not in content.modes:
            raise InputError(_NEEDS[mode])
        back = self.FIRST_MODE if mode is Mode.SCHEMA else Mode.RAW
        await self.action_use_mode(back if rendition.mode is mode else mode)

    async def action_use_mode(self, name: str) -> None:
        await self.viewer.use_mode(Mode(name))
        if name == Mode.SCHEMA:
            await self.go_inside()

    async def action_copy(self) -> None:
        dragged = self.rows if self.rows.drag else self.viewer
        await dragged.action_copy()

    async def action_copy_line(self) -> None:
        await Rows.copy_current(self.viewer if self.app.focused is self.viewer else self.rows)

    async def action_save(self) -> None:
        await self.viewer.save()

    async def action_keep_schema(self) -> None:
        _, rendition = await self.viewer.whole()
        schema = await imported("runglass.tui.dialogs.schema")
        await schema.save_to_pipeline(self.app, self.open_run.run, rendition.data.decode())
