"""Keep a sample of today's store and journal, which every later version must still read.

Run it when a format is added: python -m scripts.keep_sample
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from runglass.actions.exporting import export
from runglass.capture.importers import journal_format, otlp_receiver
from runglass.config.home import Home
from runglass.config.pipeline import parse_definition
from runglass.model import times
from runglass.model.notifications import Delivery, Event, Notification
from runglass.model.status import Level, Status, Trigger
from runglass.model.summary import Explanation
from runglass.record.recorder import Recorder
from runglass.runner.launch import Launch, enqueue
from runglass.store import definitions, deliveries, explanations, indexer, notifications
from runglass.store.database import Store
from runglass.store.versions import FORMAT_VERSION
from tests.capture.importers.samples import failing_trace, spans_document
from tests.support import samples
from tests.support.factories import add_run
from tests.support.pipelines import Engine
from tests.support.server import Reply, Server


async def fill(store: Store, server: Server) -> None:
    """Run 1 is a sync that sends one order and is refused another."""
    server.routes["/orders"] = {"orders": samples.ORDERS}
    server.routes["/invoices"] = lambda sent: Reply({}, 201 if sent.json["id"] == "ORD-1" else 422)
    (store.home.secrets / "production.env").write_text(f"TOKEN={samples.TOKEN}\n")
    definition = parse_definition(samples.sync(server.url), Path("/srv/pipelines/sync.yaml"))
    launch = Launch(definition, "production", Trigger.MANUAL, "Started for the sample")
    with Recorder(store.home) as recorder:
        await Engine(store, recorder, server).execute(await enqueue(store, launch))
    trace = json.dumps(spans_document(*failing_trace())).encode()
    await otlp_receiver.receive(store, "/v1/traces", {"content-type": "application/json"}, trace)
    await add_run(store, "going", Status.RUNNING, fill=lambda run: run.log(Level.INFO, "Begun"))
    await indexer.catch_up(store)
    await add_run(store, "not-indexed", fill=lambda run: run.log(Level.INFO, "Saw ORD-2 again"))
    await store.write(add_the_rest)


def add_the_rest(sql) -> None:
    now = times.now()
    told = ("rule", "oncall", "json://127.0.0.1", "json", "sync had warnings", "See run 1")
    notifications.add(sql, [Notification(now, Event.WARNINGS, *told, "sync", 1, due_at=now)])
    for item in deliveries.claim(sql, "notifier", now):
        deliveries.settle(sql, item, now, Delivery.SUCCESS)
    notifications.note_silence(sql, 2, "no rule asks for it")
    explanations.save(sql, 1, Explanation(now, "model", "user", "The total is missing."))
    definitions.set_paused(sql, "going", True)
    sql.execute("UPDATE runs SET host = 'sample'")


def dump(database: Path) -> str:
    """Indexes and triggers come last, so that loading the rows sets none off."""
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute
        kinds = {row[1]: row[2] for row in rows("PRAGMA main.table_list")}
        made = rows("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall()
        tables = [(name, sql) for name, sql in made if name in kinds]
        by_sqlite = {"sqlite_sequence", *(name for name in kinds if kinds[name] == "shadow")}
        lines = [sql for name, sql in tables if name not in by_sqlite]
        for name, _ in sorted(tables, key=lambda table: table[0] in by_sqlite):
            if kinds[name] == "virtual":
                continue
            quoted = ", ".join(f'quote("{row[1]}")' for row in rows(f"PRAGMA table_info({name})"))
            values = [", ".join(row) for row in rows(f"SELECT {quoted} FROM {name}")]
            if not values and name not in by_sqlite:
                raise SystemExit(f"The sample has no row in {name}. Add one in {__spec__.name}.")
            lines += [f"DELETE FROM {name}"] * (name in by_sqlite)
            lines += [f"INSERT INTO {name} VALUES ({row})" for row in values]
        lines += [sql for name, sql in made if name not in kinds]
    return "".join(f"{line};\n" for line in [*lines, f"PRAGMA user_version = {FORMAT_VERSION}"])


async def keep(home: Home) -> None:
    journal, folder = bytearray(), samples.store_sample(FORMAT_VERSION)
    with Server() as server:
        async with Store(home) as store:
            await fill(store, server)
            await export(store, await samples.first_run(store), "journal", journal.extend)
    text = dump(home.database)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "history.sql").write_text(text, encoding="utf-8")
    # Made for this sample, and sealing only its made-up token.
    for key in (home.secret_key, home.public_key):
        (folder / key.name).write_bytes(key.read_bytes())
    if not (path := samples.journal_sample(journal_format.VERSION)).exists():
        path.write_bytes(journal)
    print(f"Kept {folder} and {path}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(keep(Home(Path(scratch) / "home")))
