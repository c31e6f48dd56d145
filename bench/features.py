"""Everything else, through each interface, and at ten times the size."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec

from bench.corpus import RARE_ORDER, message
from bench.rows import Row, median, seconds
from bench.terminal import memory_mib
from runglass.actions.starting import queue_run
from runglass.config.home import Home
from runglass.config.pipeline import load_definition
from runglass.engine.context import Pace
from runglass.record.recorder import Recorder
from runglass.runner.inline import run_inline
from runglass.store.database import Store

ITEMS = """
name: items
steps:
  - {id: read, file: {read: in.jsonl}}
  - {id: shape, map: {ref: "{{ item.id }}", note: "{{ item.note }}"}}
  - {id: save, file: {write: out.csv}}
"""
IN_PROCESS = """
import asyncio, sys
from pathlib import Path
from runglass.actions.starting import queue_run
from runglass.config.catalog import find_definition
from runglass.config.home import Home
from runglass.engine.context import Pace
from runglass.record.recorder import Recorder
from runglass.runner.inline import run_inline
from runglass.store import runs
from runglass.store.database import Store
async def main(home):
    async with Store(home) as store:
        with Recorder(home) as recorder:
            run_id = await queue_run(store, find_definition(home, "items"))
            await run_inline(store, recorder, run_id, Pace())
        assert (await store.read(runs.get, run_id)).status == "success"
asyncio.run(main(Home(Path(sys.argv[1]))))
"""
API = """
import logging, sys, runglass
logging.getLogger().setLevel(logging.INFO)
with runglass.run("api") as run, run.step("work"):
    for n in range(int(sys.argv[1])):
        logging.getLogger("job").info("invoice for ORD-%d accepted", n)
        run.payload({"id": n})
"""
FAILING = "name: failing\nsteps: [{id: a, map: '{{ input.nothing }}'}]"


def _timed(work, command, **options):
    """A row with its time, and the peak memory in its name."""
    began = time.perf_counter()
    options.setdefault("stdout", subprocess.DEVNULL)
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
    peak = 0
    while process.poll() is None:
        # Not `wait4`'s figure, which starts from this process's own size.
        with suppress(OSError, TypeError):
            peak = memory_mib(process.pid, "VmHWM")
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Row(f"{work} ({peak:.0f} MiB)", time.perf_counter() - began, "s")


def commands(bench):
    for arguments in (
        ("ls", "order", "status:failed", "env:staging"),
        ("show", "last-failed"),
        ("diff", "last-failed"),
        ("problems",),
        ("ops",),
        ("stats",),
        ("search", RARE_ORDER),
        ("search", "invoice"),
        ("notifications", "ls"),
    ):
        took = median(lambda: seconds(bench.runglass(*arguments)))  # noqa: B023
        yield Row(f"`{' '.join(arguments)}` at {bench.runs:,} runs", took, "s")


def mcp(bench):
    async def ask():
        from mcp import Client, StdioServerParameters

        program, *arguments = bench.runglass("mcp")
        async with Client(StdioServerParameters(command=program, args=arguments)) as client:
            rows = []
            for tool, given in (
                ("list_runs", {"filter": "order status:failed"}),
                ("get_summary", {"run": "last-failed"}),
                ("search", {"text": RARE_ORDER}),
                ("list_problems", {}),
            ):
                began = time.perf_counter()
                assert not (await client.call_tool(tool, given)).is_error
                rows.append(Row(f"MCP `{tool}`, first call", time.perf_counter() - began, "s"))
            return rows

    yield from asyncio.run(ask()) if find_spec("mcp") else ()


def growth(bench):
    dice = random.Random(4)
    for size in (bench.runs // 10, bench.runs):
        name = f"growth-{size}"
        home, journal = bench.scratch / name, bench.scratch / "journal.jsonl"
        subprocess.run(bench.runglass("init", home=name), capture_output=True, check=True)
        (home / "pipelines/items.yaml").write_text(ITEMS)
        with (home / "pipelines/in.jsonl").open("w") as file:
            file.writelines(
                json.dumps({"id": n, "note": message(dice)}) + "\n" for n in range(size)
            )
        yield _timed(
            f"A pipeline reads, maps and writes {size:,} items",
            [sys.executable, "-c", IN_PROCESS, home],
        )
        in_home = os.environ | {"RUNGLASS_HOME": str(home)}
        script = [sys.executable, "-c", API, str(size // 10)]
        yield _timed(
            f"The Python API records {size // 10:,} lines and payloads", script, env=in_home
        )
        with journal.open("w") as file:
            yield _timed(
                "Export that run", bench.runglass("export", "last", home=name), stdout=file
            )
        yield _timed("Import it", bench.runglass("import", journal, home=f"{name}-copy"))


def upkeep(bench):
    async def fail(home, path, times):
        async with Store(home) as store:
            with Recorder(home) as recorder:
                for _ in range(times):
                    await run_inline(
                        store, recorder, await queue_run(store, load_definition(path)), Pace()
                    )

    for size in (100, 1000):
        name = f"upkeep-{size}"
        home = Home(bench.scratch / name)
        home.create()
        path = home.pipelines / "failing.yaml"
        path.write_text(FAILING)
        asyncio.run(fail(home, path, size))
        path.write_text(FAILING.replace(".nothing", ""))
        retry = bench.runglass("retry", "--filter", "failing", home=name)
        yield Row(f"Retry {size:,} runs, until all have ended", seconds(retry), "s")
        home.settings.write_text('[retention]\ndefault = "1s"\n')
        time.sleep(1.5)
        yield Row(f"Prune {2 * size:,} runs", seconds(bench.runglass("prune", home=name)), "s")
