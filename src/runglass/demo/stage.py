"""The process behind the demo: the sample API, the story, and then a real runner.

It owns the throw-away home, and removes it when its stdin closes, however the explorer ended.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from runglass.actions.starting import queue_run
from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.demo import story
from runglass.demo.api import SampleApi
from runglass.model import filters, times
from runglass.runner.service import Service
from runglass.store import history, queue
from runglass.store.database import Store


async def _perform(home: Home) -> None:
    api = SampleApi()
    story.furnish(home, api)
    async with Store(home) as store:
        await story.play(store, api, times.now())
        await queue_run(store, Catalog(home).find("search-reindex"))
        service = Service(store, lambda _: None)
        serving = asyncio.create_task(service.run(None))
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)
        service.stop()
        for run in await store.read(history.page, filters.parse("is:active"), 1000):
            await store.write(queue.request_stop, run.id, "The demo")
        await serving


if __name__ == "__main__":
    # The sample API is on this machine, whatever proxy the user has.
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    try:
        asyncio.run(_perform(Home(Path(sys.argv[1]))))
    finally:
        shutil.rmtree(sys.argv[1], ignore_errors=True)
