"""A pipeline that writes to a loopback receiver, which counts each write and notification."""

import asyncio
from collections import Counter

import httpx2

from runglass.model import filters
from runglass.store import deliveries, history, notifications
from tests.support.notifying import configure, hook, listed
from tests.support.pipelines import install
from tests.support.processes import PATIENCE
from tests.support.waiting import until

WRITES_A_RUN = 5
PUSH = """
    triggers: [{webhook: {token: "{{ secrets.HOOK }}"}}]
    retry: {every: 1s, attempts: 100}
    steps:
      - id: fetch
        http:
          url: "{{ vars.api }}/items?order={{ input.order }}&run={{ run.id }}"
          items: "{{ body }}"
      - id: push
        key: "{{ item.key }}"
        http: {method: POST, url: "{{ vars.api }}/writes", json: "{{ item }}"}
"""
ENDS = '["success", "failed", "failed_will_retry"]'


def keys_of(order):
    return [f"{order}-{n}" for n in range(WRITES_A_RUN)]


async def all_runs(store, text=""):
    """Oldest first."""
    return sorted(await store.read(history.page, filters.parse(text), 10**6), key=lambda r: r.id)


async def runs_become(store, text, *statuses):
    async def check():
        found = await all_runs(store, text)
        return found if [run.status for run in found] == list(statuses) else None

    return await until(check, PATIENCE)


async def deliver(service, order, **more):
    """The status of the answer to a webhook, or None if none came."""
    headers = {"Authorization": "Bearer hook-secret-1", "Idempotency-Key": str(order)}
    try:
        async with httpx2.AsyncClient(timeout=PATIENCE, verify=False) as client:
            url, body = f"{service.url}/hooks/push", {"order": order, **more}
            return (await client.post(url, json=body, headers=headers)).status_code
    except httpx2.TransportError:
        return None


class Receiver:
    def __init__(self, home, server, *, notified=True):
        self._server = server
        server.routes["/items"] = lambda got: [{"key": k} for k in keys_of(got.query["order"])]
        server.routes["/writes"] = {}
        (home.secrets / "production.env").write_text("HOOK=hook-secret-1\n")
        install(home, PUSH, "push", server.url)
        if notified:
            configure(home, hook(server), rules=f'{{group = "oncall", on = {ENDS}}}')

    @property
    def writes(self):
        return Counter(request.json["key"] for request in self._server.to("/writes"))

    @property
    def begun(self):
        """The runs that have executed anything."""
        return {int(request.query["run"]) for request in self._server.to("/items")}

    def has_each_write_once(self, orders):
        assert self.writes == Counter(key for order in orders for key in keys_of(order))

    async def was_told_of_each_end(self, store):
        """Returns how many messages came again. Each must be explained by its attempts."""
        async with asyncio.timeout(4 * PATIENCE):
            while await store.read(deliveries.outstanding):
                await asyncio.sleep(0.1)
        ended = await all_runs(store, "status:success,failed")
        told = await listed(store)
        assert sorted(item.run for item in told) == [run.id for run in ended]
        arrived = Counter(request.json["message"] for request in self._server.to("/alerts"))
        assert len(arrived) == len(told)
        for item in told:
            *cut_short, last = await store.read(notifications.attempts, item.id)
            assert (item.status, last.error) == ("success", None)
            assert all("It may have arrived" in attempt.error for attempt in cut_short)
            assert 1 <= arrived[item.body] <= 1 + len(cut_short)
        return arrived.total() - len(told)
