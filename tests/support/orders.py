"""A run in which one order passes through everything that can be recorded."""

import json

from runglass.model import times
from runglass.model.operations import Operation, Outcome
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status
from tests.support.factories import add_run, call

TOKEN = "tok-5f1e9c7a42"


async def order_run(store, order, name="order-sync", *, at=None, failed=False, **queued):
    at = times.now() if at is None else at
    status = Status.FAILED if failed else Status.SUCCESS
    error = f"{order} was refused" if failed else None
    body = json.dumps({"total": 5, "ref": order}).encode()

    def fill(recording):
        recording.emit(Step(1, "fetch", "file", Status.SUCCESS, started_at=at, finished_at=at + 1))
        push = Step(2, "push", "http", status, 1, started_at=at + 1, finished_at=at + 9)
        push.error = error
        recording.emit(push)
        recording.log(Level.INFO, "Starting", 1)
        recording.log(Level.INFO, f"Read {order}", 1)
        recording.payload(Payload(b'{"ref": "another"}', 1))
        recording.payload(Payload(body, 1))
        headers = [("Authorization", f"Bearer {TOKEN}"), ("Content-Type", "application/json")]
        reply = json.dumps({"message": error or "saved", "id": order}).encode()
        calls = [
            call(step=2),
            call("POST", "http://127.0.0.1:9/in", 422 if failed else 201, headers, body, reply),
        ]
        for made in calls:
            made.step, made.started_at, made.duration_ms = 2, at + 2, 3
            recording.transaction(made)
        outcome = Outcome.FAILED if failed else Outcome.PROCESSED
        kind = "rejected" if failed else None
        recording.operation(Operation(at + 6, 2, order, outcome, kind, error, 2, True))

    end = {"error": error, "failed_step": 2, "failed_call": 2} if failed else None
    return await add_run(store, name, status, at=at, fill=fill, end=end, **queued)


def operations(*items, time=None, **fields):
    """A `fill` for `add_run`."""

    def fill(recording):
        for item in items:
            recording.operation(Operation(time or recording.clock(), 0, item, **fields))

    return fill
