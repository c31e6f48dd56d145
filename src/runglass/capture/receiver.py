"""Records the events of the hook and the Python API, from this process or from a child."""

import os
import threading
from collections.abc import Callable
from typing import Any

from runglass.capture.blame import FailedCalls
from runglass.formats.words import duration
from runglass.model.events import TokensUsed
from runglass.model.logs import LogLine
from runglass.model.operations import Operation, Outcome
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status
from runglass.record.recording import Recording

Event = dict[str, Any]


class Receiver:
    """Senders name their steps by keys of their own; here those get the run's numbers."""

    def __init__(self, recording: Recording, step: int, new_step_number: Callable[[], int]) -> None:
        self.recording = recording
        self.failed_calls = FailedCalls()
        self.failed_operations = 0
        self.problems: list[str] = []
        """What could not be recorded."""
        self._base = step
        self._new_step_number = new_step_number
        self._steps: dict[str, Step] = {}
        self._running: list[Step] = []
        self._failed: list[Step] = []
        self._calling: dict[str, Event] = {}
        self._lock = threading.RLock()
        self._owner: int | None = os.getpid()

    def __call__(self, event: Event, placed: bool = True) -> None:
        # A forked child has a copy of this, with no recorder behind it.
        if self._owner == os.getpid():
            with self._lock:
                if self._owner:
                    self._record(event)

    def close(self) -> None:
        """Record the calls that never ended. Later events are dropped."""
        with self._lock:
            self._owner = None
            for event in list(self._calling.values()):
                self._record(event | {"kind": "called"})

    def end_running_steps(self, status: Status, error: str | None) -> None:
        for step in reversed(self._running.copy()):
            self._end(step, status, error)

    @property
    def printing_step(self) -> int:
        """The step that printed lines belong to: the innermost, unless some run side by side."""
        number = self._base
        for step in self._running:
            if (step.parent or self._base) != number:
                return self._base
            number = step.number
        return number

    def step_that_raised(self, error: str) -> int | None:
        """The innermost step that the exception in `error` passed through."""
        raised = [step for step in self._failed if step.error and step.error in error]
        around = {step.parent for step in raised}
        return next((step.number for step in raised[::-1] if step.number not in around), None)

    def warn(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
            self.recording.log(Level.WARNING, problem, self._base)

    def _record(self, event: Event) -> None:
        """An event of kind K goes to the method `_on_K`."""
        try:
            step = self._steps.get(event["step"])
            getattr(self, f"_on_{event['kind']}")(event, step.number if step else self._base)
        except Exception as error:
            self.warn(f"An event was not recorded: {type(error).__name__}: {error}")

    def _on_warning(self, event: Event, step: int) -> None:
        self.warn(event["message"])

    def _on_calling(self, event: Event, step: int) -> None:
        self._calling[event["key"]] = event

    def _on_called(self, event: Event, step: int) -> None:
        from runglass.capture import wire

        self._calling.pop(event["key"], None)
        call = wire.transaction(event, step)
        self.failed_calls.note(call, self.recording.transaction(call))

    def _on_log(self, event: Event, step: int) -> None:
        line = LogLine(self.recording.clock(), Level(event["level"]), event["message"], step)
        self.recording.log_lines([line])

    def _on_payload(self, event: Event, step: int) -> None:
        self.recording.payload(Payload(event["data"], step, event["media_type"], event["label"]))
        if event["step"] in self._steps:
            self._steps[event["step"]].items_out += 1

    def _on_operation(self, event: Event, step: int) -> None:
        error, outcome = event["error"], Outcome(event["outcome"])
        blamed = self.failed_calls.blame(error) if error else None
        operation = Operation(self.recording.clock(), step, event["item"], outcome)
        operation.error_type, operation.detail = event["error_type"], error
        operation.call, operation.is_write = (blamed.n if blamed else None), event["write"]
        self.recording.operation(operation)
        if outcome in (Outcome.FAILED, Outcome.NEEDS_REVIEW):
            self.failed_operations += 1
            if event["step"] in self._steps:
                self._steps[event["step"]].items_failed += 1

    def _on_tokens(self, event: Event, step: int) -> None:
        self.recording.emit(TokensUsed(event["count"]))

    def _on_secret(self, event: Event, step: int) -> None:
        self.recording.masker.declare(event["name"], event["value"])

    def _on_step_began(self, event: Event, parent: int) -> None:
        step = Step(self._new_step_number(), event["name"], "python", parent=parent or None)
        step.started_at = self.recording.clock()
        self._steps[event["key"]] = step
        self._running.append(step)
        self.recording.emit(step)
        self.recording.log(Level.INFO, f"Step {step.name} started", step.number)

    def _on_step_ended(self, event: Event, _: int) -> None:
        self._end(self._steps[event["step"]], Status(event["status"]), event["error"])

    def _end(self, step: Step, status: Status, error: str | None) -> None:
        self._running.remove(step)
        if status is Status.SUCCESS and step.items_failed:
            status = Status.WARNINGS
        step.status, step.error, step.finished_at = status, error, self.recording.clock()
        self.recording.emit(step)
        took = duration(step.duration_ms)
        if status is Status.FAILED:
            self._failed = [*self._failed[-50:], step]
            level, message = Level.ERROR, f"failed after {took}: {error}"
        elif status is Status.STOPPED:
            level, message = Level.WARNING, f"was stopped after {took}"
        else:
            level, message = Level.INFO, f"finished in {took}"
        self.recording.log(level, f"Step {step.name} {message}", step.number)
