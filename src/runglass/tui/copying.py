"""Every copy says which way it went, and can be had as plain text or as a file instead."""

import asyncio
import os
import shutil
import sys
import termios
import tty
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.cells import cell_len
from textual.app import SuspendNotSupported

from runglass.actions.commands import curl_for
from runglass.formats import words
from runglass.formats.calls import outcome
from runglass.formats.display import plain_block
from runglass.model.errors import InputError
from runglass.model.runs import Run
from runglass.store import transactions
from runglass.tui import clipboard
from runglass.tui.drawing.spans import Line, Span, hint, joined
from runglass.tui.keys import spelled

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

MAX_PLAIN_CHARACTERS = 1_000_000


@dataclass(slots=True, frozen=True)
class Copied:
    text: str
    what: str
    filename: str
    notes: Sequence[str] = ()


async def copy(app: "Explorer", copied: Copied) -> None:
    delivery = await asyncio.to_thread(clipboard.copy, copied.text, app.write_to_terminal)
    app.copied = copied
    mark = Span("✓ ", "success bold") if delivery.copied else Span("✗ ", "error bold")
    offers = [
        hint("V", "view as plain text", "screen.view_copy"),
        hint("W", "write to a file", "screen.save_copy"),
    ]
    lines: list[Line] = [
        [mark, Span(copied.what[:1].upper() + copied.what[1:], "bold")],
        [Span(f"  {delivery.message}")],
        *([Span("! ", "warning bold"), Span(note)] for note in copied.notes),
        [Span("  "), *joined(offers, "  ")],
    ]
    app.tell(lines)


async def copy_curl(app: "Explorer", run: Run, n: int | None, *, with_secrets: bool) -> None:
    n = n or run.failed_call
    command = await curl_for(app.store, run, n, with_secrets=with_secrets)
    notes = list(command.notes)
    if command.variables:
        exact = "".join(map(spelled, app.keymap.to_press(app.page.place, "C")[:1])) or "secrets"
        notes.append(f"Set {', '.join(command.variables)} before running it, or copy with {exact}.")
    elif with_secrets:
        notes.append("Any secrets are in it: keep it out of tickets and chats.")
    what, filename = f"the command for run {run.id}", f"run-{run.id}.sh"
    if n:
        call = await app.store.read(transactions.get, run.id, n, 0)
        what += f", call {n}: {words.shorten(outcome(call), 100)}"
        filename = f"run-{run.id}-call-{n}.sh"
    await copy(app, Copied(command.text, what, filename, notes))


async def save_last(app: "Explorer") -> None:
    from runglass.tui.dialogs.save import SaveDialog

    if copied := app.copied:
        data = copied.text.encode(errors="replace")
        await SaveDialog("the copy", data, copied.filename).open(app)


def view_last(app: "Explorer") -> None:
    """Leave the explorer's screen, so that the terminal itself wraps and selects the text."""
    if not app.copied:
        return
    text = app.copied.text
    if len(text) > MAX_PLAIN_CHARACTERS:
        raise InputError("That is too long to select by hand", "W writes it to a file.")
    shown = plain_block(text)
    advice = "Select the text above and copy it. Any key goes back."
    if shown != text:
        advice += " Its control characters are not shown as they are: W writes them to a file."
    try:
        with app.suspend():
            _show_until_key(f"{shown}\n\n{advice}")
    except SuspendNotSupported:
        raise InputError("This terminal has no plain view", "W writes a file.") from None


def _show_until_key(text: str) -> None:
    columns, rows = shutil.get_terminal_size()
    height = sum(cell_len(line.expandtabs()) // columns + 1 for line in text.split("\n"))
    # The second screen leaves no secret in the scrollback, but it cannot be scrolled.
    before, after = ("\x1b[?1049h\x1b[H\x1b[2J", "\x1b[?1049l") if height <= rows else ("\n", "\n")
    keyboard = sys.stdin.fileno()
    settings = termios.tcgetattr(keyboard)
    try:
        # Keys are taken one by one from before the text shows, and Ctrl+C is one of them.
        tty.setraw(keyboard)
        print(before + text.replace("\n", "\r\n"), end="", flush=True)
        os.read(keyboard, 64)
    finally:
        termios.tcsetattr(keyboard, termios.TCSAFLUSH, settings)
        print(after, end="", flush=True)
