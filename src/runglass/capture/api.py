"""The Python API. `runglass` hands these out under its own name."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Token
from functools import wraps
from os import PathLike
from types import TracebackType
from typing import Any, Literal, Self, TypeVar, cast, overload

from runglass.capture import joining
from runglass.capture.api_runs import OwnRun, Stopped, outcome
from runglass.capture.joining import scope
from runglass.formats import jsonvalues
from runglass.model.operations import Outcome
from runglass.model.payloads import JSON_TYPE
from runglass.model.status import Kind
from runglass.model.transactions import from_wire

Function = TypeVar("Function", bound=Callable[..., Any])
OutcomeWord = Literal["processed", "failed", "needs_review", "waiting"]


class Step:
    """A part of a run. Use it in `with` or `async with`."""

    def __init__(self, name: str, around: "Step | None") -> None:
        self._name = scope.exact_text(name)
        self._around = around
        self._own: OwnRun | None = around._own if around else None
        self._scope: scope.Scope | None = None
        self._token: Token[scope.Scope | None] | None = None

    def step(self, name: str) -> "Step":
        """A step inside the innermost one that is open here."""
        return Step(name, self)

    def payload(self, data: object, *, label: str = "", media_type: str | None = None) -> None:
        """Keep an item: bytes and text as they are, anything else as JSON."""
        content, guess = _encoded(data)
        self._send(
            "payload",
            data=content,
            label=_optional_text(label) or "",
            media_type=scope.exact_text(media_type or guess),
        )

    @contextmanager
    def operation(self, item: object, *, write: bool = False) -> Iterator[None]:
        """The handling of one item. An exception marks it as failed, and is raised on."""
        try:
            yield
        except Exception as error:
            self.report(item, "failed", error, write=write)
            raise
        self.report(item, write=write)

    def report(
        self,
        item: object,
        outcome: OutcomeWord = "processed",
        reason: str | BaseException | None = None,
        *,
        write: bool = False,
    ) -> None:
        """Say what became of one item."""
        error_type = None
        if isinstance(reason, BaseException):
            error_type = type(reason).__name__
            reason = scope.describe(reason).partition(": ")[2] or None
        self._send(
            "operation",
            item=scope.exact_text(item),
            outcome=Outcome(outcome).value,
            error=_optional_text(reason),
            error_type=error_type,
            write=bool(write),
        )

    def tokens(self, count: int) -> None:
        """Add language-model tokens that no recorded response reports."""
        self._send("tokens", count=int(count))

    def secret(self, name: str, value: str | bytes | None) -> None:
        """Mask this value from now on."""
        text = _optional_text(from_wire(value) if isinstance(value, bytes) else value)
        self._send("secret", name=scope.exact_text(name), value=text or "")

    def __enter__(self) -> Self:
        if self._own and self._own.stop_requested:
            raise Stopped
        self._begin_inside(self._around._innermost() if self._around else scope.active.get())
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        status, reason = outcome(error)
        self._leave().send("step_ended", status=status.value, error=reason)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)

    def _begin_inside(self, outer: scope.Scope | None) -> None:
        assert outer
        key = scope.new_key()
        outer.send("step_began", key=key, name=self._name)
        self._enter(scope.Scope(outer.sink, key, logs=True, joinable=outer.joinable))

    def _enter(self, inner: scope.Scope) -> None:
        if self._token:
            raise RuntimeError(f"{self._name} is open already")
        self._scope, self._token = inner, scope.active.set(inner)

    def _leave(self) -> scope.Scope:
        token, self._token = self._token, None
        assert token
        assert self._scope
        # It may have been entered in another task, as by a fixture or a generator.
        with suppress(ValueError):
            scope.active.reset(token)
        return self._scope

    def _innermost(self) -> scope.Scope:
        if self._scope is None:
            raise RuntimeError(f"{self._name} has not begun: use it in a with statement")
        active = scope.active.get()
        return active if active and active.sink is self._scope.sink else self._scope

    def _send(self, kind: str, **fields: Any) -> None:
        self._innermost().send(kind, False, **fields)


class Run(Step):
    """A run of its own, or under `exec` or a pipeline a step of the surrounding run."""

    def __init__(self, name: str, open_run: Callable[[], OwnRun]) -> None:
        super().__init__(name, None)
        self._open_run = open_run

    @property
    def id(self) -> int | None:
        """Its number once it is stored. None when it has joined another."""
        return self._own.recording.id if self._own else None

    @property
    def stop_requested(self) -> bool:
        """Someone asked for it to stop. The next step to begin raises `Stopped`."""
        return bool(self._own and self._own.stop_requested)

    def __enter__(self) -> Self:
        joining.install()
        surrounding = scope.active.get()
        if surrounding and surrounding.joinable:
            self._begin_inside(surrounding)
        else:
            self._own = self._open_run()
            self._enter(scope.Scope(self._own.receiver, logs=True, joinable=False))
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._own:
            return super().__exit__(kind, error, trace)
        self._leave()
        return self._own.finish(error)

    async def __aexit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._own:
            return await super().__aexit__(kind, error, trace)
        self._leave()
        return await self._own.finish_async(error)


def run(
    name: str,
    *,
    environment: str | None = None,
    group: str | None = None,
    kind: str = "app",
    home: str | PathLike[str] | None = None,
) -> Run:
    """Record the code in a `with` or `async with`: its logging, HTTP calls and outcome."""
    chosen = Kind(kind)
    name = scope.exact_text(name)
    environment, group = _optional_text(environment), _optional_text(group)
    return Run(name, lambda: OwnRun(name, environment, group, chosen, home))


def current_run() -> Step | None:
    """For code that is not handed the run, such as a job's: None if nothing is recording."""
    active = scope.active.get()
    if active is None:
        return None
    current = Step("The current run", None)
    current._scope, current._own = active, OwnRun.behind(active.sink)
    return current


@overload
def job(function: Function, /) -> Function: ...
@overload
def job(
    name: str | None = None,
    *,
    environment: str | None = None,
    group: str | None = None,
    kind: str = "app",
    home: str | PathLike[str] | None = None,
) -> Callable[[Function], Function]: ...
def job(name: Any = None, **options: Any) -> Any:
    """Record each call of a function, sync or async, as a run that is named after it."""
    if callable(name):
        return job()(name)

    def decorate(function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A generator cannot be a job: use runglass.run around its consumer")
        title = name or function.__name__

        @wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            with run(title, **options):
                return function(*args, **kwargs)

        @wraps(function)
        async def recorded_async(*args: Any, **kwargs: Any) -> Any:
            async with run(title, **options):
                return await function(*args, **kwargs)

        return cast(Function, recorded_async if inspect.iscoroutinefunction(function) else recorded)

    return decorate


def _optional_text(value: object) -> str | None:
    """A number or an enum given in place of text must not cost the job its record."""
    return None if value is None else scope.exact_text(value)


def _encoded(data: object) -> tuple[bytes, str]:
    if isinstance(data, (bytes, bytearray, memoryview)):
        return bytes(data), "application/octet-stream"
    if isinstance(data, str):
        return data.encode(errors="backslashreplace"), "text/plain; charset=utf-8"
    if isinstance(data, Iterator):
        return _encoded(repr(data))  # Reading it would take its items from the job.
    try:
        dump = getattr(data, "model_dump", None)
        return jsonvalues.dumps(dump(mode="json") if dump else data), JSON_TYPE
    except Exception:
        # Keeping a record must not be what fails the job.
        return _encoded(repr(data))
