"""How a step says that something went wrong."""

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

from runglass.model.errors import RunglassError, StoreError
from runglass.model.status import Category

NOT_SENT = "not sent in a dry run"
RETRIES = {Category.SETUP: 0, Category.EXTERNAL: 2, Category.AUTHENTICATION: 1, Category.RUNNER: 0}


@dataclass(eq=False)
class StepError(Exception):
    message: str
    type: str
    """One of the error types of `on_error`, or an HTTP status."""
    category: Category = Category.SETUP
    call: int | None = None
    not_applied: bool = False
    """The other system certainly did not act on it."""
    wait_ms: int | None = None
    """How long the other system asked to be left alone."""
    fatal: bool = False
    """It ends the run, whatever `on_error` says."""

    def __str__(self) -> str:
        return self.message

    @property
    def pauses_publishing(self) -> bool:
        """Resuming would only meet a mistake in the pipeline or its data again."""
        return self.type not in ("expression", "format")

    def reaction(self, on_error: Mapping[str, str]) -> str:
        """What the step's `on_error` says; the most particular entry wins."""
        family = f"{self.type[0]}xx" if self.type.isdigit() else ""
        keys = () if self.fatal else (self.type, family, self.category, "default")
        return next((on_error[key] for key in keys if key in on_error), "fail")


class Finding(StepError):
    """Something that needs a person's review. The step goes on, whatever `on_error` says."""


class Held(Finding):
    """A write of unknown outcome that a person must settle before it is sent or skipped."""

    def __init__(self, message: str, category: Category = Category.EXTERNAL) -> None:
        super().__init__(message, "unknown_write", category)


ITEM_ERRORS = (StepError, RunglassError, UnicodeError, RecursionError)
"""What one item can cause, as against a fault of runglass's own."""


def as_step_error(error: Exception) -> StepError:
    if isinstance(error, StepError):
        return error
    if isinstance(error, StoreError):
        return StepError(str(error), "store", Category.RUNNER, fatal=True)
    if isinstance(error, UnicodeError):
        return StepError(f"The text holds a broken character: {error}", "format")
    if isinstance(error, RecursionError):
        return StepError("The data is nested too deeply", "format")
    return StepError(str(error), "expression")


def network_error(error: BaseException) -> StepError:
    """A failure to reach another system, in the words of its root cause."""
    cause, seen = error, 0
    while (inner := _inner(cause)) is not None and seen < 20:
        if isinstance(cause, ssl.SSLError | TimeoutError):
            break
        cause, seen = inner, seen + 1
    if isinstance(cause, ssl.SSLCertVerificationError):
        return StepError(f"bad certificate: {cause.verify_message}", "certificate")
    if isinstance(cause, TimeoutError):
        return StepError("timed out", "timeout", Category.EXTERNAL)
    reason = str(error) or str(cause) or "the connection was closed"
    if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.errno:
        reason = (os.strerror(cause.errno) if cause.errno > 0 else str(cause.strerror)).lower()
    return StepError(reason, "connection", Category.EXTERNAL)


def _inner(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):
        return error.exceptions[0]
    return error.__cause__ or error.__context__
