"""`runglass exec`: runs a command as it would have run, and records it on the side."""

import gc
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from runglass.capture import argument_secrets, command_line, endings, losses
from runglass.capture.child import Child
from runglass.capture.receiver import Receiver
from runglass.capture.relay import Relay, hold_closed_descriptors, relays_for
from runglass.capture.watcher import Watcher
from runglass.config.home import Home
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import RunglassError
from runglass.model.events import RunFinished, RunQueued
from runglass.model.runs import RUN_LEVEL
from runglass.model.status import Category, Kind, Level, Status, Trigger
from runglass.notify import wake
from runglass.record.home_secrets import declare_files
from runglass.record.live_recording import LiveRecording
from runglass.record.masking import Masker
from runglass.record.recorder import Recorder

# The job waits for us after each call, so the recorder's thread must not keep the interpreter.
_SWITCH_SECONDS = 0.0005


@dataclass(slots=True)
class Command:
    argv: Sequence[str]
    name: str
    environment: str
    group: str | None = None
    proxy: bool = False
    retry_of: int | None = None


def execute(
    home: Home,
    command: Command,
    given: dict[str, str],
    before_start: Callable[[Recorder, LiveRecording], None] | None = None,
) -> int:
    """Returns the exit code, or minus the signal that ended it. It takes over this process."""
    outputs = hold_closed_descriptors()
    child = Child()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Lines are made by the million and hold no cycles.
    gc.set_threshold(200_000)
    masker = declare_files(Masker(), home)
    secrets = argument_secrets.mask(command.argv, masker)
    recorder = Recorder(home, indexes=True)
    recording = recorder.begin(_queued(command), masker)
    if before_start:
        before_start(recorder, recording)
    receiver = Receiver(recording, RUN_LEVEL, itertools.count(1).__next__)
    relays = relays_for(outputs, receiver)
    with ExitStack() as running:
        watcher = Watcher(receiver)
        running.callback(watcher.close)
        stdout = next((relay.childs_end for relay in relays if 1 in relay.targets), None)
        environment = watcher.environment(given, stdout)
        if command.proxy:
            from runglass.capture.proxy import through_proxy

            environment = running.enter_context(through_proxy(watcher, environment, receiver.warn))
        problem = _start(child, command.argv, environment, relays)
        with suppress(RunglassError):
            home.create()
        if not home.public_key.exists():
            # A new home gets its key from a shared store, as the recorder opens that.
            recorder.flush(patience=0).exception()
        recording.payload(
            command_line.as_payload(
                home,
                recording.uuid,
                command.environment,
                command.argv,
                secrets,
                _cwd(),
                given,
                command.proxy,
            )
        )
        watcher.start([relay.stream for relay in relays])
        if problem:
            end, returncode = problem, problem.exit_code or 1
            recording.log(Level.ERROR, end.error or "")
            losses.say(end.error or "")
        else:
            recording.on_stop = child.stop
            returncode = child.wait(lambda: _resize(relays))
        ended_at = times.now()
        child.release_signals()
    for relay in relays:
        relay.printed.close()
        relay.finish()
    if not problem:
        end, returncode = _ending(child, returncode, receiver, relays)
    end.time, end.cpu_ms = ended_at, child.cpu_ms
    receiver.end_running_steps(end.status, end.error)
    recording.finish(end)
    recorder.close(losses.patience(home))
    losses.report(recording, recorder.problem, receiver.problems)
    wake.after_run(home)
    return returncode


def _queued(command: Command) -> RunQueued:
    return RunQueued(
        command.name,
        Trigger.RETRY if command.retry_of else Trigger.EXEC,
        times.now(),
        Kind.COMMAND,
        command.group,
        command.environment,
        retry_of=command.retry_of,
    )


def _start(
    child: Child, argv: Sequence[str], environment: dict[str, str], relays: list[Relay]
) -> RunFinished | None:
    """Returns the run's end if the command cannot be started."""
    try:
        outputs = {target: relay.childs_end for relay in relays for target in relay.targets}
        child.start(argv, environment, outputs)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        reason = "command not found" if missing and "/" not in argv[0] else error.strerror
        end = RunFinished(Status.FAILED, times.now(), f"{argv[0]}: {reason}", Category.SETUP)
        end.exit_code = endings.NOT_FOUND if missing else endings.CANNOT_EXECUTE
        return end
    finally:
        for relay in relays:
            relay.start()
    return None


def _ending(
    child: Child, returncode: int, receiver: Receiver, relays: list[Relay]
) -> tuple[RunFinished, int]:
    stderr = next((relay.printed for relay in relays if relay.targets == [2]), None)
    end = endings.ending(receiver, returncode, [relay.printed for relay in relays], stderr)
    if child.stop_requested or (child.interruption and returncode):
        cause = f"by {words.signal_name(child.interruption or 0)}"
        error = f"Stopped {'on request' if child.stop_requested else cause}"
        return RunFinished(Status.STOPPED, end.time, error, exit_code=end.exit_code), returncode
    if lost := next((relay.failure for relay in relays if relay.failure), None):
        receiver.warn(problem := f"The command's output could not be written: {lost.strerror}")
        if not returncode:
            # It would have met this error itself, and a cut file must not pass for a whole one.
            return RunFinished(Status.FAILED, end.time, problem, Category.SETUP, exit_code=1), 1
    return end, returncode


def _resize(relays: list[Relay]) -> None:
    for relay in relays:
        relay.resize()


def _cwd() -> str:
    try:
        return os.getcwd()  # noqa: PTH109
    except OSError:
        return ""
