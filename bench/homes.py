"""Homes with a year of runs, stored through the product's own write path."""

import asyncio
import json
import random
import subprocess
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from bench import corpus
from bench.corpus import BESIDE_RARE_WORD, RARE_ORDER, RUNGLASS, SUBJECTS, message
from runglass.config.home import Home
from runglass.model import times
from runglass.model.events import RunFinished, RunQueued
from runglass.model.logs import LogLine
from runglass.model.notifications import Delivery, Event, Notification
from runglass.model.operations import Operation, Outcome
from runglass.model.payloads import Payload
from runglass.model.problems import Resolution
from runglass.model.runs import Step
from runglass.model.status import Category, Kind, Level, Status, Trigger
from runglass.model.transactions import Body, Request, Response, Transaction
from runglass.record.masking import Masker
from runglass.record.recording import Recording
from runglass.store import deliveries, failures, indexer, marks, notifications, outbox, writer
from runglass.store.database import Store

LINES_PER_RUN = 9

_BATCH_RUNS = 500
_NAMES = [f"{a}-{b}" for a in SUBJECTS for b in ("sync", "export", "report", "import", "audit")]
_HOSTS = ("erp", "erp", "erp", "shop", "bank", "crm")
_ANSWERS = (429, 429, 429, 503, 503, 401, 404, 422, 500)
_RECEIVERS = {"pager": "pagerduty", "chat": "slack"}
# The secrets that would hold the addresses are never set, so nothing can be sent.
_SETTINGS = f"""
[notifications.groups]
on-call = [
    {{name = "pager", url = "{{{{ secrets.BENCH_PAGER_URL }}}}"}},
    {{name = "chat", url = "{{{{ secrets.BENCH_CHAT_URL }}}}"}},
]
[[notifications.rules]]
name = "failures"
group = "on-call"
pipeline = {json.dumps(_NAMES)}
"""
_PIPELINE = """
name: NAME
description: Moves SUBJECT records to the ERP
group: SUBJECT
kind: sync
vars: {shop: "https://shop.example.com", erp: "https://erp.example.com"}
environments:
  staging: {erp: "https://erp.staging.example.com"}
triggers:
  - {cron: "MINUTE 3 1 1 *"}
retry: {every: 10m, attempts: 3}
steps:
  - id: fetch
    http:
      url: "{{ vars.shop }}/SUBJECTs"
      query: {after: "{{ cursor }}"}
      auth: {bearer: "{{ secrets.BENCH_SHOP_TOKEN }}"}
      items: "{{ body.SUBJECTs }}"
      next: "{{ body.next }}"
    checkpoint: {cursor: "{{ item.number }}"}
  - id: shape
    map: {ref: "{{ item.SUBJECT_id }}", total: "{{ item.total * MINUTE }}"}
  - id: push
    http: {method: POST, url: "{{ vars.erp }}/invoices", json: "{{ item }}", rate: 4/s}
    on_error: {422: review}
"""


