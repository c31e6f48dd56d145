"""The runner for when no `serve` is alive. It executes only the runs that it is given."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from runglass.config.home import Home
from runglass.runner.pool import Pool
from runglass.store import indexer, presence, runners
from runglass.store.database import Store


def ensure_runner(home: Home, run_ids: Iterable[int], concurrency: int) -> None:
    """In a session of its own, so that a dropped SSH connection never kills a run."""
    if presence.living_here(home, "serve"):
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __spec__.name, str(home.path), str(concurrency)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin is not None
    with process.stdin as ids:
        ids.write(" ".join(map(str, run_ids)).encode())
    threading.Thread(target=process.wait, daemon=True).start()


async def _run(home: Home, concurrency: int, run_ids: list[int]) -> None:
    async with Store(home) as store:
        if store.shared and not (run_ids := await store.read(runners.unserved, run_ids)):
            return
        async with presence.held(store, presence.new_name("runner")) as name:
            await Pool(store, name, concurrency, run_ids).run()
        await indexer.start_if_due(store)


if __name__ == "__main__":
    asyncio.run(
        _run(Home(Path(sys.argv[1])), int(sys.argv[2]), [*map(int, sys.stdin.read().split())])
    )
