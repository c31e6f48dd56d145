"""Copying every row that can still be read from a damaged file into a new store."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runglass.store.sqlite.pages import Pages, Record
from runglass.store.sqlite.soundness import is_sound

SEQUENCES = "sqlite_sequence"

_DERIVED = ("tallies", "search_")
_NUMBER = (int, float)
_TYPES: dict[str, Any] = {"INTEGER": _NUMBER, "REAL": _NUMBER, "TEXT": str, "BLOB": bytes}
# With fewer, a stray page of an index could pass for one of the table's.
_TELLING_COLUMNS = 5


@dataclass(slots=True)
class _Table:
    name: str
    root: int
    has_rowids: bool
    columns: list[tuple[str, Any, bool]]
    """Each name, type and whether it is required, in the stored order."""
    rowid_at: int | None

    def row(self, record: Record) -> list[Any] | None:
        """None unless it is a sound row of this table."""
        rowid, values = record
        if len(values) != len(self.columns) or (rowid is None) == self.has_rowids:
            return None
        if self.rowid_at is not None:
            if values[self.rowid_at] is not None or (rowid or 0) >= 2**62:
                return None
            values = [*values[: self.rowid_at], rowid, *values[self.rowid_at + 1 :]]
        for value, (column, kind, required) in zip(values, self.columns, strict=True):
            if required if value is None else not isinstance(value, kind):
                return None
            if not is_sound(self.name, column, value):
                return None
        return values


class Remains:
    """The rows of a file that may be damaged. `model` is a store of the same format."""

    def __init__(self, pages: Pages, model: sqlite3.Connection) -> None:
        self._pages, self._roots = pages, _roots(pages)
        self._tables = {table.name: table for table in _tables(model)}
        self.is_whole = True
        """Whether every table that was asked for could be read in full."""

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        table = self._tables[name]
        columns = [column for column, _, _ in table.columns]
        for _, node in self._pages.tree(self._roots.get(name, table.root)):
            found = [row for record in node.records if (row := table.row(record))]
            self.is_whole &= node.is_whole and len(found) == len(node.records)
            yield from (dict(zip(columns, row, strict=True)) for row in found)


def copy_rows(pages: Pages, target: sqlite3.Connection) -> set[str]:
    """Returns the tables that may have lost some."""
    tables, roots = _tables(target), _roots(pages)
    damaged, reached = set(), set()
    # The sequences come last, since inserting a row makes its table's.
    for table in sorted(tables, key=lambda table: table.name == SEQUENCES):
        if not table.name.startswith(_DERIVED):
            for number, node in pages.tree(roots.get(table.name, table.root)):
                kept = _insert(target, table, node.records)
                reached.update([number] if kept else [])
                if not node.is_whole or kept < len(node.records):
                    damaged.add(table.name)
    if damaged:
        # A guessed root may have been wrong, and led to a page that merely looked empty.
        guessed = {table.name for table in tables if table.name not in roots}
        damaged.update(name for name in guessed if not name.startswith(_DERIVED))
    # Pages below a lost branch are known by the shape of their rows.
    telling = [table for table in tables if len(table.columns) >= _TELLING_COLUMNS]
    for number in pages.in_use() if any(table.name in damaged for table in telling) else ():
        if number not in reached and (records := pages.node(number).records):
            owners = [table for table in telling if any(map(table.row, records[:3]))]
            if len(owners) == 1 and owners[0].name in damaged:
                _insert(target, owners[0], records)
    return damaged


def _insert(target: sqlite3.Connection, table: _Table, records: Iterable[Record]) -> int:
    rows = [row for record in records if (row := table.row(record))]
    if table.name == SEQUENCES:
        for name, last in rows:
            reserve_ids(target, name, last)
    else:
        names = ", ".join(f'"{name}"' for name, _, _ in table.columns)
        places = ", ".join("?" * len(table.columns))
        target.executemany(f"INSERT OR IGNORE INTO {table.name} ({names}) VALUES ({places})", rows)
    return len(rows)


def reserve_ids(target: sqlite3.Connection, table: str, last: int) -> None:
    """Those of lost rows are never given out again."""
    values = {"name": table, "last": last}
    raising = f"UPDATE {SEQUENCES} SET seq = max(seq, :last) WHERE name = :name"
    if not target.execute(raising, values).rowcount:
        target.execute(f"INSERT INTO {SEQUENCES} VALUES (:name, :last)", values)


def _roots(pages: Pages) -> dict[str, int]:
    """Where the file's own list is lost, a table starts on the same page as in any new store."""
    roots = {}
    for _, node in pages.tree(1):
        for _, values in node.records:
            with suppress(ValueError):
                kind, name, _, root, _ = values
                if kind == "table" and isinstance(root, int):
                    roots[name] = root
    return roots


def _tables(target: sqlite3.Connection) -> list[_Table]:
    tables = []
    for name, root, definition in target.execute(
        "SELECT name, rootpage, sql FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
    ).fetchall():
        has_rowids = not definition.upper().endswith("WITHOUT ROWID")
        described = target.execute(
            'SELECT name, type, "notnull", pk FROM pragma_table_info(?)', [name]
        ).fetchall()
        if not has_rowids:
            described.sort(key=lambda column: (not column[3], column[3]))
        if name == SEQUENCES:
            described = [("name", "TEXT", True, 0), ("seq", "INTEGER", True, 0)]
        keys = [(at, column[1]) for at, column in enumerate(described) if column[3]]
        is_alias = has_rowids and [kind for _, kind in keys] == ["INTEGER"]
        columns = [(n, _TYPES.get(kind, object), bool(needed)) for n, kind, needed, _ in described]
        tables.append(_Table(name, root, has_rowids, columns, keys[0][0] if is_alias else None))
    return tables
