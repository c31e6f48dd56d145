"""The command that repeats a recorded call."""

from runglass.formats.curl import Command, command_for
from runglass.model.errors import NotFoundError
from runglass.model.runs import Run
from runglass.record.sealing import unseal_transaction
from runglass.store import transactions
from runglass.store.database import Store


async def curl_for(
    store: Store, run: Run, n: int | None = None, *, with_secrets: bool = False
) -> Command:
    """For call `n`, else the one that failed, else the last."""
    if run.details.get("record_expired"):
        raise NotFoundError(f"The calls of run {run.id} have expired")
    if n is None:
        failed = run.failed_call or await store.read(transactions.next_failed, run.id)
        n = failed or await store.read(transactions.count, run.id)
        if not n:
            raise NotFoundError(f"Run {run.id} has no recorded calls")
    call = await store.read(transactions.get, run.id, n)
    return command_for(unseal_transaction(store.home, call) if with_secrets else call)
