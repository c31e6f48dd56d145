"""Why a child failed, from how it ended, what it printed and the calls that it made."""

from collections.abc import Sequence

from runglass.capture.blame import category_of
from runglass.capture.printed import Printed
from runglass.capture.receiver import Receiver
from runglass.formats import words
from runglass.formats.display import strip_colour
from runglass.model.events import RunFinished
from runglass.model.status import Category, Status

CANNOT_EXECUTE, NOT_FOUND = 126, 127
_CURL_HTTP_ERROR = 22


def ending(
    receiver: Receiver, returncode: int, printed: Sequence[Printed], stderr: Printed | None
) -> RunFinished:
    """`returncode` is negative for a signal. `stderr` is the stream that held nothing else."""
    exit_code = returncode if returncode >= 0 else 128 - returncode
    end = RunFinished(Status.FAILED, receiver.recording.clock(), exit_code=exit_code)
    if returncode == 0:
        return success(receiver, end)
    if returncode < 0:
        end.error = f"Killed by {words.signal_name(-returncode)}"
        return end
    said = next((stream.error for stream in reversed(printed) if stream.error), None)
    last_words = strip_colour(stderr.last_line).strip() if stderr else ""
    end.error = strip_colour(said) if said else f"Exited with code {exit_code}"
    if last_words and not said:
        end.error += f": {last_words}"
    evidence = said or "\n".join(stream.last_line for stream in printed)
    if exit_code == _CURL_HTTP_ERROR and not said:
        evidence += f" {receiver.failed_calls.last_status}"
    explain(receiver, end, evidence)
    if exit_code in (CANNOT_EXECUTE, NOT_FOUND):
        end.category = Category.SETUP
    return end


def success(receiver: Receiver, end: RunFinished) -> RunFinished:
    end.status = Status.SUCCESS
    if receiver.failed_operations:
        end.status = Status.WARNINGS
        end.error = f"{words.count(receiver.failed_operations, 'operation')} did not succeed"
    return end


def explain(receiver: Receiver, end: RunFinished, evidence: str) -> None:
    """Add the call, step and category that an error's text points to."""
    call = receiver.failed_calls.blame(evidence)
    end.failed_call = call.n if call else None
    end.failed_step = receiver.step_that_raised(evidence) or (call.step if call else None) or None
    end.category = category_of(evidence, call)
