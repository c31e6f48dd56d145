"""Whole tables into and out of the SQLite file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from runglass.store.connection import Row
from runglass.store.sql import Sql


def pages(sql: Sql, table: str, columns: Sequence[str], size: int) -> Iterator[list[Row]]:
    everything = f"SELECT {', '.join(columns)} FROM {table}"
    with closing(sql.connection.driver.execute(everything)) as cursor:
        while page := cursor.fetchmany(size):
            yield page


def insert(sql: Sql, table: str, columns: Sequence[str], rows: list[Row]) -> list[Row]:
    places = ", ".join("?" * len(columns))
    statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({places})"
    sql.connection.driver.executemany(statement, rows)
    return rows


def last_ids(sql: Sql) -> dict[str, int]:
    return dict(sql.rows("SELECT name, seq FROM sqlite_sequence"))


@contextmanager
def in_bulk(sql: Sql, last: Mapping[str, int]) -> Iterator[None]:
    yield
    for table, top in last.items():
        sql.execute("DELETE FROM sqlite_sequence WHERE name = :table", table=table)
        sql.execute("INSERT INTO sqlite_sequence VALUES (:table, :top)", table=table, top=top)


def finish(sql: Sql) -> None:
    sql.connection.upkeep.settle(sql)
