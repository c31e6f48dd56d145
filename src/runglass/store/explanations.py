"""A language model's answers, kept because asking again costs money."""

from dataclasses import asdict

from runglass.model.summary import Explanation
from runglass.store.sql import Sql


def get(sql: Sql, run_id: int) -> Explanation | None:
    row = sql.row(
        "SELECT time, model, asked_by, text FROM explanations WHERE run_id = :run", run=run_id
    )
    return Explanation(*row) if row else None


def save(sql: Sql, run_id: int, answer: Explanation) -> None:
    sql.execute(
        "INSERT INTO explanations SELECT id, :time, :model, :asked_by, :text FROM runs"
        " WHERE id = :run ON CONFLICT (run_id) DO UPDATE SET time = excluded.time,"
        " model = excluded.model, asked_by = excluded.asked_by, text = excluded.text",
        run=run_id,
        **asdict(answer),
    )
