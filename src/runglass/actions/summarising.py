"""A run's summary, with what only a plan of its retry can add."""

import asyncio
from importlib import import_module

from runglass.insight.safety import settle_verdict
from runglass.insight.summary import summarise
from runglass.model.runs import Run
from runglass.model.summary import Safety, Summary
from runglass.store.database import Store


async def full_summary(store: Store, run: Run) -> Summary:
    summary = await store.scan(summarise, run)
    if summary.safety is Safety.UNKNOWN and run.is_pipeline:
        # Whether the writes that are done will be recognised depends on today's definition.
        # Reading one takes slow imports, which no screen should wait on.
        await asyncio.to_thread(import_module, "runglass.actions.retrying")
        from runglass.actions.retrying import plan_retry

        plan = await plan_retry(store, run)
        settle_verdict(summary, plan.risks, plan.refusal)
    return summary


async def incident_note(store: Store, run: Run) -> str:
    from runglass.actions.exports.markdown import note

    return await store.scan(note, run, await full_summary(store, run))
