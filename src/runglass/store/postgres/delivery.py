"""Taking runs from procrastinate's queues. The migration's triggers put them there.

Its functions are called in SQL, and not through its worker, so that taking a job and claiming
its run are one transaction.
"""

from collections.abc import Collection

from runglass.config.host import this_host
from runglass.store.sql import Sql


def take(sql: Sql, pipelines: Collection[str]) -> int | None:
    """The next run of one of these pipelines, or of a file that was queued on this host."""
    run_id: int | None = sql.value(
        "SELECT CAST(args ->> 'run' AS BIGINT) FROM procrastinate_fetch_job_v2("
        " ARRAY(SELECT md5(name) FROM unnest(CAST(:queues AS text[])) AS name), NULL)",
        queues=[f"host/{this_host()}", *(f"pipeline/{name}" for name in pipelines)],
    )
    return run_id
