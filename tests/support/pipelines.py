"""Pipelines run by the real engine in this process, on a clock that skips every wait."""

import json
from textwrap import dedent

from runglass.actions.retrying import RetryChoices, plan_retry
from runglass.actions.starting import queue_run
from runglass.config.pipeline import load_definition
from runglass.formats import jsonvalues
from runglass.model import times
from runglass.runner.inline import SkippingClock, run_inline
from runglass.runner.retries import make_retry
from runglass.store import operations, payloads, runs, transactions
from tests.support.factories import messages


def install(home, text, name="job", api=None):
    """Write a pipeline to the home. `text` needs only its steps; `api` becomes vars.api."""
    head = f"name: {name}\n" + (f"vars: {{api: '{api}'}}\n" if api else "")
    path = home.pipelines / f"{name}.yaml"
    path.write_text(head + dedent(text))
    return path


class Engine:
    """The `engine` fixture."""

    def __init__(self, store, recorder, server):
        self.store, self.home, self.recorder, self.server = store, store.home, recorder, server
        self.clock = SkippingClock(times.now())

    def install(self, text, name="job"):
        return install(self.home, text, name, self.server.url)

    async def run(self, text=None, name="job", input=None, **options):
        path = self.install(text, name) if text else self.home.pipelines / f"{name}.yaml"
        data = None if input is None else json.dumps(input).encode()
        return await self.execute(
            await queue_run(self.store, load_definition(path), input=data, **options)
        )

    async def execute(self, run_id):
        await run_inline(self.store, self.recorder, run_id, self.clock.pace)
        return await self.store.read(runs.get, run_id)

    async def plan(self, run, **choices):
        return await plan_retry(
            self.store, await self.store.read(runs.get, run.id), RetryChoices(**choices)
        )

    async def retry(self, run, accept_risks=False, **choices):
        plan = await self.plan(run, **choices)
        assert plan.refusal is None
        assert accept_risks or not plan.risks, plan.risks
        return await self.execute(await make_retry(self.store, plan, "Retried"))

    async def steps(self, run):
        return {step.name: step for step in await self.store.read(runs.steps, run)}

    async def output(self, run, step):
        number = (await self.steps(run))[step].number
        page = await self.store.read(payloads.page, run.id, 0, 10**6, number)
        return [jsonvalues.loads(payload.data) for payload in page]

    async def calls(self, run):
        return await self.store.read(transactions.page, run.id, 0, 10**6)

    async def operations(self, run):
        return await self.store.read(operations.page, run.id, 0, 10**6)

    async def log(self, run):
        return "\n".join(await messages(self.store, run.id))
