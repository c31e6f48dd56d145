"""The store as a whole: its tables, its size, its soundness, and giving space back."""

from runglass.store.sql import Sql


def total_bytes(sql: Sql) -> int:
    """What it takes on disk."""
    return sql.connection.upkeep.total_bytes(sql)


def used_bytes(sql: Sql) -> int:
    """Without the room that deleted rows have left."""
    return sql.connection.upkeep.used_bytes(sql)


def overwrite_deleted(sql: Sql) -> None:
    """From now on, on this connection, where the database can."""
    sql.connection.upkeep.overwrite_deleted(sql)


def vacuum_some(sql: Sql) -> bool:
    """Returns whether no more room can be given back."""
    return sql.connection.upkeep.vacuum_some(sql)


def settle(sql: Sql) -> None:
    """The last step of giving room back, for `Store.alone`. Nobody is made to wait."""
    sql.connection.upkeep.settle(sql)


def damage(sql: Sql) -> list[str]:
    return sql.connection.upkeep.damage(sql)


def columns(sql: Sql) -> dict[str, list[str]]:
    """By table, for those that both kinds of database have."""
    return sql.connection.upkeep.columns(sql)


def run_count(sql: Sql) -> int:
    return int(sql.value("SELECT coalesce(sum(runs), 0) FROM tallies"))
