"""Recording, running and listing, beside Prefect and Dagster."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count

from bench.rows import Row, installed, median, seconds
from bench.terminal import memory_mib
from runglass.actions.starting import queue_run
from runglass.config.home import Home
from runglass.config.pipeline import load_definition
from runglass.model import filters
from runglass.store import history, indexer
from runglass.store.database import Store

NO_OPS = "name: job\nsteps: [{id: a, map: 1}, {id: b, map: 2}, {id: c, %s}]"
QUIET = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false", "NO_PROXY": "127.0.0.1"}
PREFECT_RUNS = """
from prefect import flow, task
step = task(lambda n: n, name="step")
@flow
def job():
    step(step(step(1)))
for _ in range(150):
    job()
"""
PREFECT_LINES = """
import os, sqlite3, time
from prefect import flow, get_run_logger
@flow
def job():
    log, began = get_run_logger(), time.perf_counter()
    for n in range(5000):
        log.info(f"invoice for ORD-{n} accepted")
    stored = sqlite3.connect(os.environ["PREFECT_HOME"] + "/prefect.db")
    while not stored.execute("SELECT 1 FROM log WHERE message LIKE '%ORD-4999 %'").fetchall():
        time.sleep(0.1)
    print(5000 / (time.perf_counter() - began))
job()
"""
DAGSTER_RUNS = """
import time
from dagster import DagsterInstance, job, op
@op
def a(): return 1
@op
def b(n): return n
@op
def c(n): return n
@job
def three(): c(b(a()))
instance = DagsterInstance.get()
three.execute_in_process(instance=instance)
began = time.perf_counter()
for _ in range(30):
    three.execute_in_process(instance=instance)
print(30 / (time.perf_counter() - began))
"""
CALLS = """
import http.client, http.server, threading, time
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    def do_GET(self):
        self.send_response(204); self.end_headers()
    def log_message(self, *_): pass
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
client, began = http.client.HTTPConnection(*server.server_address), time.perf_counter()
for n in range(2000):
    client.request("GET", f"/{n}"); client.getresponse().read()
print((time.perf_counter() - began) / 2000)
"""


def _printed(command, **options):
    output = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, **options)
    return float(output.split()[-1])


def _peer_script(bench, program, source, env):
    script = bench.scratch / f"{program}_script.py"
    script.write_text(source)
    return {"args": [installed(program).with_name("python"), script], "env": env}


@contextmanager
def _serving(command, **options):
    with subprocess.Popen(
        command, stdout=-3, stderr=-3, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def _size(folder):
    return sum(path.stat().st_size for path in folder.glob("*.db"))


def _prefect(bench):
    """Its seconds to list 150 runs, bytes a run, idle MiB, and log lines a second."""
    if not installed("prefect"):
        return [None] * 4
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    home = bench.scratch / "prefect"
    env = os.environ | QUIET | {"PREFECT_HOME": str(home), "PREFECT_UI_ENABLED": "false"}
    env["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
    listing = ["prefect", "flow-run", "ls"]
    with _serving(
        ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)], env=env
    ) as server:
        for _ in range(30):
            if subprocess.run(listing, env=env, capture_output=True).returncode == 0:
                break
        idle, empty = memory_mib(server.pid), _size(home)
        subprocess.run(
            **_peer_script(bench, "prefect", PREFECT_RUNS, env), capture_output=True, check=True
        )
        time.sleep(10)  # It stores task runs and events in the background.
        disk, listed = (_size(home) - empty) / 150, median(lambda: seconds(listing, env=env))
        script = _peer_script(bench, "prefect", PREFECT_LINES, env)
        return listed, disk, idle, _printed(script["args"], env=env)


def _dagster(bench):
    if not installed("dagster"):
        return None
    home = bench.scratch / "dagster"
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    env = os.environ | QUIET | {"DAGSTER_HOME": str(home)}
    return _printed(_peer_script(bench, "dagster", DAGSTER_RUNS, env)["args"], env=env)


async def _drain(bench, name, last_step, total=2000):
    """Runs a second through the queue, one at a time, and bytes a run with its search entries."""
    home = Home(bench.scratch / name)
    home.create()
    home.settings.write_text("concurrency = 1")
    (home.pipelines / "job.yaml").write_text(NO_OPS % last_step)
    definition = load_definition(home.pipelines / "job.yaml")
    async with Store(home) as store:
        began = time.perf_counter()
        for _ in range(total):
            await queue_run(store, definition)
        queueing = time.perf_counter() - began
        with _serving(bench.runglass("serve", home=name)):
            while await store.read(history.count, filters.parse("status:success")) < total:
                await asyncio.sleep(0.1)
        done = await store.read(history.page, filters.Filter(), total)
        await indexer.catch_up(store)
    running = (done[0].finished_at - done[-1].finished_at) / 1000
    return total / (queueing + running), _size(home.store) / total


def orchestrators(bench):
    listed, disk, idle, lines = _prefect(bench)
    homes = (f"lines-{n}" for n in count())

    async def index(name):
        async with Store(Home(bench.scratch / name)) as store:
            await indexer.catch_up(store)

    def record():
        began, name = time.perf_counter(), next(homes)
        seconds(bench.runglass("exec", "--", "cat", bench.folder / "big.log", home=name))
        stored = time.perf_counter() - began
        asyncio.run(index(name))
        indexed = time.perf_counter() - began
        shutil.rmtree(bench.scratch / name)
        return bench.runs / stored, bench.runs / indexed

    stored, indexed = median(record)
    yield Row("Log lines masked, stored and searchable", stored, "lines/s", "Prefect", lines, 150)
    yield Row("The same, until indexed too", indexed, "lines/s", "Prefect", lines, 150)
    rate, size = asyncio.run(_drain(bench, "no-ops", "map: 3"))
    yield Row("3-step no-op runs, queued and run", rate, "runs/s", "Dagster", _dagster(bench), 100)
    writing = asyncio.run(_drain(bench, "writes", "file: {write: out.json}", 500))[0]
    yield Row("The same, with one synced write in each", writing, "runs/s")
    ours = median(lambda: seconds(bench.runglass("ls")), 7)
    yield Row(f"`ls` at {bench.runs:,} runs", ours, "s", "Prefect at 150", listed, 8)
    yield Row("Disk for a small run", size, "B", "Prefect", disk, 30)
    with _serving(bench.runglass("serve", home="idle")) as serve:
        time.sleep(4)
        yield Row("An idle `serve`", memory_mib(serve.pid), "MiB", "Prefect's server", idle, 3)


def overhead(bench):
    wrap = bench.runglass("exec", "--", home="overhead")
    ours = median(lambda: seconds([*wrap, "true"]), 9)
    floor = median(lambda: seconds([sys.executable, "-c", "import click, aiosqlite"]), 9)
    yield Row("`exec` around `true`", ours, "s", "importing click and aiosqlite", floor, 0.5)
    calls = [sys.executable, "-c", CALLS]
    added = median(lambda: _printed([*wrap, *calls])) - median(lambda: _printed(calls))
    yield Row("Added to each HTTP call", added, "s", goal=0.001)
