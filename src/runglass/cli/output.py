"""The only writer of stdout (data) and stderr (messages). Recorded text is made safe here."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from runglass.formats.display import plain, plain_block
from runglass.formats.words import shorten

_QUIET_SECONDS = 1.0

Cell = str | tuple[str, str]
"""Text, or text and the name of its colour."""


def say(message: str) -> None:
    click.echo(plain_block(message), err=True)


def say_line(message: str) -> None:
    """A message that stays one line, whatever it quotes."""
    say(plain(message))


def say_fault(error: BaseException | None) -> None:
    """An exception that nobody expected. RUNGLASS_TRACEBACK shows it whole, secrets and all."""
    import traceback

    from runglass.formats import crashes

    if error is None or isinstance(error, SystemExit):
        return
    if os.environ.get("RUNGLASS_TRACEBACK"):
        say("".join(traceback.format_exception(error)))
    say(f"runglass: {crashes.report(error)}")


class Progress:
    """Silent for quick work. A terminal has one line redrawn; a pipe is told each tenth."""

    def __init__(self, name: str) -> None:
        self._name = shorten(plain(name), 60)
        self._began = time.monotonic()
        self._redraws = sys.stderr.isatty()
        self._shown: int | None = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._redraws and self._shown is not None:
            click.echo("\r\x1b[K", nl=False, err=True)

    def show(self, share: float) -> None:
        percent = int(share * 100) if self._redraws else int(share * 10) * 10
        if percent != self._shown and time.monotonic() - self._began >= _QUIET_SECONDS:
            self._shown = percent
            start = "\r" if self._redraws else ""
            click.echo(f"{start}{self._name}: {percent}%", nl=not self._redraws, err=True)


def is_terminal() -> bool:
    return sys.stdout.isatty()


def fragment(json_text: str) -> None:
    """Part of a JSON document that is already escaped to ASCII."""
    _write(json_text)


def line(*cells: Cell) -> None:
    lines([cells])


def lines(rows: Iterable[Sequence[Cell]]) -> None:
    coloured = _wants_colour()
    _write("".join("".join(_painted(cell, coloured) for cell in row) + "\n" for row in rows))


def block(text: str) -> None:
    _write(plain_block(text).removesuffix("\n") + "\n")


def json_lines(objects: Iterable[Mapping[str, Any]]) -> None:
    # Escaped to ASCII, so that no control character of any kind reaches a terminal.
    _write("".join(json.dumps(item) + "\n" for item in objects))


def data(content: bytes, media_type: str | None = None) -> None:
    """The exact bytes in a pipe or file; on a terminal, text without its control codes."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
        return
    from runglass.formats import hexdump, media

    if media.shape_of(content, media_type) is media.Shape.BINARY:
        width = hexdump.BYTES_PER_LINE
        offsets = range(0, len(content), width)
        lines([hexdump.hex_line(content[at : at + width], at)] for at in offsets)
    else:
        block(media.decode(content, media_type))


def table(titles: Sequence[str] | None, rows: Sequence[Sequence[Cell]]) -> None:
    """Aligned columns. On a terminal the last one is cut to fit."""
    from rich.cells import cell_len, set_cell_size

    head = [[(title, "dim") for title in titles]] if titles else []
    cells = [[_parts(cell) for cell in row] for row in (*head, *rows)]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize

    def fitted(row: list[tuple[str, str]]) -> Iterable[Cell]:
        left = room
        while row and not row[-1][0]:
            row.pop()
        for index, (text, colour) in enumerate(row):
            if index < len(row) - 1:
                text = set_cell_size(text, widths[index] + 2)
            if cell_len(text) > left:
                yield set_cell_size(text, max(0, left - 1)) + "…" * (left > 0), colour
                return
            left -= cell_len(text)
            yield text, colour

    lines(list(fitted(row)) for row in cells)


def _parts(cell: Cell) -> tuple[str, str]:
    return (plain(cell), "") if isinstance(cell, str) else (plain(cell[0]), cell[1])


def _painted(cell: Cell, coloured: bool) -> str:
    text, colour = _parts(cell)
    if not coloured or not colour:
        return text
    if colour in ("dim", "bold"):
        return click.style(text, dim=colour == "dim" or None, bold=colour == "bold" or None)
    return click.style(text, fg=colour)


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, errors="replace"))
    sys.stdout.buffer.flush()
