"""Retrying a command: only for the user who ran it, in a process of its own."""

import asyncio
import json
import os
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runglass.capture import child, command_line, execution
from runglass.config.home import Home
from runglass.config.host import this_host
from runglass.config.secrets import available_secrets
from runglass.model.errors import NotFoundError, RunglassError
from runglass.model.runs import Run
from runglass.model.status import RETRYABLE, Kind
from runglass.model.transactions import from_wire
from runglass.record.live_recording import LiveRecording
from runglass.record.recorder import Recorder
from runglass.store import payloads, runs
from runglass.store.database import Store

# They describe a login or a surrounding recording, which is over.
_PASSING: tuple[str, ...] = (
    "SSH_",
    "TMUX",
    "STY",
    "DISPLAY",
    "DBUS_",
    "KRB5CCNAME",
    "XDG_SESSION",
    "GPG_TTY",
)
# The retry is recorded where its original is now, and under the name of the host that makes it.
_PASSING += ("RUNGLASS_STORE", "RUNGLASS_HOST")


@dataclass(slots=True)
class StoredCommand:
    command_line: str = ""
    """Masked and quoted, for display. It is recorded text, so make it safe before drawing it."""
    cwd: str = ""
    refusal: str | None = None
    """Why it may not be run again by this user."""
    notes: list[str] = field(default_factory=list)
    """How a retry will differ from the first run, in sentences."""


async def stored_command(store: Store, run: Run) -> StoredCommand:
    return (await _examine(store, run))[0]


async def start_again(store: Store, run: Run) -> int:
    """Returns the retry's id once it is stored. It outlives this process and its terminal.

    Raises RunglassError if it is refused, as it is for the slower of two who ask at once.
    """
    starter = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "runglass.capture.rerun", store.home.path, str(run.id)),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    answer = (await starter.communicate())[0].decode(errors="replace").strip().rpartition("\n")[2]
    if not answer.isdigit():
        raise RunglassError(answer or f"The retry of run {run.id} did not start")
    return int(answer)


async def _examine(store: Store, run: Run) -> tuple[StoredCommand, dict[str, Any]]:
    """What to show, and what to run if nothing is refused."""
    try:
        payload = await store.read(payloads.get, run.id, 1)
        shown = json.loads(from_wire(payload.data))
        stored = StoredCommand(shlex.join(shown["argv"]), str(shown["cwd"]))
    except (NotFoundError, ValueError, KeyError, TypeError):
        return StoredCommand(refusal=_refusal(run) or f"Run {run.id} has no stored command"), {}
    try:
        if refusal := _refusal(run):
            raise RunglassError(refusal)
        if not command_line.is_mine(store.home, run, payload):
            raise RunglassError("Only the user who ran this command may retry it")
        plan: dict[str, Any] = json.loads(
            from_wire(command_line.unsealed(store.home, run, payload))
        )
        if not plan["cwd"] or not Path(plan["cwd"]).is_dir():
            raise RunglassError(f"The folder that it ran in is gone: {stored.cwd}")
        plan["variables"] = _variables(store.home, run, plan, stored.notes)
    except (RunglassError, OSError) as error:
        stored.refusal = str(error)
        return stored, {}
    stored.notes.append("It gets no input. Its output goes only to the log, not to a file or pipe.")
    if run.host != this_host():
        stored.notes.append(f"It ran on {run.host}, and will now run on {this_host()}.")
    return stored, plan


def _refusal(run: Run) -> str | None:
    if run.is_imported:
        return "An imported run is never executed"
    if run.kind is not Kind.COMMAND:
        return f"Run {run.id} is not a command"
    if run.details.get("contents_expired"):
        return f"The payloads of run {run.id} have expired, and its command line with them"
    if run.retried_in:
        return f"Run {run.id} was already retried, in run {run.retried_in}"
    return None if run.status in RETRYABLE else f"Run {run.id} is {run.status}, not failed"


def _variables(home: Home, run: Run, plan: dict[str, Any], notes: list[str]) -> dict[str, str]:
    """The first run's, so that a retry from a login shell is the job that cron ran."""
    variables = {k: v for k, v in plan["variables"].items() if not k.startswith(_PASSING)}
    variables |= {k: v for k, v in os.environ.items() if k.startswith(_PASSING)}
    notes.append("It gets the environment variables that it had, not those of this shell.")
    if wanted := plan["secret_variables"]:
        secrets = available_secrets(home, run.environment, wanted)
        if found := [name for name in wanted if name in secrets]:
            variables |= {name: secrets[name] for name in found}
            notes.append(f"Secrets were not kept; it gets today's values of {', '.join(found)}.")
        if missing := [name for name in wanted if name not in secrets]:
            notes.append(
                f"It will lack {', '.join(missing)}: set neither in this shell"
                f" nor in secrets/{run.environment}.env."
            )
    return variables


async def _load(home: Home, run_id: int) -> tuple[Run, dict[str, Any]]:
    async with Store(home) as store:
        run = await store.read(runs.get, run_id)
        stored, plan = await _examine(store, run)
    if stored.refusal:
        raise RunglassError(stored.refusal)
    return run, plan


def _retry(home: Home, run_id: int) -> int:
    run, plan = asyncio.run(_load(home, run_id))
    os.chdir(plan["cwd"])
    os.environ.clear()
    os.environ.update(plan["variables"])

    def answer(recorder: Recorder, recording: LiveRecording) -> None:
        recorder.flush(synced=True).result()
        if recording.taken_over:
            recorder.close()
            asyncio.run(_load(home, run_id))  # Its refusal names the other retry.
            raise RunglassError(f"Run {run.id} was already retried")
        print(recording.id, flush=True)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)

    command = execution.Command(
        plan["argv"], run.name, run.environment, run.group, plan["proxy"], retry_of=run.id
    )
    return execution.execute(home, command, plan["variables"], answer)


if __name__ == "__main__" and os.fork() == 0:
    try:
        child.end_like(_retry(Home(Path(sys.argv[1])), int(sys.argv[2])))
    except (RunglassError, OSError) as failure:
        print(failure, flush=True)
        os._exit(1)
