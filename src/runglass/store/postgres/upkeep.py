"""A PostgreSQL store's size. Its soundness and its free space are the server's business."""

from runglass.store.sql import Sql

_OWN_TABLES = ("format", "leases", "receipts", "search_words")
_ROW_BYTES = 28


def total_bytes(sql: Sql) -> int:
    size: int = sql.value(
        "SELECT sum(pg_total_relation_size(oid)) FROM pg_class"
        " WHERE relnamespace = CAST('runglass' AS regnamespace) AND relkind = 'r'"
    )
    return size


def used_bytes(sql: Sql) -> int:
    """It reads every row. The files don't shrink, so their size can't show what pruning did."""
    total = 0
    for table, names in (columns(sql) | {"search_words": ["words"]}).items():
        size = " + ".join(f"coalesce(pg_column_size({name}), 0)" for name in names)
        total += sql.value(f"SELECT sum({_ROW_BYTES} + {size}) FROM {table}") or 0
    return total


def overwrite_deleted(sql: Sql) -> None:
    pass


def vacuum_some(sql: Sql) -> bool:
    return True


def settle(sql: Sql) -> None:
    pass


def damage(sql: Sql) -> list[str]:
    return []


def columns(sql: Sql) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for table, column in sql.rows(
        "SELECT relname, attname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid"
        " WHERE relnamespace = CAST('runglass' AS regnamespace) AND relkind = 'r' AND attnum > 0"
        " AND NOT attisdropped ORDER BY relname, attnum"
    ):
        if table not in _OWN_TABLES and not table.startswith("procrastinate_"):
            found.setdefault(table, []).append(column)
    return found
