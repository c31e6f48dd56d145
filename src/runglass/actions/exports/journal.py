"""A run's journal: one event a line, in the order that things happened."""

import heapq
import sys
from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from runglass.actions.exports.lines import json_line
from runglass.capture.importers import journal_format as lines
from runglass.model import times
from runglass.model.problems import Resolution
from runglass.model.runs import Run
from runglass.model.status import ACTIVE, Level
from runglass.model.transactions import Body, Response, Transaction
from runglass.store import (
    definitions,
    failures,
    imports,
    logs,
    operations,
    payloads,
    runs,
    transactions,
)
from runglass.store.sql import Sql

_PAGE = 1024
_LEVEL_WORDS: list[Any] = [level.word for level in Level]
# Within one millisecond, events follow the steps, and within a step they come in this order.
_STEP_START, _CALL, _WRITE, _ITEM, _LOG, _PAYLOAD, _STEP_END = range(7)

_Stream = Iterator[tuple[tuple[int, int, int], msgspec.Struct]]
_iso = lru_cache(maxsize=16)(times.iso)


def pieces(sql: Sql, run: Run) -> Iterator[bytes]:
    events = _Events(sql, run)
    yield json_line(_header(run))
    if revision := definitions.shown_for(sql, run):
        yield json_line(lines.Defined(_iso(revision.created_at), revision.number, revision.source))
    latest = run.queued_at
    # Each kind keeps its own order, even where a clock stepped back.
    for (time, _, _), event in heapq.merge(*events.streams(), key=itemgetter(0)):
        latest = max(latest, time)
        yield json_line(event)
    yield from map(json_line, events.unfinished_steps(latest))
    yield json_line(_ending(run, latest, failures.resolution(sql, run.id)))


def _header(run: Run) -> lines.Header:
    origin = run.details.get("origin") if run.is_imported else None
    trace = run.uuid if run.details.get("format") == "otlp" else run.details.get("trace")
    return lines.Header(
        _iso(run.queued_at),
        version=lines.VERSION,
        name=run.name,
        group=run.group,
        kind=run.kind,
        environment=run.environment,
        trigger=run.trigger,
        priority=run.priority,
        from_step=run.from_step,
        uuid=trace or run.uuid,
        # A trace can always be sent more spans.
        finished=run.finished_at is not None and not trace,
        origin=msgspec.convert(origin or run, lines.Origin, from_attributes=True),
        flags=[flag for flag in lines.FLAGS if run.details.get(flag)],
    )


def _ending(run: Run, latest: int, word: Resolution | None) -> lines.Finished:
    fields = {name: getattr(run, name, None) for name in lines.Finished.__struct_fields__}
    fields["time"] = _iso(latest if run.finished_at is None else run.finished_at)
    fields["resolved_at"] = _optional_iso(run.resolved_at)
    if word:
        fields |= {"resolved_by": word.author, "resolution": word.note}
    shape: Any = lines.Unfinished if run.finished_at is None else lines.Finished
    ending: lines.Finished = shape(**fields)
    return ending


def _optional_iso(time: int | None) -> str | None:
    return None if time is None else _iso(time)


