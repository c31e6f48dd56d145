"""Four days in the life of a shop: real runs of the sample pipelines, on a shifted clock."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.config.secrets import secrets_file
from runglass.demo.api import SECRETS, SampleApi
from runglass.formats import jsonvalues
from runglass.model import times
from runglass.model.payloads import Payload
from runglass.model.runs import DEFAULT_ENVIRONMENT, Run
from runglass.model.status import Trigger
from runglass.model.times import HOUR, MINUTE
from runglass.record.recorder import Recorder
from runglass.runner.inline import SkippingClock, run_inline
from runglass.runner.launch import Launch, enqueue
from runglass.runner.retries import RetryChoices, make_retry, plan_pipeline_retry
from runglass.store import runs
from runglass.store.database import Store

_CAUSES = {
    Trigger.CRON: "Due on schedule",
    Trigger.WEBHOOK: "A webhook was delivered",
    Trigger.MANUAL: "Started by hand",
}
_SETTINGS = """\
[notifications.groups]
oncall = [
  {{name = "ops-room", url = "json://{address}/alerts"}},
  {{name = "old-pager", url = "json://{address}/retired"}},
]

[[notifications.rules]]
group = "oncall"
on = ["failed", "recovered", "runner_started"]
"""
_LASTING_TROUBLES = {"third page", "expired key"}


@dataclass(slots=True, frozen=True, order=True)
class Scene:
    hours_ago: float
    pipeline: str
    trouble: str = ""
    trigger: Trigger = Trigger.CRON
    environment: str = DEFAULT_ENVIRONMENT
    retried: bool = False


def _scenes() -> Iterator[Scene]:
    troubles = {52: "bad address", 28: "rate limit", 8: "rate limit"}
    for hours in range(80, 0, -4):
        trouble = troubles.get(hours, "")
        yield Scene(hours + 0.4, "order-sync", trouble, retried=bool(trouble))
    for hours in range(73, 1, -12):
        yield Scene(hours + 0.7, "product-feed")
    for hours, stock, tickets in ((74, "", ""), (50, "low stock", ""), (26, "outage", "outage")):
        yield Scene(hours, "stock-check", stock, retried=stock == "outage")
        yield Scene(hours + 0.1, "ticket-digest", tickets)
        yield Scene(hours - 3.3, "scan-archive", trigger=Trigger.MANUAL)
    for hours, trouble in ((61, ""), (33, ""), (19, ""), (2, "gateway")):
        yield Scene(hours + 0.6, "refunds", trouble, Trigger.WEBHOOK)
    yield Scene(5.2, "order-sync", trigger=Trigger.MANUAL, environment="staging")
    yield Scene(2.1, "ticket-digest", "expired key")
    yield Scene(2.0, "stock-check", "low stock")
    yield Scene(0.12, "order-sync", "renamed field")


def furnish(home: Home, api: SampleApi) -> None:
    home.create()
    for sample in (files(__package__) / "pipelines").iterdir():
        (home.pipelines / sample.name).write_text(sample.read_text().replace("SAMPLE_API", api.url))
    for environment in (DEFAULT_ENVIRONMENT, "staging"):
        secrets_file(home, environment).write_text(
            "".join(f"{k}={v}\n" for k, v in SECRETS.items())
        )
    home.settings.write_text(_SETTINGS.format(address=api.url.removeprefix("http://")))
    (home.path / "scans").mkdir()
    for number in range(1, 4):
        (home.path / "scans" / f"note-{number}.txt").write_text(f"Delivery note {number}\n")


async def play(store: Store, api: SampleApi, now: int) -> None:
    catalog, clock = Catalog(store.home), SkippingClock(now)

    async def finished(run_id: int) -> Run:
        await run_inline(store, recorder, run_id, clock.pace)
        return await store.read(runs.get, run_id)

    async def act(scene: Scene) -> None:
        clock.move_to(now - int(scene.hours_ago * HOUR))
        api.troubles = {scene.trouble}
        run = await finished(await enqueue(store, _launch(catalog, scene, api, clock.now())))
        if scene.retried:
            api.troubles = set()
            clock.move_to(clock.now() + 10 * MINUTE)
            plan = await plan_pipeline_retry(store, run, RetryChoices())
            cause, on_schedule = f"Retry of run {run.id}", bool(run.next_retry_at)
            await finished(
                await make_retry(store, plan, cause, scheduled=on_schedule, now=clock.now())
            )

    with Recorder(store.home) as recorder:
        for scene in sorted(_scenes(), reverse=True):
            await act(scene)
        api.troubles = set()
        await asyncio.to_thread(_record_a_script, store.home, api)
        now = times.now()
        await act(Scene(0, "product-feed", "third page"))
    # These stay, so that a copied curl command shows the same error. The rest have passed.
    api.troubles = set(_LASTING_TROUBLES)


def _launch(catalog: Catalog, scene: Scene, api: SampleApi, moment: int) -> Launch:
    definition = catalog.find(scene.pipeline)
    launch = Launch(
        definition, scene.environment, scene.trigger, _CAUSES[scene.trigger], time=moment
    )
    if scene.pipeline == "order-sync":
        api.last_order += 4 if scene.trouble else int(scene.hours_ago) % 3 + 1
        if scene.environment != DEFAULT_ENVIRONMENT:
            # Staging has a cursor of its own, and would otherwise read every order there is.
            launch.details["until"] = "shape"
    if scene.trigger is Trigger.WEBHOOK:
        launch.input = Payload(
            jsonvalues.dumps({"order": f"ORD-{api.last_order}", "amount": 24.55})
        )
    return launch


def _record_a_script(home: Home, api: SampleApi) -> None:
    """An ordinary Python job under `runglass exec`, which crashes after two calls."""
    script = home.path / "loyalty_points.py"
    script.write_text((files(__package__) / "loyalty_points.txt").read_text())
    runglass = [sys.executable, "-P", "-m", "runglass", "--home", str(home.path)]
    subprocess.run(
        [*runglass, "exec", "--name", "loyalty-points", "--", sys.executable, script.name, api.url],
        cwd=home.path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=False,
    )
