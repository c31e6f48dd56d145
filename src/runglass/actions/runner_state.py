"""Whether anything is there to run what is queued, and what a pending run waits for."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from runglass.config.home import Home
from runglass.config.host import this_host
from runglass.formats import words
from runglass.model.runs import Run
from runglass.model.status import Trigger
from runglass.store import presence, queue, runners
from runglass.store.database import Store


@dataclass(slots=True, frozen=True)
class RunnerState:
    serving: bool
    """A `runglass serve` is alive."""
    working: bool
    """Some runner is alive, if only for the runs that one person started."""
    busy: int
    concurrency: int
    hosts: tuple[str, ...]
    schedules_idle: bool
    """Schedules exist, and nothing is there to fire them."""


async def runner_state(store: Store) -> RunnerState:
    serving = bool(await store.read(presence.living, "serve"))
    hosts = await store.read(runners.workers_by_host)
    return RunnerState(
        serving=serving,
        working=serving or bool(await store.read(presence.living, "runner")),
        busy=await store.read(queue.busy),
        concurrency=sum(hosts.values()),
        hosts=tuple(hosts),
        schedules_idle=not serving and await asyncio.to_thread(_has_schedules, store.home),
    )


async def waiting_for(store: Store, run: Run) -> str:
    """Why a pending run has not started, to follow the word "waiting"."""
    state = await runner_state(store)
    holder, ahead = await store.read(queue.obstacles, run)
    if not state.working:
        return "for a runner: start runglass serve"
    # A runner that was started for its own runs takes them whatever it offers.
    has_own_runner = this_host() in state.hosts and not presence.living_here(store.home, "serve")
    if store.shared and not has_own_runner and await store.read(runners.is_stranded, run.id):
        if run.trigger is Trigger.FILES or await store.read(runners.is_tied_to_host, run.id):
            return "for a runner on the host that has its files"
        return f"for a runner on a host that has {run.name}"
    if holder:
        return f"for run {holder}, which handles the same records"
    if state.busy >= state.concurrency > 0:
        behind = f", behind {words.count(ahead, 'run')}" if ahead else ""
        return f"for a free worker ({state.busy} of {state.concurrency} busy{behind})"
    return "for a worker to start"


def _has_schedules(home: Home) -> bool:
    # Reading the text is enough for a hint, and spares the explorer the cost of parsing.
    for path in home.pipeline_files():
        with suppress(OSError):
            if re.search(rb"(?m)^[^#\n]*(?<!retry: \{)\bcron\s*:", path.read_bytes()):
                return True
    return False
