"""A bounded look at a run: the start and end of its calls, items and log."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from runglass.formats import jsonvalues, media, words
from runglass.formats.patterns import endpoint, generalise
from runglass.formats.shapes import Shape
from runglass.model.errors import InputError
from runglass.model.logs import LogLine
from runglass.model.runs import Run
from runglass.model.transactions import Body, BodyState, TransactionRow, header
from runglass.store import logs, payloads, transactions
from runglass.store.sql import Sql

T = TypeVar("T")

# At a depth of 1, from each end.
_CALLS = 150
_PAYLOADS = 40
_LINES = 150
_BODIES = 2
# At a depth of 1, in all.
_BYTES = 1024 * 1024
_VALUES = 2500
_KINDS = {media.Shape.XML: "XML", media.Shape.BINARY: "binary data"}


@dataclass(slots=True)
class Endpoint:
    calls: list[TransactionRow] = field(default_factory=list)

    @property
    def hosts(self) -> set[str]:
        return {words.host(call.url) for call in self.calls}

    @property
    def results(self) -> Counter[str]:
        return Counter(map(result_of, self.calls))


def result_of(call: TransactionRow) -> str:
    if call.status is None:
        return "no answer" if call.failed else "not sent"
    return str(call.status) if call.protocol == "http" else "failed" if call.failed else "ok"


class Sample:
    def __init__(self, sql: Sql, run: Run, depth: int) -> None:
        self.run = run
        self.partial: set[str] = set()
        """What it has seen only part of."""
        self._sql, self._depth = sql, depth
        self._bytes_left = _BYTES * depth

    def endpoints(self) -> dict[str, Endpoint]:
        sql, run = self._sql, self.run
        read = partial(transactions.page, sql, run.id)
        calls = {call.n: call for _, call in self._ends("calls", read, run.transactions, _CALLS)}
        if run.failed_call:
            calls |= {call.n: call for call in read(run.failed_call - 1, 1)}
        found: dict[str, Endpoint] = {}
        for call in calls.values():
            found.setdefault(endpoint(call.method, call.url), Endpoint()).calls.append(call)
        return found

    def messages(self) -> dict[str, tuple[int, LogLine]]:
        """The first line of each kind, with its index."""
        read = partial(logs.read, self._sql, self.run.id)
        found: dict[str, tuple[int, LogLine]] = {}
        for index, line in self._ends("log lines", read, self.run.log_lines, _LINES):
            if not (line.continued or line.call):
                found.setdefault(generalise(line.message), (index, line))
        return found

    def output(self, step: int) -> Shape:
        sql, run_id, shape = self._sql, self.run.id, Shape(_VALUES * self._depth)
        read = partial(payloads.page, sql, run_id, step=step)
        for _, item in self._ends("items", read, payloads.count(sql, run_id, step), _PAYLOADS):
            if self._affords(shape, item.size):
                item = payloads.with_data(sql, run_id, item)
                self._add(shape, Body(item.data, item.state), item.media_type)
        return shape

    def bodies(self, target: Endpoint) -> tuple[Shape, Shape]:
        """What was sent, and what came back from the calls that worked."""
        sent, received = Shape(_VALUES * self._depth), Shape(_VALUES * self._depth)
        reach = _BODIES * self._depth
        ends = (*target.calls[:reach], *target.calls[-reach:])
        blamed = (call for call in target.calls if call.n == self.run.failed_call)
        chosen = dict.fromkeys(call.n for call in (*blamed, *ends))
        if len(chosen) < len(target.calls):
            self.partial.add("bodies")
        for n in chosen:
            sizes = transactions.get(self._sql, self.run.id, n, 0)
            size = sizes.request.body.size + (sizes.response.body.size if sizes.response else 0)
            if not size or not self._affords(received, size):
                continue
            call = transactions.get(self._sql, self.run.id, n)
            self._add(sent, call.request.body, header(call.request.headers, "content-type"))
            if (response := call.response) and not call.failed and response.status < 300:
                self._add(received, response.body, header(response.headers, "content-type"))
        return sent, received

    def _affords(self, shape: Shape, size: int) -> bool:
        if size > self._bytes_left or shape.budget <= 0:
            self.partial.add("bodies")
            return False
        self._bytes_left -= size
        return True

    def _add(self, shape: Shape, body: Body, media_type: str | None) -> None:
        if not body.data or body.state is not BodyState.WHOLE:
            return
        kind = media.shape_of(body.data, media_type)
        if kind is media.Shape.JSON:
            try:
                shape.add(jsonvalues.loads(body.data))
            except InputError:
                shape.note("broken JSON")
        else:
            is_page = "html" in media.essence(media_type)
            shape.note("an HTML page" if is_page else _KINDS.get(kind, "text"))
        if not shape.whole:
            self.partial.add("bodies")

    def _ends(
        self, noun: str, read: Callable[[int, int], list[T]], total: int, reach: int
    ) -> Iterator[tuple[int, T]]:
        reach *= self._depth
        if total > 2 * reach:
            self.partial.add(noun)
        yield from enumerate(read(0, reach))
        if total > reach:
            start = max(reach, total - reach)
            yield from enumerate(read(start, reach), start)
