"""The kept sample of each format, and what every one of them holds."""

from pathlib import Path

from runglass.store import runs

FOLDER = Path(__file__).parents[1] / "guarantees" / "samples"
TOKEN = "sample-token-1234"
ORDERS = [{"id": "ORD-1", "at": 1}, {"id": "ORD-2", "at": 2, "password": "sample-password"}]


def store_sample(version):
    return FOLDER / f"store-{version}"


def journal_sample(version):
    return FOLDER / f"journal-{version}.jsonl"


def sync(api):
    return f"""\
name: sync
steps:
  - id: fetch
    http: {{url: "{api}/orders", items: "{{{{ body.orders }}}}"}}
    checkpoint: {{cursor: "{{{{ item.at }}}}", start: 0}}
  - id: push
    http:
      method: POST
      url: "{api}/invoices"
      json: "{{{{ item }}}}"
      auth: {{bearer: "{{{{ secrets.TOKEN }}}}"}}
    on_error: continue
"""


async def first_run(store):
    return await store.read(runs.get, 1)
