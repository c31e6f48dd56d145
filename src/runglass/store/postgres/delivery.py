"""Taking runs from procrastinate's queues. The migration's triggers put them there.

Its functions are called in SQL, and not through its worker, so that taking a job and claiming
its run are one transaction.
"""

from collections.abc import Collection, Iterable

from runglass.config.host import this_host
from runglass.store.sql import Sql

_QUEUES = "ARRAY(SELECT md5(name) FROM unnest(CAST(:queues AS text[])) AS name)"


def take(sql: Sql, pipelines: Collection[str]) -> int | None:
    """The next run of one of these pipelines, or of a file that was queued on this host."""
    run_id: int | None = sql.value(
        f"SELECT CAST(args ->> 'run' AS BIGINT) FROM procrastinate_fetch_job_v2({_QUEUES}, NULL)",
        queues=_queues([this_host()], pipelines),
    )
    return run_id


def reaches(sql: Sql, run_id: int, hosts: Iterable[str], pipelines: Iterable[str]) -> bool:
    """Whether runners on these hosts, with these pipelines, would be given the run."""
    return bool(
        sql.row(
            "SELECT 1 FROM procrastinate_jobs WHERE CAST(args ->> 'run' AS BIGINT) = :run"
            f" AND queue_name = ANY({_QUEUES})",
            run=run_id,
            queues=_queues(hosts, pipelines),
        )
    )


def _queues(hosts: Iterable[str], pipelines: Iterable[str]) -> list[str]:
    return [*(f"host/{host}" for host in hosts), *(f"pipeline/{name}" for name in pipelines)]
