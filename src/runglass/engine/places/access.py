"""Using a place from a step. Every call is recorded as a transaction."""

import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

from runglass.config.expressions import Scope
from runglass.config.file_steps import S3, Files, Sftp
from runglass.engine import placement
from runglass.engine.failures import NOT_SENT, StepError
from runglass.engine.places import staging
from runglass.engine.places.base import Place, missing_extra
from runglass.engine.places.local import LocalPlace
from runglass.engine.places.patterns import Pattern
from runglass.engine.step_context import StepContext
from runglass.formats import calls, jsonvalues, words
from runglass.model.status import Category
from runglass.model.transactions import Body, BodyState, Request, Response, Transaction

RECORDED_FILE_BYTES = 8 * 1024 * 1024


class Access:
    def __init__(self, context: StepContext, config: Files) -> None:
        self._context = context
        self._place = place_for(config, context.run.scope, context.run.definition.folder)
        self.last_call: int | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._place.close()

    async def list(self, pattern: Pattern, attempt: int) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []

        async def act() -> Response:
            found.extend(
                pattern.describe(await self._place.list(pattern.folder, deep=pattern.deep))
            )
            return _done(words.count(len(found), "file"), Body(jsonvalues.dumps(found)))

        await self._call(Request("LIST", pattern.folder), attempt, act)
        return found

    async def download(self, path: str, target: IO[bytes], attempt: int) -> None:
        async def act() -> Response:
            target.seek(0)
            target.truncate()
            await self._place.download(path, target)
            return _done(words.size(target.tell()), _body(target))

        await self._call(Request("GET", path), attempt, act)

    async def upload(self, path: str, source: IO[bytes], attempt: int) -> None:
        async def act() -> Response:
            await self._place.upload(path, source)
            return _done("written")

        await self._call(Request("PUT", path, body=_body(source)), attempt, act)

    async def rename(self, path: str, new_path: str, attempt: int) -> None:
        async def act() -> Response:
            await self._place.rename(path, new_path)
            return _done(f"now {new_path}")

        await self._call(Request("RENAME", path, [("Destination", new_path)]), attempt, act)

    async def discard_staged(self, config: Files, attempt: int) -> None:
        run = self._context.run

        async def act() -> Response:
            removed = await staging.discard(self._place, run.run, config, run.scope)
            return _done(f"removed {words.count(removed, 'file')}")

        folder = placement.fixed_folder(config.path, run.scope)
        await self._call(
            Request("DELETE", staging.staged_name(run.run, folder + "*")), attempt, act
        )

    def record_unsent(self, path: str, source: IO[bytes]) -> None:
        call = Transaction(Request("PUT", path, body=_body(source)), self._context.run.pace.clock())
        call.error = NOT_SENT
        self._record(call)

    async def _call(
        self, request: Request, attempt: int, act: Callable[[], Awaitable[Response]]
    ) -> None:
        call = Transaction(request, self._context.run.pace.clock(), attempt=attempt)
        began, connected, failure = time.perf_counter(), False, None
        try:
            await self._place.connect()
            connected = True
            call.response = await act()
        except Exception as error:
            failure = error if isinstance(error, StepError) else self._place.explain(error)
            if failure is None:
                raise
            call.error, call.failed = str(failure), True
        call.duration_ms = round((time.perf_counter() - began) * 1000, 2)
        outcome = self._record(call)
        if failure:
            if failure.category is not Category.SETUP:
                await self._place.close()
            not_applied = failure.not_applied or not connected
            raise replace(failure, message=outcome, call=self.last_call, not_applied=not_applied)

    def _record(self, call: Transaction) -> str:
        """Paths become whole addresses only now: a server tells its login folder on connecting."""
        place, request = self._place, call.request
        call.protocol, request.url = place.protocol, place.url(request.url)
        request.headers = [(name, place.absolute(path)) for name, path in request.headers]
        request.headers += place.headers
        outcome = calls.outcome(call)
        self.last_call = self._context.record_call(call)
        return outcome


def place_for(config: Files, scope: Scope, folder: Path) -> Place:
    try:
        if isinstance(config, Sftp):
            from runglass.engine.places.sftp import SftpPlace

            return SftpPlace(config, scope, folder)
        if isinstance(config, S3):
            from runglass.engine.places.s3 import S3Place

            return S3Place(config, scope)
    except ModuleNotFoundError:
        raise missing_extra("sftp" if isinstance(config, Sftp) else "s3") from None
    return LocalPlace(folder)


def _done(reason: str, body: Body | None = None) -> Response:
    return Response(200, reason, body=body or Body())


def _body(file: IO[bytes]) -> Body:
    """The file's content for the record. It leaves the file at its start."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size > RECORDED_FILE_BYTES:
        return Body(state=BodyState.MISSING, original_size=size)
    data = file.read()
    file.seek(0)
    return Body(data)
