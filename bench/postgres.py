"""The same homes in a private PostgreSQL, and what several runners on it can do."""

import asyncio
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from statistics import mean

from bench.corpus import RUNGLASS
from bench.recording import NO_OPS
from bench.rows import Bench, Row, seconds
from runglass.actions.starting import queue_run
from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.model import filters
from runglass.store import history, runners, upkeep
from runglass.store.database import Store
from tests.support.postgres import Postgres

_DRAINED_RUNS = 3000
_RUNNERS = 3
_IN_LINE = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"


class PostgresBench(Bench):
    def __init__(self, folder, scratch, runs, server):
        super().__init__(folder, scratch, runs)
        self.server = server

    def runglass(self, *arguments, home="large"):
        path = self.scratch / home
        if not path.exists():
            if home in ("small", "large"):
                shutil.copytree(self.folder / home, path, ignore=shutil.ignore_patterns("store"))
            path.mkdir(exist_ok=True)
            settings = path / "config.toml"
            others = settings.read_text() if settings.exists() else ""
            database = home if others else self.server.new_database()
            settings.write_text(f'store = "{self.server.url(database)}"\n{others}')
        return [RUNGLASS, "--home", str(path), *map(str, arguments)]


@contextmanager
def prepared(folder, scratch, runs):
    """The copies are made once, by `migrate`, and kept with the time that it took."""
    with closing(Postgres(folder / "postgres")) as server:
        if not (folder / "migrated").exists():
            for home in ("small", "large"):
                server.execute("postgres", f"DROP DATABASE IF EXISTS {home}")
                server.execute("postgres", f"CREATE DATABASE {home}")
                took = seconds([RUNGLASS, "--home", folder / home, "migrate", server.url(home)])
            (folder / "migrated").write_text(str(took))
        yield PostgresBench(folder, scratch, runs, server)


def migration(bench):
    async def size():
        async with Store(Home.locate(bench.runglass()[2])) as store:
            return await store.read(upkeep.total_bytes)

    took = float((bench.folder / "migrated").read_text())
    yield Row(f"`migrate` {bench.runs:,} runs, with verifying", took, "s")
    yield Row("Their size", asyncio.run(size()) / 2**20, "MiB")


def draining(bench):
    home = Home.locate(bench.runglass(home="drained")[2])
    home.create()
    (home.pipelines / "job.yaml").write_text(NO_OPS % "map: 3")

    async def drain():
        async with Store(home) as store, asyncio.timeout(600):
            definition, began = Catalog(home).find("job"), time.perf_counter()
            for _ in range(_DRAINED_RUNS):
                await queue_run(store, definition)
            queued = time.perf_counter() - began
            with ExitStack() as started:
                for number in range(_RUNNERS):
                    serve = subprocess.Popen(
                        bench.runglass("serve", home="drained"),
                        env=os.environ | {"RUNGLASS_HOST": f"host-{number}"},
                        stderr=subprocess.DEVNULL,
                    )
                    started.enter_context(serve)
                    started.callback(serve.terminate)
                while len(await store.read(runners.offers)) < _RUNNERS:
                    await asyncio.sleep(0.05)
                began, active = time.perf_counter(), filters.parse("status:pending,running")
                waiting = await store.read(history.count, active)
                turns = []
                while await store.read(history.count, active):
                    turns.append(await store.read(lambda sql: sql.value(_IN_LINE)))
                    await asyncio.sleep(0.05)
                rate = waiting / (time.perf_counter() - began)
                connected = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_catalog"
                return queued, rate, turns, await store.read(lambda sql: sql.value(connected))

    queued, rate, turns, connections = asyncio.run(drain())
    yield Row("3-step no-op runs queued by one process", _DRAINED_RUNS / queued, "runs/s")
    yield Row(f"The same, drained by {_RUNNERS} runners of 4 workers", rate, "runs/s")
    yield Row("Meanwhile, the turn to write was taken", 100 * mean(map(bool, turns)), "%")
    yield Row("Writers that had it or waited for it, on average", mean(turns), "")
    yield Row("Connections that those hold", connections - 2, "")
