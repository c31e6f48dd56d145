"""Save bytes to a file that only its owner can read."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from textual.binding import Binding
from textual.widget import Widget

from runglass.formats import words
from runglass.model.errors import RunglassError
from runglass.tui.dialogs.base import GROUND, Dialog
from runglass.tui.drawing.spans import Line, Span, wrapped
from runglass.tui.jobs import Job
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.field import Field

Producer = Callable[[Callable[[bytes], object]], Awaitable[object]]
"""Gives its bytes, a block at a time, to the function that it is passed."""


class SaveDialog(Dialog):
    DEFAULT_CSS = """
    SaveDialog Field, SaveDialog Field:focus { margin: 1 1 0 1; background: $panel; }
    """
    BINDINGS = [
        Binding("enter", "save(False)", "save", priority=True),
        Binding("ctrl+r", "save(True)", "replace it"),
    ]

    def __init__(self, what: str, data: bytes | Producer, filename: str) -> None:
        size = f" ({words.size(len(data))})" if isinstance(data, bytes) else ""
        super().__init__(f"Save {what}{size}")
        self._saving, self._written = Job(), 0
        self._data = data
        self._taken: str | None = None
        self._tried = self._problem = ""
        self.field = Field(self.action_save, "a file's name", filename)

    def body(self) -> Iterable[Widget]:
        return self.field, Bar(self._draw_remark, ground=GROUND)

    def on_input_changed(self) -> None:
        if self._tried != self.field.value:
            self._problem = ""
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._taken == self.field.value if parameters == (True,) else True

    async def action_save(self, replace: bool = False) -> None:
        if not self._saving.busy:
            await self._saving.run(self.app, self._save(replace))

    async def action_dismiss(self, result: None = None) -> None:
        self._saving.cancel()
        await self.close()

    async def _fill(self, file: BinaryIO) -> None:
        def write(block: bytes) -> None:
            self._written += file.write(block)
            self.redraw()

        if isinstance(self._data, bytes):
            await asyncio.to_thread(file.write, self._data)
        else:
            await self._data(write)

    async def _save(self, replace: bool) -> None:
        typed = self._tried = self.field.value
        self._problem = ""
        try:
            path = Path(typed.strip()).expanduser().absolute()
            with _private_file(path, replace) as file:
                await self._fill(file)
        except FileExistsError:
            self._taken = None if path.is_dir() else typed
            self._problem = "That is a folder." if path.is_dir() else "That file exists already."
        except (OSError, RuntimeError, RunglassError) as error:
            self._problem = f"Cannot save it: {getattr(error, 'strerror', None) or error}"
        else:
            await self.close()
            self.app.tell([[Span("✓ ", "success"), Span(f"Saved to {path}")]])
            return
        self._written = 0
        self.redraw()

    def _draw_remark(self, width: int) -> list[Line]:
        if self._problem:
            return [*wrapped([Span(f"✗ {self._problem}", "error")], width, 2), []]
        if self._written:
            return [[Span(f"{words.size(self._written)} written… Esc stops", "running")], []]
        return [[Span("Only you will be able to read it.", "muted")], []]


@contextmanager
def _private_file(path: Path, replace: bool) -> Iterator[BinaryIO]:
    """Nothing is left behind by a failure, or by work that is cancelled."""
    if replace:
        # A new file, so that neither the old one's mode nor a link decides who can read it.
        descriptor, name = tempfile.mkstemp(dir=path.parent)
    else:
        descriptor, name = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), str(path)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        Path(name).replace(path)
    except BaseException:
        Path(name).unlink()
        raise
