"""Damage inside a value, which SQLite's integrity check does not look for."""

import json
import re
from collections.abc import Callable
from typing import Any

from runglass.model.errors import StoreDamagedError
from runglass.model.status import Priority
from runglass.store.compression import decompress
from runglass.store.sql import Sql
from runglass.store.sqlite.connection import SqliteConnection


def _word(text: str) -> None:
    if not re.fullmatch("[a-z_]+", text):
        raise ValueError


_READERS: dict[str, dict[str, Callable[[Any], object]]] = {
    "labels": {"kind": _word, "triggered_by": _word},
    "runs": {
        "status": _word,
        "priority": range(len(Priority)).index,
        "failure_category": _word,
        "details": json.loads,
        "retry_schedule": json.loads,
    },
    "steps": {"status": _word},
    "operations": {"outcome": _word},
    "writes": {"state": _word},
    "notifications": {"status": _word, "event": _word},
    "log_chunks": {"text": decompress, "attributes": decompress},
    "payload_chunks": {"data": decompress},
    "transactions": {"detail": decompress},
    "body_parts": {"data": decompress},
}


def is_sound(table: str, column: str, value: Any) -> bool:
    try:
        if value is not None and (reader := _READERS.get(table, {}).get(column)):
            reader(value)
    except (StoreDamagedError, ValueError, TypeError):
        return False
    return True


def garbled(sql: Sql) -> list[str]:
    """It reads and unpacks everything."""
    connection, found = sql.connection, []
    assert isinstance(connection, SqliteConnection)
    for table, readers in _READERS.items():
        rows = connection.driver.execute(f"SELECT {', '.join(readers)} FROM {table}")
        bad = sum(
            not is_sound(table, column, value)
            for row in rows
            for column, value in zip(readers, row, strict=True)
        )
        if bad:
            found.append(f"{bad:,} of the values in {table} can't be read")
    return found
