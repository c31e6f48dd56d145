"""Named places that background work has reached."""

from runglass.store.sql import Sql


def get(sql: Sql, name: str) -> str | None:
    value: str | None = sql.value("SELECT value FROM marks WHERE name = :name", name=name)
    return value


def put(sql: Sql, name: str, value: str | int) -> None:
    sql.execute(
        "INSERT INTO marks VALUES (:name, :value)"
        " ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        name=name,
        value=str(value),
    )


def advance(sql: Sql, name: str, expected: str | None, value: str | int) -> bool:
    """Move a mark unless someone else has. Of several runners, only one gets True."""
    if get(sql, name) != expected:
        return False
    put(sql, name, value)
    return True


def forget_others(sql: Sql, prefix: str, kept: set[str]) -> None:
    for name in sql.column("SELECT name FROM marks WHERE name LIKE :like", like=f"{prefix}%"):
        if name not in kept:
            sql.execute("DELETE FROM marks WHERE name = :name", name=name)