def prepare(folder, runs):
    """Build what the measurements read, unless this folder already holds it."""
    if (folder / "ready").exists():
        _index(folder / "large")  # What the last measurement's busy job left.
        return
    folder.mkdir(parents=True, exist_ok=True)
    # A second process masks and packs the runs, while this one stores them.
    with ProcessPoolExecutor(1, get_context("spawn")) as packer:
        for name, size in (("small", 100), ("large", runs)):
            asyncio.run(_build(Home(folder / name), size, folder / "all.txt", packer))
        indexing = [packer.submit(_index, folder / name) for name in ("small", "large")]
        corpus.write_log(folder / "big.log", runs)
        corpus.write_har(folder / "calls.har", runs // 50)
        for each in indexing:
            each.result()
    record = [RUNGLASS, "--home", folder / "large", "exec", "--name", "big-log", "--"]
    with (folder / "all.txt").open("a") as text:
        subprocess.run([*record, "cat", folder / "big.log"], stdout=text, check=True)
    _index(folder / "large")
    for name in ("small", "large"):
        _configure(Home(folder / name))
    (folder / "ready").touch()


def _index(path):
    async def index():
        async with Store(Home(path)) as store:
            await indexer.catch_up(store)

    asyncio.run(index())


def _configure(home):
    async def mark():
        async with Store(home) as store:
            await store.write(marks.put, outbox.NOTIFIED, await store.read(outbox.last_place))

    asyncio.run(mark())
    home.settings.write_text(_SETTINGS)
    for minute, name in enumerate(_NAMES):
        source = _PIPELINE.replace("NAME", name).replace("SUBJECT", name.split("-")[0])
        (home.pipelines / f"{name}.yaml").write_text(source.replace("MINUTE", str(minute)))


async def _build(home, runs, text_file, packer):
    """Small runs over a year, and two with one payload each. Their text goes to a file too."""
    dice, now = random.Random(3), times.now()
    pack = partial(asyncio.get_running_loop().run_in_executor, packer, _packed, home, runs, now)
    async with Store(home) as store:
        with text_file.open("w") as text:
            packing = pack(0)
            for following in range(_BATCH_RUNS, runs + _BATCH_RUNS, _BATCH_RUNS):
                batches, written = await packing
                packing = pack(following)
                text.write(written)
                await store.write(_store, batches, dice, now)
            await packing
        for name, size in (("small-payload", 5_000), ("large-payload", 50_000_000 * runs // 10**6)):
            recording = Recording(home, Masker({}))
            recording.emit(RunQueued(name, Trigger.API, now - 400 * times.DAY))
            recording.start()
            rows = [{"firstfield": n, "note": message(dice)} for n in range(max(size // 90, 50))]
            rows.append({"note": f"{BESIDE_RARE_WORD} met a {corpus.RARE_WORD}"})
            recording.payload(Payload(json.dumps(rows).encode()))
            recording.emit(RunFinished(Status.SUCCESS, now))
            await store.write(writer.apply, recording.take())


def _store(sql, batches, dice, now):
    """Each failure is told to two receivers, and most of the old ones have been resolved."""
    for batch, run_id in zip(batches, writer.apply_all(sql, batches), strict=True):
        name, end = batch.small_events[RunQueued][0].name, batch.small_events[RunFinished][0]
        if end.status is not Status.FAILED:
            continue
        about = (end.time, Event.FAILED, "failures", "on-call")
        words = (f"{name} failed", f"Run {run_id} failed in push: {end.error}", name, run_id)
        drafts = [Notification(*about, *to, *words, due_at=end.time) for to in _RECEIVERS.items()]
        notifications.add(sql, drafts)
        for item in deliveries.claim(sql, "bench", end.time):
            refused = (Delivery.FAILED, "The service answered 502")
            outcome = refused if dice.random() < 0.02 else (Delivery.SUCCESS,)
            deliveries.settle(sql, item, end.time + 300, *outcome)
        if end.time < now - 7 * times.DAY and dice.random() < 0.7:
            failures.resolve(sql, [run_id], Resolution(end.time + times.HOUR, "ops", "Sent again"))


def _packed(home, runs, now, first):
    dice, masker, batches, written = random.Random(first), Masker({}), [], []
    for n in range(first, min(first + _BATCH_RUNS, runs)):
        recording = Recording(home, masker)
        at = now - (runs - n) * 365 * times.DAY // runs
        written += _small_run(recording, dice, at, rare=n == runs // 3)
        batches.append(recording.take())
    return batches, "".join(f"{line}\n" for line in written)


def _small_run(recording, dice, at, rare):
    name, failed = dice.choice(_NAMES), dice.random() < 0.04
    environment = "staging" if dice.random() < 0.1 else "production"
    trigger = dice.choice((Trigger.CRON, Trigger.CRON, Trigger.WEBHOOK, Trigger.MANUAL))
    recording.emit(RunQueued(name, trigger, at, Kind.SYNC, name.split("-")[0], environment))
    recording.start(at)
    end, status = at + dice.randrange(200, 9000), Status.FAILED if failed else Status.SUCCESS
    recording.emit(Step(1, "push", "http", status, started_at=at, finished_at=end))
    written = [message(dice) for _ in range(LINES_PER_RUN)]
    if rare:
        written[4] = f"invoice for {RARE_ORDER} held by the {BESIDE_RARE_WORD}"
    recording.log_lines(LogLine(at + n, Level.INFO, line, 1) for n, line in enumerate(written))
    answer, path = dice.choice(_ANSWERS) if failed else 201, dice.choice(("invoice", *SUBJECTS))
    if failed or dice.random() < 0.1:
        written.append(json.dumps({"note": message(dice)}))
        url = f"https://{dice.choice(_HOSTS)}.example.com/{path}s"
        request = Request("POST", url, body=Body(written[-1].encode()))
        call = Transaction(request, at, Response(answer), failed=failed, step=1)
        recording.transaction(call, logged=False)
    # Most runs of a frequent sync find nothing to do.
    for n in range(dice.randrange(1, 8) if failed or dice.random() < 0.25 else 0):
        recording.operation(Operation(at + n, 1, f"ORD-{dice.randrange(10**7)}", is_write=True))
    error = (f"POST /{path}s → {answer}", Category.EXTERNAL, 1, 1) if failed else ()
    if failed:
        item = f"ORD-{dice.randrange(10**7)}"
        recording.operation(
            Operation(end, 1, item, Outcome.FAILED, f"HTTP {answer}", error[0], 1, is_write=True)
        )
    recording.emit(RunFinished(status, end, *error))
    return written
