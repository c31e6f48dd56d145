"""Runs with something in every tab."""

import json

from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Category, Level, Status
from tests.support.factories import add_run, call

TOKEN = "tok-4f9a8b7c6d5e4f3a"
ORDERS = [
    {"id": f"ORD-{n}", "total": 19.9, "paid": True, "lines": [{"sku": "A-1", "count": n}]}
    for n in (1, 2, 3)
]
JSON = ("Content-Type", "application/json")


async def add_failed_sync(store, name="order-sync", **more):
    """Calls: 1 lists the orders, 2 sends one, and 3 is refused. Payloads: 3, 3 and 1 a step."""

    def fill(recording):
        at = recording.clock()

        def step(number, name, kind, status=Status.SUCCESS, **facts):
            began = at + 300 * (number - 1)
            recording.emit(
                Step(number, name, kind, status, number - 1, None, began, began + 300, **facts)
            )
            recording.log(Level.INFO, f"Step {name} started", number)

        def send(number, method, path, status, body, reply):
            headers = [("Authorization", f"Bearer {TOKEN}"), JSON]
            sent = json.dumps(body).encode() if body else b""
            url = f"http://127.0.0.1:9{path}"
            made = call(method, url, status, headers, sent, json.dumps(reply).encode(), step=number)
            made.started_at, made.duration_ms = at, 88
            made.timings = {"connect": 12, "wait": 70, "receive": 6}
            recording.transaction(made)

        recording.log(Level.INFO, "Preparing the run")
        step(1, "fetch", "http", items_out=3)
        send(1, "GET", "/orders?page=1", 200, None, {"orders": ORDERS, "next": None})
        for order in ORDERS:
            recording.payload(Payload(json.dumps(order).encode(), 1))
        step(2, "shape", "map", items_in=3, items_out=3)
        for order in ORDERS:
            recording.payload(Payload(b'{"ref":"%s","total":19.90}' % order["id"].encode(), 2))
        step(3, "push", "http", Status.FAILED, items_in=3, items_out=1, error="POST → 422")
        send(3, "POST", "/invoices", 201, {"ref": "ORD-1"}, {"invoice": 7})
        recording.payload(Payload(b'{"invoice":7}', 3))
        send(3, "POST", "/invoices", 422, {"ref": "ORD-2"}, {"error": "total is missing"})
        recording.log(Level.INFO, "Cleaning up")

    end = {
        "error": "POST /invoices → 422",
        "category": Category.SETUP,
        "failed_step": 3,
        "failed_call": 3,
        "cpu_ms": 310,
    }
    return await add_run(store, name, Status.FAILED, fill=fill, end=end, group="shop", **more)
