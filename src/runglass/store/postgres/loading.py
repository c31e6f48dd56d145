"""Whole tables into and out of PostgreSQL."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from runglass.store.connection import Row
from runglass.store.postgres import dialect
from runglass.store.runs import IS_UNFINISHED
from runglass.store.sql import Sql


def pages(sql: Sql, table: str, columns: Sequence[str], size: int) -> Iterator[list[Row]]:
    sql.execute("SET LOCAL enable_seqscan = on")
    with sql.connection.driver.cursor(f"all_{table}", binary=True) as cursor:
        cursor.execute(f"SELECT {', '.join(columns)} FROM {table}")
        while page := cursor.fetchmany(size):
            yield page


def insert(sql: Sql, table: str, columns: Sequence[str], rows: list[Row]) -> list[Row]:
    stored = [
        tuple(map(dialect.value, row))
        if any(type(value) is str and "\0" in value for value in row)
        else row
        for row in rows
    ]
    with sql.connection.driver.cursor().copy(
        f"COPY {table} ({', '.join(columns)}) FROM STDIN"
    ) as copy:
        for row in stored:
            copy.write_row(row)
    return stored


def last_ids(sql: Sql) -> dict[str, int]:
    return {
        table: sql.value("SELECT pg_sequence_last_value(CAST(:s AS regclass))", s=sequence) or 0
        for table, _, sequence in _sequences(sql)
    }


@contextmanager
def in_bulk(sql: Sql, last: Mapping[str, int]) -> Iterator[None]:
    sql.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    sql.execute("SET LOCAL maintenance_work_mem = '256MB'")
    sql.execute("ALTER TABLE runs DISABLE TRIGGER USER")
    # Building an index at once is many times quicker than a row at a time.
    indexes = sql.rows(
        "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'runglass'"
        " AND indexdef NOT LIKE 'CREATE UNIQUE%' AND tablename NOT LIKE 'procrastinate%'"
    )
    for name, _ in indexes:
        sql.execute(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        sql.connection.driver.execute(definition)
    sql.execute("ALTER TABLE runs ENABLE TRIGGER USER")
    for table, column, sequence in _sequences(sql):
        if top := max(last.get(table, 0), sql.value(f"SELECT max({column}) FROM {table}") or 0):
            sql.rows("SELECT setval(CAST(:s AS regclass), :top)", s=sequence, top=top)
    sql.rows(
        f"SELECT deliver(runs) FROM runs WHERE revision IS NOT NULL AND {IS_UNFINISHED} ORDER BY id"
    )


def finish(sql: Sql) -> None:
    """The planner needs statistics, and an index answers alone only for vacuumed pages."""
    for table in (*sql.connection.upkeep.columns(sql), "search_words"):
        sql.execute(f"VACUUM ANALYZE {table}")


def _sequences(sql: Sql) -> list[Row]:
    return sql.rows(
        "SELECT table_name, column_name, pg_get_serial_sequence(table_name, column_name)"
        " FROM information_schema.columns WHERE table_schema = 'runglass' AND is_identity = 'YES'"
        " AND table_name NOT LIKE 'procrastinate%'"
    )
