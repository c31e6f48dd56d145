"""Scheduled retries. Nobody is there to accept a risk, so one with any is not made."""

from runglass.config.host import this_host
from runglass.model.errors import RunglassError
from runglass.model.runs import Run
from runglass.runner.retries import RetryChoices, make_retry, plan_pipeline_retry
from runglass.runner.triggers.base import Surroundings
from runglass.store import definitions, retry_times, runners, runs


class RetryTimers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around

    async def tick(self, now: int) -> None:
        store = self._around.store
        if await store.read(retry_times.mistimed_retries, now):
            await store.write(retry_times.retime_retries, now)
        for run in await store.read(retry_times.due_retries, now):
            with self._around.isolated(f"The scheduled retry of {run.name}"):
                paused = await store.read(definitions.paused)
                if run.name not in paused and not await self._is_for_another_host(run):
                    await self._retry(run)

    async def _is_for_another_host(self, run: Run) -> bool:
        store = self._around.store
        if store.shared and await store.read(runners.is_tied_to_host, run.id):
            return run.host != this_host()
        return run.name in await self._around.lacking("pipelines")

    async def _retry(self, run: Run) -> None:
        store = self._around.store
        plan = await plan_pipeline_retry(store, run, RetryChoices())
        if plan.refusal and plan.definition is None and self._around.catalog.problems:
            plan = await plan_pipeline_retry(store, run, RetryChoices(own_revision=True))
        if plan.unknown:
            return  # Held until a person settles them.
        if obstacle := plan.refusal or " ".join(plan.risks):
            reason = f"The scheduled retry was not made. {obstacle}"
            await store.write(retry_times.cancel_retry, run.id, reason)
            return
        cause = f"Scheduled retry {run.retry_number + 1} of {run.retry_limit}, of run {run.id}"
        try:
            await make_retry(store, plan, cause, scheduled=True)
        except RunglassError:
            # Otherwise another runner made it first, or a person cancelled it.
            if (await store.read(runs.get, run.id)).next_retry_at is not None:
                raise
