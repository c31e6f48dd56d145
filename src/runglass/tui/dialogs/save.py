"""Save bytes to a file that only its owner can read."""

import asyncio
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from textual.binding import Binding
from textual.widget import Widget

from runglass.formats import words
from runglass.tui.dialogs.base import GROUND, Dialog
from runglass.tui.drawing.spans import Line, Span, wrapped
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.field import Field


class SaveDialog(Dialog):
    DEFAULT_CSS = """
    SaveDialog Field, SaveDialog Field:focus { margin: 1 1 0 1; background: $panel; }
    """
    BINDINGS = [
        Binding("enter", "save(False)", "save", priority=True),
        Binding("ctrl+r", "save(True)", "replace it"),
    ]

    def __init__(self, what: str, data: bytes, filename: str) -> None:
        super().__init__(f"Save {what} ({words.size(len(data))})")
        self._data = data
        self._taken: str | None = None
        self._problem = ""
        self.field = Field(self.action_save, "a file's name", filename)

    def body(self) -> Iterable[Widget]:
        return self.field, Bar(self._draw_remark, ground=GROUND)

    async def enter(self) -> None:
        self.field.cursor_position = len(self.field.value)

    def on_input_changed(self) -> None:
        if self._taken != self.field.value:
            self._problem = ""
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._taken == self.field.value if parameters == (True,) else True

    async def action_save(self, replace: bool = False) -> None:
        typed = self.field.value
        try:
            path = Path(typed.strip()).expanduser().absolute()
            await asyncio.to_thread(_write, path, self._data, replace)
        except FileExistsError:
            self._taken = None if path.is_dir() else typed
            self._problem = "That is a folder." if path.is_dir() else "That file exists already."
        except (OSError, RuntimeError) as error:
            self._problem = f"Cannot save it: {getattr(error, 'strerror', None) or error}"
        else:
            await self.close()
            self.app.tell([[Span("✓ ", "success"), Span(f"Saved to {path}")]])
            return
        self.redraw()

    def _draw_remark(self, width: int) -> list[Line]:
        if self._problem:
            return [*wrapped([Span(f"✗ {self._problem}", "error")], width), []]
        return [[Span("Only you will be able to read it.", "muted")], []]


def _write(path: Path, data: bytes, replace: bool) -> None:
    if replace:
        # A new file, so that neither the old one's mode nor a link decides who can read it.
        descriptor, name = tempfile.mkstemp(dir=path.parent)
    else:
        descriptor, name = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), str(path)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(name).replace(path)
    except OSError:
        Path(name).unlink()
        raise
