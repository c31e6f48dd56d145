"""Telling a job's user what could not be recorded. The job itself never fails for it."""

import os
from contextlib import suppress

from runglass.config.store_address import StoreAddress
from runglass.formats import words
from runglass.formats.display import plain
from runglass.record.recorder import LiveRecording

STORE_PATIENCE_SECONDS = 5.0
"""How long the end of a job may wait for a locked store."""


def report(recording: LiveRecording, problem: BaseException | None, others: list[str]) -> None:
    """`problem` is why the recording's last events were not stored."""
    for other in others:
        say(recording.masker.text(other))
    if problem:
        what = f"The end of run {recording.id}" if recording.id else "This run"
        say(f"{what} was not recorded. {problem}")
    elif recording.taken_over:
        say(f"The end of run {recording.id} was not recorded: another process had ended the run")
    elif not (address := StoreAddress.of(recording.home)).exists():
        say(f"This run was not recorded: {address} was removed")
    elif recording.dropped:
        missed = words.count(recording.dropped, "event")
        say(f"Run {recording.id} lacks {missed}: the store was out of reach")


def say(message: str) -> None:
    with suppress(OSError):
        os.write(2, f"runglass: {plain(message)}\n".encode(errors="replace"))
