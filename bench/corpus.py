"""Seeded, varied text, and the files that peers read too."""

import json
import random
import sys
from datetime import UTC, datetime
from pathlib import Path

from runglass.model import times

RUNGLASS = str(Path(sys.executable).with_name("runglass"))
RARE_WORD, BESIDE_RARE_WORD, LAST_WORD = "quokka", "wombat", "platypus"
RARE_ORDER = "ORD-90817263"

SUBJECTS = ("order", "invoice", "stock", "refund", "customer", "payout", "ticket", "catalogue")


def message(dice):
    subject, number, bits = dice.choice(SUBJECTS), dice.randrange(10**7), dice.getrandbits(64)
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
