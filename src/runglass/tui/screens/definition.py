"""A run's definition as it was, and how today's differs."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.widget import Widget

from runglass.actions.pipelines import RunDefinition, definition_of
from runglass.formats import words
from runglass.model.runs import Run
from runglass.tui.drawing.frames import empty_state, tab, tab_row
from runglass.tui.drawing.spans import Line, Span, first_to_fit, joined, spread, text_of, width_of
from runglass.tui.screens.reading import ReadingPage
from runglass.tui.sources.base import Held
from runglass.tui.widgets.rows import Lines

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_YAML = re.compile(
    r"""(?P<string>(?<!\w)(?:"(?:[^"\\]|\\.)*+"|'[^']*+'))"""
    r"|(?P<muted>(?<!\S)#.*)|(?P<key>(?<![^\s{,])[\w-]++(?=:(?:\s|$)))"
)
_CHANGES = {"-": "error", "+": "success"}
_HUNK = re.compile(r"@@ -(\d+)")


async def show(app: "Explorer", run: Run) -> None:
    await app.open(DefinitionScreen(run, await definition_of(app.store, run)))


class _Source(Lines):
    def indent(self, line: Line) -> int:
        text = text_of(line[1:])
        return len(line[0].text) + len(text) - len(text.lstrip()) + 2


class DefinitionScreen(ReadingPage):
    BINDINGS = [
        Binding("1", "show(False)", tooltip="Show the definition as it was", show=False),
        Binding("2", "show(True)", tooltip="Show how today's differs", show=False),
        Binding("[,]", "switch", tooltip="The other tab", show=False),
        Binding("y", "copy", "copy", tooltip="Copy all of it, with secrets masked"),
    ]

    def __init__(self, run: Run, found: RunDefinition) -> None:
        super().__init__(run)
        self._found, self._on_changes = found, False
        self.rows = _Source()
        self.rows.wrap, self.rows.copies = True, False

    def body(self) -> Iterable[Widget]:
        return (self.rows,)

    async def enter(self) -> None:
        self.set_focus(self.rows)
        await self.action_show(on_changes=False)

    def header(self, width: int) -> list[Line]:
        revision, changes = self._found.revision, self._found.changes
        tabs = [
            tab(
                1, f"Revision {revision.number}", "screen.show(False)", chosen=not self._on_changes
            ),
            tab(2, "Changes since", "screen.show(True)", chosen=self._on_changes),
        ]
        if changes:
            today = Span("! today's differs", "warning", "screen.show(True)")
        else:
            today = Span("no file today" if changes is None else "the same as today's", "muted")
        since = [Span(f"from {words.moment(revision.created_at)}", "muted")] * (width >= 90)
        title = self.title_row(self.title_line("Definition"), width)
        row = tab_row(tabs)
        state = joined([since, [today]]), [today.part(0, 1)] * bool(changes)
        return [title, spread(row, first_to_fit(width - width_of(row) - 2, *state), width)]

    async def action_switch(self) -> None:
        await self.action_show(not self._on_changes)

    async def action_show(self, on_changes: bool) -> None:
        self._on_changes, changes = on_changes, self._found.changes
        said = "Its file is gone or broken" if changes is None else "Nothing has changed"
        self.rows.empty = empty_state(said)
        source = self._found.revision.source
        await self.rows.show(Held(_changed(changes or []) if on_changes else _numbered(source)))

    async def action_copy(self) -> None:
        revision, changes = self._found.revision, self._found.changes
        stem = f"run-{self.run.id}-revision-{revision.number}"
        if self.rows.drag:
            await self.rows.action_copy()
        elif self._on_changes and changes:
            await self.app.copy("\n".join(changes) + "\n", "the changes", f"{stem}.diff")
        else:
            await self.app.copy(revision.source, f"revision {revision.number}", f"{stem}.yaml")


def _numbered(source: str) -> list[Line]:
    lines = source.splitlines()
    width = len(str(len(lines)))
    return [[Span(f"{n:>{width}}  ", "muted"), *_coloured(text)] for n, text in enumerate(lines, 1)]


def _coloured(text: str) -> Line:
    line, position = [], 0
    for token in _YAML.finditer(text):
        line += [Span(text[position : token.start()]), Span(token[0], token.lastgroup or "")]
        position = token.end()
    return [*line, Span(text[position:])]


def _changed(diff: list[str]) -> list[Line]:
    if not diff:
        return []
    lines = [[Span("- as it was", "error"), Span("   + today", "success")]]
    for text in diff[2:]:
        if hunk := _HUNK.match(text):
            lines.append([Span(f"── from line {hunk[1]}", "muted")])
        else:
            look = _CHANGES.get(text[:1], "muted")
            lines.append([Span(f"{text[:1]} ", look), Span(text[1:], look)])
    return lines
