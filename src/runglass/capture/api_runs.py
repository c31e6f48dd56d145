"""A run that the Python API records by itself. Runs that overlap share one recorder."""

import asyncio
import itertools
import logging
import os
import threading
import time
import traceback
from concurrent.futures import Future

from runglass.capture import defaults, endings, losses
from runglass.capture.joining import scope
from runglass.capture.receiver import Receiver
from runglass.config.home import Home
from runglass.model import times
from runglass.model.events import RunFinished, RunQueued
from runglass.model.runs import RUN_LEVEL
from runglass.model.status import Kind, Level, Status, Trigger
from runglass.notify import wake
from runglass.record.home_secrets import declare_files
from runglass.record.masking import Masker
from runglass.record.recorder import Recorder

_lock = threading.Lock()
_open: dict[Receiver, "OwnRun"] = {}
_recorders: dict[Home, Recorder] = {}


class Stopped(BaseException):
    """Someone asked for the run to stop. Like an interrupt, `except Exception` lets it by."""


class OwnRun:
    def __init__(
        self,
        name: str,
        environment: str | None,
        group: str | None,
        kind: Kind,
        home: str | os.PathLike[str] | None,
    ) -> None:
        self.stop_requested = False
        self._home = Home.locate(home)
        environment = environment or defaults.environment(self._home)
        queued = RunQueued(name, Trigger.API, times.now(), kind, group, environment)
        masker = declare_files(Masker(), self._home)
        with _lock:
            if self._home not in _recorders:
                _recorders[self._home] = Recorder(self._home)
            self._recorder = _recorders[self._home]
            self.recording = self._recorder.begin(queued, masker)
            self.recording.on_stop = lambda: setattr(self, "stop_requested", True)
            self.receiver = Receiver(self.recording, RUN_LEVEL, itertools.count(1).__next__)
            # CPU time is the process's, so it is a run's own only while no other is open.
            self._cpu_began = None if _open else time.process_time()
            if len(_open) == 1:
                next(iter(_open.values()))._cpu_began = None
            _open[self.receiver] = self

    @staticmethod
    def behind(sink: object) -> "OwnRun | None":
        return _open.get(sink) if isinstance(sink, Receiver) else None

    def finish(self, error: BaseException | None) -> None:
        if self.receiver in _open:
            self._release(self._end(error).exception())

    async def finish_async(self, error: BaseException | None) -> None:
        stored = self._end(error)
        try:
            await asyncio.wait([waited := asyncio.wrap_future(stored)])
            waited.exception()
        finally:
            self._release(stored.exception())

    def _end(self, error: BaseException | None) -> Future[None]:
        self.receiver.close()
        status, reason = outcome(error)
        end = RunFinished(status, times.now(), reason)
        if status is Status.SUCCESS and self.stop_requested:
            end.status, end.error = outcome(Stopped())
        elif status is Status.SUCCESS:
            endings.success(self.receiver, end)
        elif status is Status.FAILED and error and reason:
            endings.explain(self.receiver, end, reason)
            trace = "".join(traceback.format_exception(error))
            self.recording.log(Level.ERROR, trace, end.failed_step or RUN_LEVEL)
        if self._cpu_began is not None:
            end.cpu_ms = round((time.process_time() - self._cpu_began) * 1000)
        self.receiver.end_running_steps(end.status, end.error)
        self.recording.finish(end)
        return self._recorder.flush(patience=losses.patience(self._home))

    def _release(self, problem: BaseException | None) -> None:
        losses.report(self.recording, problem, self.receiver.problems)
        wake.after_run(self._home)
        with _lock:
            del _open[self.receiver]
            last = not any(other._home == self._home for other in _open.values())
            if last:
                del _recorders[self._home]
        if last:
            self._recorder.close(patience=0)


def outcome(error: BaseException | None) -> tuple[Status, str | None]:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return Status.SUCCESS, None
    if isinstance(error, Stopped):
        return Status.STOPPED, "Stopped on request"
    if isinstance(error, (KeyboardInterrupt, asyncio.CancelledError, GeneratorExit)):
        return Status.STOPPED, f"Stopped by {type(error).__name__}"
    return Status.FAILED, scope.describe(error)


def _forget_all() -> None:
    """A forked child has none of the recorders' threads."""
    global _lock
    _lock = threading.Lock()
    _open.clear()
    _recorders.clear()


# A job that logs at debug level would otherwise print each of the recorder's queries.
if not (_driver := logging.getLogger("aiosqlite")).level:
    _driver.setLevel(logging.INFO)
os.register_at_fork(after_in_child=_forget_all)
