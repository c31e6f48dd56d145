"""Seeded, varied content, stored through the product's own write path."""

import asyncio
import json
import random
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from runglass.config.home import Home
from runglass.model import times
from runglass.model.events import RunFinished, RunQueued
from runglass.model.logs import LogLine
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Category, Kind, Level, Status, Trigger
from runglass.model.transactions import Body, Request, Response, Transaction
from runglass.record.masking import Masker
from runglass.record.recording import Recording
from runglass.store import indexer, writer
from runglass.store.database import Store

RUNGLASS = str(Path(sys.executable).with_name("runglass"))
RARE_WORD, BESIDE_RARE_WORD, LAST_WORD = "quokka", "wombat", "platypus"
RARE_ORDER = "ORD-90817263"
LINES_PER_RUN = 9

_SUBJECTS = ("order", "invoice", "stock", "refund", "customer", "payout", "ticket", "catalogue")
_NAMES = [f"{a}-{b}" for a in _SUBJECTS for b in ("sync", "export", "report", "import", "audit")]
_ERRORS = ("POST /invoices → 429", "GET /orders → 503", "GET /stock → connection refused")


def message(dice):
    subject, number, bits = dice.choice(_SUBJECTS), dice.randrange(10**7), dice.getrandbits(64)
    match dice.randrange(4):
        case 0:
            return f"fetched page {number % 900} with {bits % 200} {subject} records"
        case 1:
            return f"invoice for ORD-{number} accepted, total {bits % 99999 / 100:.2f} EUR"
        case 2:
            return f"GET /v2/{subject}s/{bits:x} from 10.0.0.{number % 250} took {bits % 800} ms"
    return f"cache miss for customer{number}@example.com, request {bits:x}"


def write_log(path, lines):
    dice, start = random.Random(1), 1_790_000_000
    with path.open("w") as file:
        for n in range(lines):
            text = message(dice)
            if n == lines * 9 // 10:
                text = f"{BESIDE_RARE_WORD} met a {RARE_WORD}"
            stamp = datetime.fromtimestamp(start + n / 100, UTC).isoformat(timespec="milliseconds")
            level = "ERROR" if dice.random() < 0.001 else "INFO"
            file.write(f"{stamp[:23]}Z {level} {LAST_WORD if n == lines - 1 else text}\n")


def write_har(path, calls):
    dice = random.Random(2)
    headers = [{"name": "Authorization", "value": "Bearer 4f1c9a77d2e04b6f"}]
    headers += [{"name": f"X-Header-{n}", "value": f"value {n}"} for n in range(6)]

    def entry(n):
        reply = json.dumps([{"note": message(dice)} for _ in range(30)])
        common = {"httpVersion": "HTTP/1.1", "cookies": [], "headersSize": -1, "bodySize": -1}
        url = f"https://shop.example.com/orders/n{n:06}"
        return {
            "startedDateTime": times.iso(1_790_000_000_000 + n * 50),
            "time": 40,
            "request": {
                "method": "GET",
                "url": url,
                "headers": headers,
                "queryString": [],
                **common,
            },
            "response": {
                "status": 200,
                "statusText": "OK",
                "headers": [{"name": "Content-Type", "value": "application/json"}],
                "content": {"size": len(reply), "mimeType": "application/json", "text": reply},
                "redirectURL": "",
                **common,
            },
            "cache": {},
            "timings": {"send": 1, "wait": 38, "receive": 1},
        }

    creator = {"name": "bench", "version": "1"}
    log = {"version": "1.2", "creator": creator, "entries": [entry(n) for n in range(calls)]}
    path.write_text(json.dumps({"log": log}))


async def build_store(home, runs, text_file):
    """Small runs over a year, and two with one payload each. Their text goes to a file too."""
    dice, masker, now = random.Random(3), Masker({}), times.now()
    async with Store(home) as store:
        with text_file.open("w") as text:
            for first in range(0, runs, 500):
                batches = []
                for n in range(first, min(first + 500, runs)):
                    recording = Recording(home, masker)
                    at = now - (runs - n) * 365 * times.DAY // runs
                    text.write(_small_run(recording, dice, at, rare=n == runs // 3))
                    batches.append(recording.take())
                await store.write(writer.apply_all, batches)
        for name, size in (("small-payload", 5_000), ("large-payload", 50_000_000 * runs // 10**6)):
            recording = Recording(home, masker)
            recording.emit(RunQueued(name, Trigger.API, now - 400 * times.DAY))
            recording.start()
            rows = [{"firstfield": n, "note": message(dice)} for n in range(max(size // 90, 50))]
            recording.payload(Payload(json.dumps(rows).encode()))
            recording.emit(RunFinished(Status.SUCCESS, now))
            await store.write(writer.apply, recording.take())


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
    if failed or dice.random() < 0.1:
        written.append(json.dumps({"note": message(dice)}))
        request = Request(
            "POST", "https://erp.example.com/invoices", body=Body(written[-1].encode())
        )
        call = Transaction(request, at, Response(429 if failed else 201), failed=failed, step=1)
        recording.transaction(call, logged=False)
    error = (dice.choice(_ERRORS), Category.EXTERNAL, 1, 1) if failed else ()
    recording.emit(RunFinished(status, end, *error))
    return "\n".join(written) + "\n"


async def _index(home):
    async with Store(home) as store:
        await indexer.catch_up(store)


def prepare(folder, runs):
    """Build what the measurements read, unless this folder already holds it."""
    if (folder / "ready").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    write_log(folder / "big.log", runs)
    write_har(folder / "calls.har", runs // 50)
    asyncio.run(build_store(Home(folder / "small"), 100, folder / "all.txt"))
    asyncio.run(build_store(Home(folder / "large"), runs, folder / "all.txt"))
    record = [RUNGLASS, "--home", folder / "large", "exec", "--name", "big-log", "--"]
    with (folder / "all.txt").open("a") as text:
        subprocess.run([*record, "cat", folder / "big.log"], stdout=text, check=True)
    for size in ("small", "large"):
        asyncio.run(_index(Home(folder / size)))
    (folder / "ready").touch()
