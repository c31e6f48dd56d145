"""Files of records (JSON, JSON Lines, CSV, text) to items, and back."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from runglass.formats import jsonvalues
from runglass.formats.slips import packing_of
from runglass.formats.tables import Table, read_table
from runglass.model.errors import InputError

MAX_WHOLE_BYTES = 256 * 1024 * 1024
MAX_LINE_CHARACTERS = 64 * 1024 * 1024

_BY_SUFFIX = {"json": "json", "jsonl": "jsonl", "ndjson": "jsonl", "csv": "csv", "tsv": "csv"}
_BOM = "\ufeff"
_BY_LINE = ("csv", "jsonl")
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,\s()-]*(?:[eE][+-]?\d+)?$)")


@dataclass(slots=True, frozen=True)
class Layout(Table):
    format: str
    encoding: str | None = None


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
        yield from read_table(lines, layout) if layout.format == "csv" else _json_lines(lines)


def read_document(file: IO[bytes], layout: Layout) -> Any:
    """The whole file as one value."""
    if layout.format in _BY_LINE:
        return list(read_records(file, layout))
    if file.seek(0, io.SEEK_END) > MAX_WHOLE_BYTES:
        raise InputError("larger than the limit of 256 MiB", "JSON Lines and CSV have none.")
    with _as_text(file, layout) as text:
        whole = text.read().removeprefix(_BOM)
    return jsonvalues.loads(whole) if layout.format == "json" else whole


@contextmanager
def _as_text(file: IO[bytes], layout: Layout) -> Iterator[IO[str]]:
    file.seek(0)
    if packing := packing_of(file.read(8)):
        raise InputError(f"it is {packing}", "Unpack it first, or save it as CSV.")
    file.seek(0)
    text = io.TextIOWrapper(file, layout.encoding or "utf-8", newline="")
    try:
        yield text
    except UnicodeError:
        hint = "Name its encoding in the step, like encoding: cp1252 or encoding: utf-16."
        raise InputError(f"not {text.encoding.upper()} text", hint) from None
    finally:
        if not file.closed:
            text.detach()


def _lines(text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(f"line {number} is longer than the limit of 64 MiB")
        yield line if number > 1 else line.removeprefix(_BOM)


def _json_lines(lines: Iterable[str]) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                value = jsonvalues.loads(line.rstrip())
            except InputError as error:
                placed = error.message.replace("at line 1,", "at")
                spread = line.strip() in ("[", "{", "[{")
                hint = "Set format: json for a value of many lines." if spread else error.hint
                raise InputError(f"line {number}: {placed}", hint) from None
            yield value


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
