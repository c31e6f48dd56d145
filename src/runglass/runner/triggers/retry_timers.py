"""Scheduled retries. Nobody is there to accept a risk, so one with any is not made."""

from runglass.model.runs import Run
from runglass.runner.retries import RetryChoices, make_retry, plan_pipeline_retry
from runglass.runner.triggers.base import Surroundings
from runglass.store import definitions, queue


class RetryTimers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around

    async def tick(self, now: int) -> None:
        store = self._around.store
        for run in await store.read(queue.due_retries, now):
            with self._around.isolated(f"The scheduled retry of {run.name}"):
                if run.name not in await store.read(definitions.paused):
                    await self._retry(run)

    async def _retry(self, run: Run) -> None:
        store = self._around.store
        plan = await plan_pipeline_retry(store, run, RetryChoices())
        if plan.refusal and plan.definition is None and self._around.catalog.problems:
            plan = await plan_pipeline_retry(store, run, RetryChoices(own_revision=True))
        if plan.unknown:
            return  # Held until a person settles them.
        if obstacle := plan.refusal or " ".join(plan.risks):
            reason = f"The scheduled retry was not made. {obstacle}"
            await store.write(queue.cancel_retry, run.id, reason)
            return
        cause = f"Scheduled retry {run.retry_number + 1} of {run.retry_limit}, of run {run.id}"
        await make_retry(store, plan, cause, scheduled=True)
