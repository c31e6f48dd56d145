"""Named places that background work has reached, and the outbox that some of them follow."""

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


def finished_after(sql: Sql, place: int, limit: int) -> list[tuple[int, int]]:
    """(place, run id) for runs that ended after a place in the outbox, in the order they ended."""
    rows = sql.rows(
        "SELECT id, run_id FROM outbox WHERE id > :place AND is_end = 1 ORDER BY id LIMIT :limit",
        place=place,
        limit=limit,
    )
    return [(row[0], row[1]) for row in rows]


def outbox_end(sql: Sql) -> int:
    return int(sql.value("SELECT coalesce(max(id), 0) FROM outbox"))
