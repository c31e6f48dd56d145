"""CSV as people and spreadsheets save it. What could be read in two ways is refused."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from runglass.formats.slips import slip_in
from runglass.formats.words import count, shorten
from runglass.model.errors import InputError

MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 64 * 1024 * 1024

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1024 * 1024
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.I)
_FIGURE = re.compile(r"[-+($€£ ]{0,3}\.?\d[\d.,:/ '\u00a0\u202fTZeE+-]{0,40}[%€)]?")
"""A number, an amount, a date or a time."""
_YEAR = re.compile(r"(?:19|20)\d\d")
_NO_VALUE = re.compile(r"[-—?]*|n/?a|n\.a\.|nan|null|none|tbd|unknown|-?inf|\\N|#\S+", re.I)


@dataclass(slots=True, frozen=True, kw_only=True)
class Table:
    """What a step says of its CSV, where the file leaves it open."""

    delimiter: str | None = None
    columns: Sequence[str] | None = None
    """The columns to write, or the names for a file that has no header."""
    header_line: int | None = None
    units_row: str | None = None
    """`skip` or `keep` a row of units below the header."""
    total_row: str | None = None
    """`skip` or `keep` a last row that begins with "Total"."""
    short_rows: str | None = None
    """`pad` gives a row that ends early empty cells."""


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(lines: Iterator[str], table: Table) -> Iterator[dict[str, str]]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    above = sum(1 for _ in islice(lines, (table.header_line or 1) - 1))
    sample, delimiter = _sample(lines), table.delimiter
    if sample and sample[0].startswith("```"):
        raise InputError(f"line {above + 1} is not a row", slip_in(sample[0]))
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.I)):
        delimiter, sample[0] = delimiter or declared[1], "\n"
    delimiter = delimiter or max(_DELIMITERS, key=lambda choice: _evenness(sample, choice))
    top = _sample_rows(sample, delimiter, above)
    titles = 0 if table.columns or table.header_line else _title_rows(top)
    rows = islice(_rows(chain(sample, lines), delimiter, above, strict=True), titles, None)
    if table.columns:
        header = _Row(above + 1, list(table.columns))
    elif first := next(rows, None):
        header = first
        if table.units_row == "skip":
            next(rows, None)
        elif not table.units_row:
            _refuse_units(header, top[titles + 1 :])
    elif table.header_line and table.header_line > 1:
        raise InputError(f"there is no row from line {table.header_line} on", "Check header_line.")
    else:
        return
    yield from _records(header, _without_total(rows, table), delimiter, table)


def _records(
    header: _Row, rows: Iterable[_Row], delimiter: str, table: Table
) -> Iterator[dict[str, str]]:
    named = _named_columns(header)
    width = named[-1][0] + 1 if named else 0
    last_name = header.cells[width - 1] if width > 1 else None
    all_names = "".join(header.cells)
    for line, cells in rows:
        if len(cells) < width:
            if not table.short_rows:
                raise InputError(
                    f"line {line} has {count(len(cells), 'cell')}, and the header has {width}",
                    "If the file was not cut short, set short_rows: pad.",
                )
            cells += [""] * (width - len(cells))
        if cells[width - 1] == last_name and "".join(cells).lstrip("\ufeff") == all_names:
            continue  # Files that were joined repeat their header.
        record = {name: cells[index] for index, name in named}
        if len(cells) > len(named) and _filled(cells) > _filled(record.values()):
            raise InputError(
                f"line {line}: a value stands in a column that has no name",
                f"Put quotes around values that hold {delimiter!r}, or set delimiter or"
                f" header_line (now {header.line}).",
            )
        yield record


def _named_columns(header: _Row) -> list[tuple[int, str]]:
    """Each name as a keyboard types it, since an expression has to."""
    if len(header.cells) > MAX_COLUMNS:
        raise InputError(f"line {header.line} has more than {MAX_COLUMNS:,} columns")
    typed = (unicodedata.normalize("NFC", " ".join(cell.split())) for cell in header.cells)
    named = [(index, name) for index, name in enumerate(typed) if name]
    for name, uses in Counter(name for _, name in named).items():
        if uses > 1:
            raise InputError(f"line {header.line}: the column {shorten(name, 40)!r} is there twice")
    return named


def _rows(lines: Iterable[str], delimiter: str, above: int, *, strict: bool) -> Iterator[_Row]:
    """Those that hold something, each with the line on which it starts."""
    start = above + 1
    try:
        reader = csv.reader(
            lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict
        )
        for cells in reader:
            if any(map(str.strip, cells)):
                yield _Row(start, cells)
            start = above + reader.line_num + 1
    except ValueError:
        raise InputError(f"{delimiter!r} cannot separate cells") from None
    except csv.Error as error:
        if strict:
            hint = "A quote there is not closed, or one inside a value is not written twice."
            raise InputError(f"line {start}: {error}", hint) from None


def _without_total(rows: Iterable[_Row], table: Table) -> Iterator[_Row]:
    held = None
    for row in rows:
        if held:
            yield held
        held = row if _TOTAL.fullmatch(next(filter(None, map(str.strip, row.cells)))) else None
        if not held:
            yield row
    if held and not table.total_row:
        raise InputError(f"line {held.line} looks like a total", "Set total_row to skip or keep.")
    if held and table.total_row == "keep":
        yield held


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return sample


def _sample_rows(sample: list[str], delimiter: str, above: int = 0) -> list[_Row]:
    starts = (line[:_SAMPLE_CHARACTERS] for line in sample)
    return list(_rows(starts, delimiter, above, strict=False))


def _evenness(sample: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows this delimiter splits into the same number of cells, and into how many."""
    widths = Counter(len(row.cells) for row in _sample_rows(sample, delimiter))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _title_rows(rows: list[_Row]) -> int:
    """How many rows stand above the header: those that fill far fewer cells than the table."""
    if not rows:
        return 0
    usual = sorted(_filled(row.cells) for row in rows)[len(rows) // 2]
    titles = next(index for index, row in enumerate(rows) if _filled(row.cells) * 2 > usual)
    header = rows[titles]
    over_figures = [cell for cell, figures in _column_kinds(header, rows[titles + 1 :]) if figures]
    if any(cell and not _FIGURE.fullmatch(cell) for cell in over_figures):
        return titles
    if any(cell and not _YEAR.fullmatch(cell) for cell in over_figures):
        raise InputError(
            f"line {header.line} looks like data, not like the names of columns",
            f"Name them with columns, or set header_line: {header.line}.",
        )
    if titles:
        # One name over values that hold commas looks just like a title over two columns.
        title = rows[titles - 1]
        if title.line + 1 == header.line and (usual == 2 or _filled(title.cells) > 1):
            raise InputError(
                f"line {title.line} could be a title or the header", "Set header_line."
            )
    return titles


def _refuse_units(header: _Row, rows: list[_Row]) -> None:
    """Units are words above figures, in a row that otherwise says little."""
    if not rows or _filled(rows[0].cells) > _filled(header.cells):
        return
    kinds = _column_kinds(rows[0], rows[1:])
    over_figures = [cell for cell, figures in kinds if figures]
    if not any(over_figures) or any(map(_FIGURE.fullmatch, over_figures)):
        return
    nameless = all(_NO_VALUE.fullmatch(cell) for cell, figures in kinds if not figures)
    if nameless or not any(cell and _NO_VALUE.fullmatch(cell) for cell in over_figures):
        raise InputError(
            f"line {rows[0].line} looks like a row of units", "Set units_row to skip or keep."
        )


def _column_kinds(row: _Row, below: list[_Row]) -> list[tuple[str, bool]]:
    """Each cell of a row, and whether the values below it are all figures."""
    kinds = []
    for index, cell in enumerate(row.cells[:MAX_COLUMNS]):
        column = (other.cells[index].strip() for other in below if index < len(other.cells))
        values = [value for value in column if not _NO_VALUE.fullmatch(value)]
        kinds.append((cell.strip(), bool(values) and all(map(_FIGURE.fullmatch, values))))
    return kinds
