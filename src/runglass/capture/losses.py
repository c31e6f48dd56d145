"""Telling a job's user what could not be recorded. The job itself never fails for it."""

import os
from contextlib import suppress

from runglass.config.home import Home
from runglass.config.store_address import StoreAddress
from runglass.formats import words
from runglass.formats.display import plain
from runglass.model.errors import StoreError
from runglass.record.live_recording import LiveRecording

_PATIENCE_SECONDS = 5.0
# Longer than a database takes to restart, or to cut off a host that died in its turn to write.
_SHARED_PATIENCE_SECONDS = 15.0


def patience(home: Home) -> float:
    """How long the end of a job may wait for the store."""
    with suppress(StoreError):
        if StoreAddress.of(home).url:
            return _SHARED_PATIENCE_SECONDS
    return _PATIENCE_SECONDS


def report(recording: LiveRecording, problem: BaseException | None, others: list[str]) -> None:
    """`problem` is why the recording's last events were not stored."""
    for other in others:
        say(recording.masker.text(other))
    what = f"The end of run {recording.id}" if recording.id else "This run"
    if recording.kept_in:
        waits = f"{what} waits in {recording.kept_in}, until runglass next reaches the store"
        say(f"{waits}. {problem}" if problem else waits)
    elif problem:
        say(f"{what} was not recorded. {problem}")
    elif recording.taken_over:
        say(f"{what} was not recorded: another process had ended the run")
    elif not (address := StoreAddress.of(recording.home)).exists():
        say(f"This run was not recorded: {address} was removed")
    elif recording.dropped:
        missed = words.count(recording.dropped, "event")
        say(f"Run {recording.id} lacks {missed}: the store was out of reach")


def say(message: str) -> None:
    with suppress(OSError):
        os.write(2, f"runglass: {plain(message)}\n".encode(errors="replace"))
