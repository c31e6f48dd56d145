"""Runs a pipeline step's child process, recording its output and calls into that step."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from runglass.capture.endings import ending
from runglass.capture.printed import Printed
from runglass.capture.processes import signal_family
from runglass.capture.receiver import Receiver
from runglass.capture.watcher import Stream, Watcher
from runglass.formats import words
from runglass.model.status import Category, Status
from runglass.record.recording import Recording


@dataclass(slots=True)
class ChildResult:
    exit_code: int
    """128 plus its number, if a signal ended it."""
    stdout: bytes
    error: str | None
    """Set exactly when it failed. Not yet masked."""
    failed_call: int | None
    category: Category | None = None


class _Captured:
    def __init__(self, limit: int, on_overflow: Callable[[], object]) -> None:
        self.data = bytearray()
        self.overflowed = False
        self._limit = limit
        self._on_overflow = on_overflow

    def feed(self, data: bytes) -> None:
        if len(self.data) + len(data) > self._limit and not self.overflowed:
            self.overflowed = True
            self._on_overflow()
        if not self.overflowed:
            self.data += data


async def run_child(
    recording: Recording,
    step: int,
    argv: Sequence[str],
    *,
    cwd: Path | None,
    env: Mapping[str, str],
    stdin: bytes | None,
    capture_stdout: bool,
    max_output: int,
    new_step_number: Callable[[], int],
) -> ChildResult:
    """Raises OSError if it cannot start. `new_step_number` is called on another thread.

    The child and its descendants are killed if the task is cancelled, or if it prints more than
    `max_output` bytes of captured output.
    """
    receiver = Receiver(recording, step, new_step_number)
    out, err = Printed(receiver), Printed(receiver)
    loop = asyncio.get_running_loop()
    captured = _Captured(max_output, lambda: loop.call_soon_threadsafe(kill))
    streams: list[Stream] = []
    watcher = Watcher(receiver)
    child = None

    def kill() -> None:
        if child and child.returncode is None:
            signal_family(child.pid, signal.SIGKILL)

    def close() -> None:
        watcher.close()
        for stream in streams:
            stream.close()
        out.close()
        err.close()

    try:
        with ExitStack() as childs_ends:
            ends = []
            for consume in (captured.feed if capture_stdout else out.feed, err.feed):
                reading, writing = os.pipe()
                childs_ends.callback(os.close, writing)
                streams.append(Stream(reading, consume))
                ends.append(writing)
            source = _supply(stdin or b"")
            childs_ends.callback(os.close, source)
            environment = watcher.environment(env, None if capture_stdout else ends[0])
            child = await asyncio.create_subprocess_exec(
                *argv, cwd=cwd, env=environment, stdin=source, stdout=ends[0], stderr=ends[1]
            )
        watcher.start(streams)
        returncode = await child.wait()
    except BaseException:
        kill()
        close()
        receiver.end_running_steps(Status.STOPPED, None)
        if child:
            await child.wait()
        raise
    await asyncio.to_thread(close)

    end = ending(receiver, returncode, [out, err], err)
    error = end.error if returncode else None
    if captured.overflowed:
        error = f"It printed more than the limit of {words.size(max_output)}"
    receiver.end_running_steps(Status.FAILED if error else Status.SUCCESS, error)
    exit_code = end.exit_code or int(captured.overflowed)
    return ChildResult(exit_code, bytes(captured.data), error, end.failed_call, end.category)


def _supply(data: bytes) -> int:
    """A descriptor from which `data` can be read. The reader is free to ignore it."""
    reading, writing = os.pipe()

    def write() -> None:
        with suppress(OSError), os.fdopen(writing, "wb") as pipe:
            pipe.write(data)

    if data:
        threading.Thread(target=write, name="runglass input", daemon=True).start()
    else:
        os.close(writing)
    return reading
