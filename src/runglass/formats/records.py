"""Files of records (JSON, JSON Lines, CSV, text) to items, and back."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

from runglass.formats import jsonvalues
from runglass.model.errors import InputError

MAX_WHOLE_BYTES = 256 * 1024 * 1024
MAX_LINE_CHARACTERS = 64 * 1024 * 1024

_BY_SUFFIX = {"json": "json", "jsonl": "jsonl", "ndjson": "jsonl", "csv": "csv", "tsv": "csv"}
_BY_LINE = ("csv", "jsonl")
_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.I)
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,\s()-]*(?:[eE][+-]?\d+)?$)")


@dataclass(slots=True, frozen=True)
class Layout:
    format: str
    delimiter: str | None = None
    encoding: str | None = None
    columns: Sequence[str] | None = None
    """The columns to write, or the names for a file that has no header."""
    total_row: str | None = None
    """`skip` or `keep` a last row that begins with "Total". With neither, it is refused."""


def format_of(name: str) -> str:
    return _BY_SUFFIX.get(name.rpartition(".")[2].lower(), "text")


def read_records(file: IO[bytes], layout: Layout) -> Iterator[Any]:
    """One at a time. A JSON array gives its elements; text is one item."""
    if layout.format not in _BY_LINE:
        value = read_document(file, layout)
        yield from value if isinstance(value, list) else [value]
        return
    with _as_text(file, layout) as text:
        lines = _lines(text)
        yield from _csv_rows(lines, layout) if layout.format == "csv" else _json_lines(lines)


def read_document(file: IO[bytes], layout: Layout) -> Any:
    """The whole file as one value."""
    if layout.format in _BY_LINE:
        return list(read_records(file, layout))
    with _as_text(file, layout) as text:
        whole = text.read(MAX_WHOLE_BYTES + 1)
    if len(whole) > MAX_WHOLE_BYTES:
        raise InputError("larger than 256 MiB", "JSON Lines and CSV have no such limit.")
    return jsonvalues.loads(whole) if layout.format == "json" else whole


@contextmanager
def _as_text(file: IO[bytes], layout: Layout) -> Iterator[IO[str]]:
    encoding = layout.encoding or json.detect_encoding(file.read(4))
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        yield text
    except UnicodeError:
        hint = "Name its encoding in the step, like encoding: cp1252."
        raise InputError(f"not {encoding.upper()} text", hint) from None
    finally:
        if not file.closed:
            text.detach()


def _lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError("a line is longer than 64 MiB")
        yield line


def _json_lines(lines: Iterable[str]) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield jsonvalues.loads(line.rstrip())
            except InputError as error:
                raise InputError(error.message.replace("line 1,", f"line {number},")) from None


def _csv_rows(lines: Iterator[str], layout: Layout) -> Iterator[dict[str, str]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    sample = list(islice(lines, _SAMPLE_LINES))
    delimiter = layout.delimiter
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.I)):
        delimiter, sample[0] = delimiter or declared[1], "\n"
    delimiter = delimiter or max(_DELIMITERS, key=lambda choice: _evenness(sample, choice))
    titles = 0 if layout.columns else _title_rows(_sample_rows(sample, delimiter))
    reader = csv.reader(
        chain(sample, lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        rows = islice((row for row in reader if any(map(str.strip, row))), titles, None)
        header = [name.strip() for name in layout.columns or next(rows, [])]
        named = [(index, name) for index, name in enumerate(header) if name]
        for name, uses in Counter(name for _, name in named).items():
            if uses > 1:
                raise InputError(f"line {reader.line_num}: the column {name!r} is there twice")
        for row in _without_total(rows, layout):
            row += [""] * (len(header) - len(row))
            record = {name: row[index] for index, name in named}
            if len(row) > len(named) and _filled(row) > _filled(record.values()):
                raise InputError(
                    f"line {reader.line_num}: a value stands in a column that has no name",
                    f"Put quotes around values that hold {delimiter!r}, or set delimiter.",
                )
            yield record
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _without_total(rows: Iterable[list[str]], layout: Layout) -> Iterator[list[str]]:
    held = None
    for row in rows:
        if held:
            yield held
        held = row if _TOTAL.fullmatch(next(filter(None, map(str.strip, row)))) else None
        if not held:
            yield row
    if held and not layout.total_row:
        raise InputError("the last row looks like a total", "Set total_row to skip or keep.")
    if held and layout.total_row == "keep":
        yield held


def _filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _sample_rows(sample: list[str], delimiter: str) -> list[list[str]]:
    try:
        rows = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
        return [row for row in rows if _filled(row)]
    except csv.Error:
        return []


def _evenness(sample: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows this delimiter splits into the same number of cells, and into how many."""
    widths = Counter(len(row) for row in _sample_rows(sample, delimiter) if len(row) > 1)
    return max(((rows, width) for width, rows in widths.items()), default=(0, 0))


def _title_rows(rows: list[list[str]]) -> int:
    """Rows above the header: those that fill far fewer cells than the table does."""
    widths = sorted(map(_filled, rows))
    usual = widths[len(widths) // 2] if rows else 0
    return next((index for index, row in enumerate(rows) if _filled(row) * 2 > usual), 0)


def write_records(file: IO[bytes], values: Callable[[], Iterable[Any]], layout: Layout) -> int:
    """Returns how many were written. `values` may be called twice, to find a CSV's columns."""
    text = io.TextIOWrapper(file, layout.encoding or "utf-8", newline="")
    written = 0
    try:
        if layout.format == "csv":
            return _write_csv(text, values, layout)
        for written, record in enumerate(_records(values()), 1):
            if layout.format == "json":
                text.write(",\n" if written > 1 else "[\n")
            as_is = layout.format == "text" and isinstance(record, str)
            line = record if as_is else jsonvalues.dumps(record).decode()
            text.write(line if layout.format == "json" or line.endswith("\n") else line + "\n")
        if layout.format == "json":
            text.write("\n]\n" if written else "[]\n")
        return written
    except UnicodeError as error:
        raise InputError(f"cannot be written as {text.encoding}: {error}") from None
    finally:
        text.detach()


def _records(values: Iterable[Any]) -> Iterator[Any]:
    """A batch is written as its members."""
    for value in values:
        yield from value if isinstance(value, list) else [value]


def _write_csv(text: IO[str], values: Callable[[], Iterable[Any]], layout: Layout) -> int:
    def rows() -> Iterator[dict[str, Any]]:
        for record in _records(values()):
            if not isinstance(record, dict):
                raise InputError("a CSV row needs an item with fields", "Add a map step before it.")
            yield record

    columns = layout.columns or list({key: None for row in rows() for key in row})
    writer = csv.writer(text, delimiter=layout.delimiter or ",")
    writer.writerow(map(spreadsheet_cell, columns))
    return sum(
        1 for row in rows() if writer.writerow(spreadsheet_cell(row.get(c)) for c in columns)
    )


def spreadsheet_cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if not isinstance(value, str):
        return "" if value is None else jsonvalues.dumps(value).decode()
    return f"'{value}" if _FORMULA.match(value) else value
