"""A pipeline that sends orders to a real server, which can be told to go wrong."""

from runglass.model.filters import Filter
from runglass.store import history, runs
from tests.support.server import Reply
from tests.support.waiting import until

SYNC = """
steps:
  - id: fetch
    http: {url: "{{ vars.api }}/orders", items: "{{ body }}"}
  - id: push
    http: {method: POST, url: "{{ vars.api }}/invoices", json: "{{ item }}"}
    key: "{{ item.id }}"
    on_error: continue
"""


class Shop:
    def __init__(self, engine, orders=("A-1", "A-2", "A-3")):
        self.engine, self.trouble = engine, {}
        engine.server.routes["/orders"] = [{"id": order} for order in orders]
        engine.server.routes["/invoices"] = lambda r: Reply({}, self.trouble.get(r.json["id"], 201))

    @property
    def sent(self):
        return [request.json["id"] for request in self.engine.server.to("/invoices")]

    async def run(self, trouble, text=SYNC, **options):
        """`trouble` is the status that some orders get, in this run only."""
        self.trouble = trouble
        run = await self.engine.run(text, **options)
        self.trouble = {}
        return run


async def run_count(store):
    return await store.read(history.count, Filter())


async def ended(store, run_id):
    async def has_ended():
        return not (await store.read(runs.get, run_id)).active

    await until(has_ended, limit=60)
    return await store.read(runs.get, run_id)
