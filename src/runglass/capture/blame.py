"""Whether a job's error is about one of its calls. A failed call alone proves nothing."""

import re
from collections import deque

from runglass.formats import words
from runglass.model.status import Category
from runglass.model.transactions import Transaction

NOT_LET_IN = (401, 403, 407)

_REMEMBERED = 50
_BODY_BYTES = 4096
_NETWORK = (
    r"(?i)connect|timeout|timed out|urlerror|ssl|certificate|resolve|protocolerror|readerror"
    r"|incompleteread|chunkedencoding|payloaderror|fetch failed|socket hang up|curl: \(\d+\)"
)
_SETUP = ("ModuleNotFoundError", "ImportError", "SyntaxError", "IndentationError")


class FailedCall:
    def __init__(self, call: Transaction, n: int) -> None:
        self.n = n
        self.step = call.step
        self.method, self.url = call.request.method, call.request.url
        self.status = call.response.status if call.response and not call.error else None
        self.body = call.response.body.data[:_BODY_BYTES] if call.response else b""

    @property
    def category(self) -> Category | None:
        if self.status in NOT_LET_IN:
            return Category.AUTHENTICATION
        if self.status is None or self.status >= 500 or self.status in (408, 429):
            return Category.EXTERNAL
        return None

    def is_answered_in(self, error: str) -> bool:
        """The error quotes its status, or the error code in its body as AWS clients do."""
        if self.status and re.search(rf"(?<![\w./-])(?<!line ){self.status}(?![\w/-]|\.\d)", error):
            return True
        code = re.search(r"An error occurred \((\w+)\)", error)
        return bool(code and code[1].encode() in self.body)

    def is_named_in(self, error: str) -> bool:
        target = words.call_target(self.url)
        return len(target) > 1 and bool(re.search(rf"{re.escape(target)}(?![\w/])", error))


class FailedCalls:
    """The latest calls that failed and were not then repeated with success."""

    def __init__(self) -> None:
        self._calls: deque[FailedCall] = deque(maxlen=_REMEMBERED)
        self._latest: int | None = None

    def note(self, call: Transaction, n: int | None) -> None:
        self._latest = n
        if call.failed and n:
            self._calls.appendleft(FailedCall(call, n))
        elif self._calls:
            same = (call.request.method, call.request.url)
            for earlier in [c for c in self._calls if (c.method, c.url) == same]:
                self._calls.remove(earlier)

    @property
    def last_status(self) -> int | None:
        """The status of the last call of all, if that one failed."""
        return self._calls[0].status if self._calls and self._calls[0].n == self._latest else None

    def blame(self, error: str) -> FailedCall | None:
        if not self._calls:
            return None
        about_network = re.search(_NETWORK, error)
        likely = [
            call
            for call in self._calls
            if call.is_answered_in(error) or (call.status is None and about_network)
        ]
        for call in likely:
            if call.is_named_in(error):
                return call
        return next((call for call in likely if call.status or call.n == self._latest), None)


def category_of(error: str, call: FailedCall | None) -> Category | None:
    if call:
        return call.category
    return Category.SETUP if error.startswith(_SETUP) else None
