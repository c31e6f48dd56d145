"""A body or a payload beneath a few lines about it: highlighted, as a tree, or as hex."""

import asyncio
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace

from textual import events
from textual.binding import Binding

from runglass.formats import media, words
from runglass.formats.media import Shape
from runglass.model.errors import InputError
from runglass.tui.drawing.spans import INDENT, Line, Span, text_of
from runglass.tui.drawing.syntax import highlighted, tree_line
from runglass.tui.jobs import Job
from runglass.tui.sources.base import Held, Source
from runglass.tui.sources.content import FIRST_BYTES, Content, Mode, Rendition, render
from runglass.tui.sources.document import Bytes, Piece
from runglass.tui.sources.tree import Tree
from runglass.tui.widgets.rows import Rows

Item = Line | Piece

_OPEN_HEADERS = 6


class _Stack(Source[Item]):
    def __init__(self, head: Sequence[Line], body: Bytes | Held[Line]) -> None:
        self.head, self.body = head, body
        self.count = len(head) + body.count

    def get(self, index: int) -> Item | None:
        if 0 <= index < len(self.head):
            return self.head[index]
        return self.body.get(index - len(self.head))


class ContentView(Rows[Item]):
    BINDINGS = [Binding("enter,space", "open", "fold", tooltip="Fold or unfold")]
    OPENS_ON_CLICK = True

    def __init__(self, mode: Mode) -> None:
        super().__init__(opened=self._fold)
        self.wrap = True
        self.mode = mode
        self.content: Content | None = None
        self.rendition: Rendition | None = None
        self.job = Job()
        self._head: Sequence[Line] = ()
        self._headers: Sequence[Line] | None = None
        self._headers_open: bool | None = None
        self._stack = _Stack((), Held())

    async def present(
        self, content: Content | None, head: Sequence[Line], headers: Sequence[Line] | None = None
    ) -> None:
        self.job.cancel()
        self.content, self._head, self._headers = content, head, headers
        self.rendition = render(content, self.mode) if content else None
        await self._restack(0)
        if self.app.focused is self:
            await self.complete()

    async def complete(self) -> None:
        """Read the rest of something large, while its first part is on screen."""
        if self.content and self.content.partial and not self.job.busy:
            await self.job.run(self.app, self._render_whole(self.content))

    def on_focus(self, event: events.Focus) -> None:
        self.app.perform("complete", self, by_user=False)

    async def action_complete(self) -> None:
        await self.complete()

    async def use_mode(self, mode: Mode) -> None:
        if not (content := self.content):
            return
        self.mode = mode
        if mode is not Mode.SCHEMA or content.size <= FIRST_BYTES:
            self.rendition = render(replace(content, data=content.data[:FIRST_BYTES]), mode)
            await self._restack(0)
        if content.size > FIRST_BYTES:
            await self.job.run(self.app, self._render_whole(content))

    async def whole(self) -> tuple[Content, Rendition]:
        await self.complete()
        await self.job.wait()
        content, rendition = self.content, self.rendition
        if not content or not rendition or not rendition.data or content.partial:
            raise InputError((rendition and rendition.remark) or "There is no body here")
        return content, rendition

    async def _render_whole(self, content: Content) -> None:
        if content.partial:
            content.data = await content.read_whole()
            content.size = len(content.data)
        self.rendition = await asyncio.to_thread(render, content, self.mode)
        await self._restack(0 if self.mode is Mode.SCHEMA else None)

    async def _restack(self, cursor: int | None) -> None:
        head = list(self._head)
        if self._headers is not None:
            count = len(self._headers)
            shown = count <= _OPEN_HEADERS if self._headers_open is None else self._headers_open
            head.append(_section(f"{'▾' if shown else '▸'} Headers", str(count)))
            head += self._headers if shown else ()
            if content := self.content:
                size = words.size(content.size) if content.size else ""
                about = (size, media.essence(content.media_type))
                head.append(_section("  Body", " · ".join(filter(None, about))))
        if self.rendition and self.rendition.remark:
            head.append([Span(f"! {self.rendition.remark}", "warning")])
        self._stack = _Stack(head, self.rendition.lines if self.rendition else Held())
        await self.show(self._stack, cursor)

    async def _fold(self, item: Item) -> None:
        body = self._stack.body
        if isinstance(item, Piece) and isinstance(body, Tree):
            body.toggle(self.cursor - len(self._stack.head))
        elif self._on_headers():
            self._headers_open = isinstance(item, list) and item[0].text.startswith("▸")
        await self._restack(None)

    async def unfold_headers_holding(self, text: str) -> None:
        if any(text.lower() in text_of(line).lower() for line in self._headers or ()):
            self._headers_open = True
            await self._restack(None)

    def _on_headers(self) -> bool:
        return self._headers is not None and self.cursor == len(self._head)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "open":
            return self._headers is not None or isinstance(self._stack.body, Tree)
        return super().check_action(action, parameters)

    def draw(self, item: Item, index: int, width: int) -> list[Line]:
        if not isinstance(item, Piece):
            return [item]
        if item.in_tree:
            return [tree_line(item.text, item.folded_lines)]
        line = highlighted(item.text, item.shape, in_string=item.in_string)
        return [[Span("" if self.wrap else "↪", INDENT), *line] if item.continued else line]

    def indent(self, line: Line) -> int:
        if len(line) in (2, 3) and line[0].look == "key" and line[0].text.endswith("  "):
            return len(line[0].text)
        start = text_of(line[:2])
        depth = len(start) - len(start.lstrip(" "))
        return depth + 2 if depth else 0

    def text(self, item: Item) -> str:
        return item.text if isinstance(item, Piece) else text_of(item).strip()

    async def search(self, start: int, backwards: bool) -> int | None:
        await self.complete()
        await self.job.wait()
        head, body = self._stack.head, self._stack.body
        if not isinstance(body, Bytes):
            return await super().search(start, backwards)
        needle = self.needle.lower()
        above = [n for n, line in enumerate(head) if needle in text_of(line).lower()]
        if not backwards and (later := [n for n in above if n >= start]):
            return later[0]
        if start >= len(head) or not backwards:
            found = await body.find(self.needle, max(0, start - len(head)), backwards)
            if found is not None:
                await self._restack(None)
                return found + len(head)
        return max((n for n in above if n <= start), default=None) if backwards else None

    async def copy_current(self) -> None:
        content, rendition = await self.whole()
        what, filename = _names(content, rendition)
        notes = [rendition.remark] if rendition.remark else []
        if content.shape is Shape.BINARY:
            text, what = b64encode(rendition.data).decode(), f"{what}, as base64"
            filename = f"{content.stem}.base64"
        else:
            declared = None if rendition.mode is Mode.SCHEMA else content.media_type
            text = media.decode(rendition.data, declared)
        await self.app.copy(text, what, filename, *notes)

    async def save(self) -> None:
        from runglass.tui.dialogs.save import SaveDialog

        content, rendition = await self.whole()
        what, filename = _names(content, rendition)
        await SaveDialog(what, rendition.data, filename).open(self.app)


def _names(content: Content, rendition: Rendition) -> tuple[str, str]:
    if rendition.mode is Mode.SCHEMA:
        return f"the schema of {content.what}", f"{content.stem}.schema.json"
    what = content.what + ", prettified" * (rendition.mode is Mode.PRETTY)
    return what, content.stem + media.extension(content.shape)


def _section(title: str, detail: str) -> Line:
    return [Span(title, "bold"), Span(f"  {detail}", "muted")]
