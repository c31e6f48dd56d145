"""Recording what code in this process logs and calls, into the run that it is part of."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any

from runglass.capture import logging_hook
from runglass.capture.receiver import Receiver

if TYPE_CHECKING:
    from runglass.capture import hook
    from runglass.record.recording import Recording
else:
    # Under `exec` a copy is loaded already, and a second would record each call twice.
    hook = sys.modules.get("_runglass_hook") or import_module("runglass.capture.hook")

scope = hook.scope
_installing = threading.Lock()


@contextmanager
def joined(
    recording: "Recording", step: int, new_step_number: Callable[[], int]
) -> Iterator[Receiver]:
    """Inside, `logging` and HTTP calls go to this step, and `runglass.run` becomes a step of it.

    That holds in the tasks and threads that are started inside, too.
    """
    install()
    receiver = Receiver(recording, step, new_step_number)
    token = scope.active.set(scope.Scope(receiver, logs=True))
    try:
        yield receiver
    finally:
        scope.active.reset(token)
        receiver.close()


def install() -> None:
    with _installing:
        _install()


@cache
def _install() -> None:
    hook.install()
    logging_hook.install(scope.active)
    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(start)
    def start_in_scope(self: threading.Thread) -> None:
        if scope.active.get() is not scope.inherited:
            self.run = _carrying_scope(self.run)  # type: ignore[method-assign]
        start(self)

    @wraps(submit)
    def submit_in_scope(self: ThreadPoolExecutor, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Even an empty scope is carried: the pool's thread may have been started in another.
        return submit(self, _carrying_scope(fn), *args, **kwargs)

    threading.Thread.start = start_in_scope  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit_in_scope  # type: ignore[method-assign,assignment]


def _carrying_scope(function: Callable[..., Any]) -> Callable[..., Any]:
    carried = scope.active.get()

    def in_scope(*args: Any, **kwargs: Any) -> Any:
        token = scope.active.set(carried)
        try:
            return function(*args, **kwargs)
        finally:
            scope.active.reset(token)

    return in_scope