class _Events:
    """What the run held when the export began: later events of a live run are left out."""

    def __init__(self, sql: Sql, run: Run) -> None:
        self._sql = sql
        self._run = run
        self._steps = {step.number: step for step in runs.steps(sql, run) if step.number}
        self._names = {number: step.name for number, step in self._steps.items()}
        self._writes = imports.writes_behind(sql, run) if run.ledger else []
        self._start = run.started_at or run.queued_at

    def streams(self) -> list[_Stream]:
        kinds = (self._changes, self._calls, self._ledger, self._items, self._payloads)
        return [kind() for kind in (*kinds, self._log)]

    def unfinished_steps(self, time: int) -> list[lines.StepFinished]:
        going = [number for number, step in self._steps.items() if step.status in ACTIVE]
        return [self._step_end(lines.StepUnfinished, number, time) for number in going]

    def _at(self, time: int, step: int) -> tuple[str, str | None, int]:
        return _iso(time), self._names.get(step), step

    def _changes(self) -> _Stream:
        changes: list[tuple[tuple[int, int, int], msgspec.Struct]] = []
        if (began := self._run.started_at) is not None:
            changes.append(((began, 0, _STEP_START), lines.Started(_iso(began), self._run.host)))
        for number, step in self._steps.items():
            if step.started_at is not None:
                started = lines.StepStarted(*self._at(step.started_at, number), type=step.type)
                changes.append(((step.started_at, number, _STEP_START), started))
            if step.status not in ACTIVE:
                time = self._end_of(number)
                ended = self._step_end(lines.StepFinished, number, time)
                changes.append(((time, number, _STEP_END), ended))
        return iter(sorted(changes, key=itemgetter(0)))

    def _end_of(self, number: int) -> int:
        if not (step := self._steps.get(number)):
            return self._start if self._steps else self._run.finished_at or self._start
        return step.finished_at or step.started_at or self._run.finished_at or self._start

    def _step_end(
        self, shape: type[lines.StepFinished], number: int, time: int
    ) -> lines.StepFinished:
        step = self._steps[number]
        return shape(
            *self._at(time, number),
            status=step.status,
            error=step.error,
            items_in=step.items_in,
            items_out=step.items_out,
            items_failed=step.items_failed,
            type=step.type,
            source=step.source,
            parent=step.parent,
            started_at=_optional_iso(step.started_at),
            finished_at=_optional_iso(step.finished_at),
        )

    def _log(self) -> _Stream:
        total, names, outside_steps = self._run.log_lines, self._names, 0
        for start in range(0, total, _PAGE):
            for line in logs.read(self._sql, self._run.id, start, min(_PAGE, total - start)):
                logged = lines.Logged(
                    _iso(line.time),
                    names.get(line.step),
                    line.step,
                    level=_LEVEL_WORDS[line.level],
                    message=line.message,
                    call=line.call,
                    continued=line.continued,
                )
                if line.step:
                    # From here on, what the run itself says comes after what its steps did.
                    outside_steps = sys.maxsize
                yield (line.time, line.step or outside_steps, _LOG), logged

    def _payloads(self) -> _Stream:
        """A payload has no time of its own, so it stands at the end of its step."""
        total, time = self._run.payloads, 0
        for start in range(0, total, _PAGE):
            for listed in payloads.page(self._sql, self._run.id, start, min(_PAGE, total - start)):
                item = payloads.with_data(self._sql, self._run.id, listed)
                time = max(time, self._end_of(item.step))
                produced = lines.Produced(
                    *self._at(time, item.step),
                    n=item.n,
                    label=item.label,
                    media_type=item.media_type,
                    body=lines.Content.of(Body(item.data, item.state)),
                    masks=item.masks,
                )
                yield (time, item.step, _PAYLOAD), produced

    def _items(self) -> _Stream:
        total = self._run.operations
        for start in range(0, total, _PAGE):
            for item in operations.page(self._sql, self._run.id, start, min(_PAGE, total - start)):
                handled = lines.Handled(
                    *self._at(item.time, item.step),
                    n=item.n,
                    item=item.item,
                    outcome=item.outcome,
                    error_type=item.error_type,
                    detail=item.detail,
                    call=item.call,
                    is_write=item.is_write,
                )
                yield (item.time, item.step, _ITEM), handled

    def _ledger(self) -> _Stream:
        numbers = {name: number for number, name in self._names.items()}
        for write in self._writes:
            written = lines.Written(
                _iso(write.time),
                step=write.step,
                item=write.item,
                state=write.state,
                idempotent=write.idempotent,
                call=write.call if write.run == self._run.id else None,
                note=write.note,
            )
            yield (write.time, numbers.get(write.step, 0), _WRITE), written

    def _calls(self) -> _Stream:
        for n in range(1, self._run.transactions + 1):
            call = transactions.get(self._sql, self._run.id, n)
            yield (call.started_at, call.step, _CALL), self._called(call)

    def _called(self, call: Transaction) -> lines.Called:
        return lines.Called(
            *self._at(call.started_at, call.step),
            n=call.n,
            method=call.request.method,
            url=call.request.url,
            failed=call.failed,
            error=call.error,
            headers=call.request.headers,
            body=_content(call.request.body),
            response=_reply(call.response) if call.response else None,
            duration_ms=call.duration_ms,
            timings=call.timings,
            protocol=call.protocol,
            attempt=call.attempt,
            notes=call.notes,
            masks=call.masks,
        )


def _reply(response: Response) -> lines.Reply:
    return lines.Reply(
        status=response.status,
        reason=response.reason,
        http_version=response.http_version,
        headers=response.headers,
        body=_content(response.body),
    )


def _content(body: Body) -> lines.Content | None:
    return None if body == Body() else lines.Content.of(body)
