"""The only writer of stdout (data) and stderr (messages). Recorded text is made safe here."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from runglass.cli import columns, status_line
from runglass.formats.display import plain, plain_block
from runglass.formats.words import shorten
from runglass.model.errors import RunglassError

_CLOSED_PIPE = 141  # as if by SIGPIPE

Cell = str | tuple[str, str]
"""Text, or text and the name of its colour."""


def say(message: str) -> None:
    with status_line.cleared():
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
        self._redraws = status_line.is_available()
        self._shown: int | None = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        with status_line.cleared():
            pass

    def show(self, share: float) -> None:
        percent = int(share * 100) if self._redraws else int(share * 10) * 10
        if percent != self._shown and time.monotonic() - self._began >= status_line.QUIET_SECONDS:
            self._shown = percent
            (status_line.draw if self._redraws else say)(f"{self._name}: {percent}%")


def is_terminal() -> bool:
    return os.isatty(1)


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
    if not is_terminal():
        _write(content)
        return
    from runglass.formats import hexdump, media

    if media.shape_of(content, media_type) is media.Shape.BINARY:
        width = hexdump.BYTES_PER_LINE
        offsets = range(0, len(content), width)
        lines([hexdump.hex_line(content[at : at + width], at)] for at in offsets)
    else:
        block(media.decode(content, media_type))


def table(
    titles: Sequence[str] | None, rows: Sequence[Sequence[Cell]], spare: Sequence[str] = ()
) -> None:
    Table(titles, spare).print(rows)


class Table:
    """Aligned columns, a page at a time. A narrow terminal loses the `spare` ones first, in their
    order. A pipe gets every cell whole."""

    def __init__(self, titles: Sequence[str] | None, spare: Sequence[str] = ()) -> None:
        self._head = [[(title, "dim") for title in titles]] if titles else []
        self._spare = [titles.index(title) for title in spare] if titles else []
        self._widths: list[int] = []

    def print(self, rows: Sequence[Sequence[Cell]]) -> None:
        from rich.cells import cell_len

        cells = [[_parts(cell) for cell in row] for row in (*self._head, *rows)]
        self._head = []
        widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
        if not widths:
            return
        if not is_terminal():
            self._widths = list(map(max, widths, self._widths or widths))
        elif not self._widths:
            self._widths = columns.fitted(widths, shutil.get_terminal_size().columns, self._spare)
        lines(map(self._aligned, cells))

    def _aligned(self, row: list[tuple[str, str]]) -> list[Cell]:
        from rich.cells import cell_len, set_cell_size

        shown = [(*cell, width) for cell, width in zip(row, self._widths, strict=True) if width]
        while shown and not shown[-1][0]:
            shown.pop()
        aligned: list[Cell] = []
        for index, (text, colour, width) in enumerate(shown, 1):
            if (length := cell_len(text)) > width:
                text, length = set_cell_size(text, width - 1) + "…", width
            padding = width - length + columns.GAP if index < len(shown) else 0
            aligned.append((text + " " * padding, colour))
        return aligned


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
    return is_terminal() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _write(content: str | bytes) -> None:
    if sys.stdout is None:
        raise RunglassError("Cannot write the output: it is closed")
    if isinstance(content, str):
        content = content.encode(sys.stdout.encoding, errors="replace")
    try:
        with status_line.cleared():
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise click.exceptions.Exit(_CLOSED_PIPE) from None
    except OSError as error:
        raise RunglassError(f"Cannot write the output: {error.strerror}") from None
