"""What changed between two runs, with the likeliest reason for a failure first."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from runglass.formats import words
from runglass.formats.display import strip_colour
from runglass.formats.patterns import generalise
from runglass.formats.shapes import Difference, Shape, differences
from runglass.insight.definition_changes import add_definition_changes
from runglass.insight.sampling import Endpoint, Sample, result_of
from runglass.model.comparison import Area, Change, Comparison
from runglass.model.filters import Filter, Term
from runglass.model.runs import RUN_LEVEL, Run, Step
from runglass.model.status import Kind, Level, Status
from runglass.store import history, runs
from runglass.store.sql import Sql

FULL_DEPTH = 8

_MAX_STEPS = 200
_MAX_PER_AREA = 25
_SHAPES_PER_DEPTH = 8
_CANDIDATES = 50
_NOTICEABLE_MS = 500
_ECHO = 15
"""The weight of a change that only follows from another."""
_FIELD_WEIGHTS = {
    Difference.RENAMED: 66,
    Difference.VANISHED: 64,
    Difference.RETYPED: 62,
    Difference.THINNED: 28,
    Difference.APPEARED: 22,
}


def same_job(run: Run, *more: Term) -> Filter:
    return Filter(terms=(Term("pipeline", (run.name,)), Term("env", (run.environment,)), *more))


def last_good_run(sql: Sql, run: Run) -> Run | None:
    """The latest success before it, of the same pipeline and environment, that did all its work."""
    wanted = same_job(run, Term("status", (Status.SUCCESS,)))
    earlier = history.page(sql, wanted, _CANDIDATES, older_than=run.position)
    return next((good for good in earlier if not good.is_trial), None)


def compare(
    sql: Sql, run: Run, other: Run | None = None, *, depth: int = FULL_DEPTH, error: str = ""
) -> Comparison:
    """With `other`, or else the last good run. Its work grows with `depth`, not with the runs.

    A field that the run's error names, or that `error` does, is the likeliest reason of all.
    """
    other = other or last_good_run(sql, run)
    found = Comparison(run, other)
    if other:
        _Comparing(sql, found, other, depth, f"{run.error or ''} {error}").fill_in()
    return found


def not_compared(run: Run) -> str | None:
    if run.details.get("record_expired"):
        return f"The log, calls and payloads of run {run.id} have expired, and were not compared."
    if run.details.get("contents_expired"):
        return f"The bodies and payloads of run {run.id} have expired, and were not compared."
    return None


class _Comparing:
    def __init__(self, sql: Sql, found: Comparison, other: Run, depth: int, error: str) -> None:
        self._sql, self._found, self._error = sql, found, error
        self._run, self._other = found.run, other
        self._before, self._after = Sample(sql, other, depth), Sample(sql, found.run, depth)
        self._most_shapes = _SHAPES_PER_DEPTH * depth
        self._told_fields: set[tuple[str, Difference]] = set()

    def fill_in(self) -> None:
        found, run = self._found, self._run
        pairs = _paired(runs.steps(self._sql, self._other), runs.steps(self._sql, run))
        failed = next((s for _, s in pairs if s and s.number == run.failed_step), None)
        found.steps = pairs[:_MAX_STEPS]
        add_definition_changes(self._sql, found, self._other, failed.name if failed else None)
        both = (self._other, run)
        # Against a run that has lost its calls and its log, all of the other's would look new.
        if any(side.details.get("record_expired") for side in both):
            changes = [*self._setting(), *self._steps()]
        else:
            changes = [*self._setting(), *self._calls(), *self._steps(), *self._log()]
        found.notes += filter(None, map(not_compared, both))
        counts: Counter[Area] = Counter()
        for change in sorted(changes, key=lambda change: -change.weight):
            counts[change.area] += 1
            if counts[change.area] <= _MAX_PER_AREA:
                found.changes.append(change)
        found.changes.sort(key=lambda change: -change.weight)
        if left_out := sum(max(0, count - _MAX_PER_AREA) for count in counts.values()):
            found.notes.append(f"{words.count(left_out, 'lesser change')} left out.")
        sampled = self._before.partial | self._after.partial
        if sampled := sampled | ({"steps"} if len(pairs) > _MAX_STEPS else set()):
            found.notes.append(f"Only a sample was compared of the {', '.join(sorted(sampled))}.")

    def _setting(self) -> Iterator[Change]:
        run, other = self._run, self._other
        for name, then, now, weight in (
            ("pipeline", other.name, run.name, 40),
            ("environment", other.environment, run.environment, 60),
            ("machine", other.host, run.host, 32),
        ):
            if then and now and then != now:
                yield Change(Area.SETTING, f"The {name} was {then} and is now {now}", weight)

    def _steps(self) -> Iterator[Change]:
        shapes_left = self._most_shapes
        if self._run.has_input and self._other.has_input:
            yield from self._output("the input", RUN_LEVEL, RUN_LEVEL)
        for then, now in self._found.steps:
            if then and now:
                yield from _step_changes(then, now)
                # A command's own payload is its command line.
                is_own = not now.number and self._run.kind is Kind.COMMAND
                if then.items_out and now.items_out and not is_own:
                    if (shapes_left := shapes_left - 1) < 0:
                        self._after.partial.add("items")
                    else:
                        yield from self._output(f"the items of {now.name}", then.number, now.number)
            elif now and now.number and self._other.status is Status.SUCCESS:
                yield Change(Area.STEPS, f"Step {now.name} is new", 40, now.number)
            elif now and now.number:
                yield Change(Area.STEPS, f"Step {now.name} ran only this time", _ECHO, now.number)
            elif then and then.number:
                weight = 40 if self._run.status is Status.SUCCESS else _ECHO
                yield Change(Area.STEPS, f"Step {then.name} did not run", weight)

    def _output(self, what: str, then: int, now: int) -> Iterator[Change]:
        before, after = self._before.output(then), self._after.output(now)
        return self._fields(what, before, after, step=now)

    def _calls(self) -> Iterator[Change]:
        before, after = self._before.endpoints(), self._after.endpoints()
        # A retry takes some steps' output over without their calls.
        whole = not (self._run.is_retry or self._other.is_retry or self._before.partial)
        shapes_left = self._most_shapes
        for name, now in after.items():
            first = now.calls[0]
            if (then := before.get(name)) is None:
                if whole:
                    text = f"{name} is a new call, and got {_results(now)}"
                    weight = 48 if any(call.failed for call in now.calls) else 24
                    yield Change(Area.CALLS, text, weight, call=first.n)
                continue
            yield from _endpoint_changes(name, then, now)
            if (shapes_left := shapes_left - 1) < 0:
                self._after.partial.add("bodies")
                continue
            sides = (f"what is sent to {name}", f"the response to {name}")
            shapes = zip(sides, self._before.bodies(then), self._after.bodies(now), strict=True)
            blamed = next((c for c in now.calls if c.n == self._run.failed_call), first)
            for what, old, new in shapes:
                yield from self._fields(what, old, new, call=blamed.n)
        if whole and "calls" not in self._after.partial:
            for name in sorted(before.keys() - after.keys()):
                weight = 34 if self._run.status is Status.SUCCESS else _ECHO - 1
                yield Change(Area.CALLS, f"{name} was not called", weight)

    def _fields(
        self,
        what: str,
        before: Shape,
        after: Shape,
        step: int | None = None,
        call: int | None = None,
    ) -> Iterator[Change]:
        for field in islice(differences(before, after), 4 * _MAX_PER_AREA):
            weight, key = _FIELD_WEIGHTS[field.kind], (field.name, field.kind)
            if key in self._told_fields:
                weight = _ECHO
            elif field.name and re.search(rf"(?<![\w/]){re.escape(field.name)}\b", self._error):
                weight = 95
            self._told_fields.add(key)
            yield Change(Area.SHAPE, f"In {what}, {field.text}", weight, step, call)

    def _log(self) -> Iterator[Change]:
        known = self._before.messages()
        error = generalise(self._run.error or "")
        for pattern, (index, line) in self._after.messages().items():
            if pattern and pattern not in known:
                # Errors are told elsewhere. A new warning may be what led to them.
                is_sign = line.level is Level.WARNING and not (error and error[:60] in pattern)
                weight = 31 if is_sign else 12 if line.level >= Level.WARNING else 8
                message = words.shorten(strip_colour(line.message).strip(), 200)
                yield Change(Area.LOG, f"New in the log: {message}", weight, line=index)


def _paired(before: list[Step], after: list[Step]) -> list[tuple[Step | None, Step | None]]:
    """By name. Of the steps of one name, such as those of a restarted run, the last counts."""
    old, new = ({step.name if step.number else "": step for step in s} for s in (before, after))
    return [(old.get(name), new.get(name)) for name in new | old]


def _step_changes(then: Step, now: Step) -> Iterator[Change]:
    name = f"Step {now.name}" if now.number else "The run"
    if now.status is not then.status:
        text = f"{name} went from {then.status} to {now.status}"
        yield Change(Area.STEPS, text, _ECHO + 1, now.number)
    if now.number and now.items_out != then.items_out and now.status is not Status.FAILED:
        low, high = sorted((then.items_out, now.items_out))
        is_striking = not low or (high >= 3 * low and high - low >= 10)
        is_own = now.items_in == then.items_in and not now.items_failed
        text = f"{name} put out {words.count(now.items_out, 'item')}, against {then.items_out:,}"
        yield Change(Area.ITEMS, text, 45 if is_striking and is_own else 13, now.number)
    if then.duration_ms is not None and now.duration_ms is not None:
        yield from _slower(name, then.duration_ms, now.duration_ms, step=now.number)


def _endpoint_changes(name: str, then: Endpoint, now: Endpoint) -> Iterator[Change]:
    if then.hosts.isdisjoint(now.hosts):
        text = f"{name} went to {min(then.hosts)} and now goes to {min(now.hosts)}"
        yield Change(Area.CALLS, text, 67, call=now.calls[0].n)
    known = then.results
    if known.keys() != now.results.keys():
        odd = next((call for call in now.calls if result_of(call) not in known), now.calls[0])
        text = f"{name} got {_results(then)} and now gets {_results(now)}"
        yield Change(Area.CALLS, text, 50 if odd.failed else 33, call=odd.n)
    old, new = (sorted(call.duration_ms or 0 for call in side.calls) for side in (then, now))
    yield from _slower(name, old[len(old) // 2], new[len(new) // 2], call=now.calls[0].n)


def _slower(
    name: str, then: float, now: float, step: int | None = None, call: int | None = None
) -> Iterator[Change]:
    low, high = sorted((then, now))
    if high >= 2 * low and high - low >= _NOTICEABLE_MS:
        text = f"{name} took {words.duration(now)}, against {words.duration(then)}"
        yield Change(Area.TIME, text, 36 if now > then and call else 20, step, call)


def _results(target: Endpoint) -> str:
    counted = target.results.most_common(4)
    return ", ".join(result if count == 1 else f"{result} ×{count:,}" for result, count in counted)
