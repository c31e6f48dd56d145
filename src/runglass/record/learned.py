"""The secrets that a run has shown so far, looked for at a cost that does not grow with them."""

from collections import Counter, OrderedDict
from collections.abc import Iterator
from struct import Struct

from runglass.model.masks import Spelling
from runglass.record.recognition import Found

Needles = dict[bytes, tuple[str, Spelling]]

MAX_LONG = 4096
MAX_SHORT = 128
_WHOLE_WORD_BELOW = 6
_WORD_BYTES = 8
_TAIL_BYTES = 2 * _WORD_BYTES - 1
_FEW = 4
_MAX_LENGTHS_OF_A_TAIL = 16
_word_at = Struct("Q").unpack_from


class Learned:
    """Wherever a long secret stands in data, one of the data's aligned 8-byte words lies within
    its tail, the last 15 bytes. So those words, looked up in an index, say where one may end.
    The tail, since the tokens of one issuer often begin alike.
    """

    def __init__(self) -> None:
        self._short: Needles = {}
        self._long: OrderedDict[bytes, tuple[str, Spelling]] = OrderedDict()
        self._words: Counter[int] = Counter()
        self._lengths: dict[bytes, list[int]] = {}
        """By tail."""

    def __contains__(self, needle: bytes) -> bool:
        return needle in self._long or needle in self._short

    def add(self, needle: bytes, name: str, spelling: Spelling) -> None:
        """Past a limit, the oldest is forgotten."""
        if len(needle) < _TAIL_BYTES:
            self._short[needle] = (name, spelling)
            if len(self._short) > MAX_SHORT:
                del self._short[next(iter(self._short))]
        elif needle not in self._long:
            self._long[needle] = (name, spelling)
            self._words.update(_last_words(needle))
            self._lengths.setdefault(needle[-_TAIL_BYTES:], []).append(len(needle))
            if len(self._long) > MAX_LONG:
                self._forget(self._long.popitem(last=False)[0])

    def occurrences(self, data: bytes) -> list[Found]:
        if len(data) < _WORD_BYTES or not (self._short or self._long):
            return []
        if len(self._long) <= _FEW:
            return list(occurrences(data, self._short | self._long))
        return [*occurrences(data, self._short), *self._long_occurrences(data)]

    def _long_occurrences(self, data: bytes) -> Iterator[Found]:
        words = memoryview(data)[: len(data) - len(data) % _WORD_BYTES].cast("Q")
        if not (shared := self._words.keys() & words):
            return
        lengths: dict[bytes, list[int]] = {}
        for after in [(at + 1) * _WORD_BYTES for at, word in enumerate(words) if word in shared]:
            for end in range(max(after, _TAIL_BYTES), min(after + _WORD_BYTES, len(data) + 1)):
                if (tail := data[end - _TAIL_BYTES : end]) not in self._lengths:
                    continue
                if tail not in lengths:
                    lengths[tail] = [*dict.fromkeys(self._lengths[tail])][-_MAX_LENGTHS_OF_A_TAIL:]
                for length in lengths[tail]:
                    if length <= end and (known := self._long.get(data[end - length : end])):
                        yield Found(end - length, end, *known)

    def _forget(self, needle: bytes) -> None:
        for word in _last_words(needle):
            if count := self._words.pop(word) - 1:
                self._words[word] = count
        tail = needle[-_TAIL_BYTES:]
        del self._lengths[tail][0]
        if not self._lengths[tail]:
            del self._lengths[tail]


def occurrences(data: bytes, needles: Needles) -> Iterator[Found]:
    """One pass over the data for each needle."""
    for needle in [needle for needle in needles if needle in data]:
        at = data.find(needle)
        while at >= 0:
            end = at + len(needle)
            inside_word = data[max(0, at - 1) : at].isalnum() or data[end : end + 1].isalnum()
            if len(needle) >= _WHOLE_WORD_BELOW or not inside_word:
                yield Found(at, end, *needles[needle])
            at = data.find(needle, end)


def _last_words(needle: bytes) -> list[int]:
    return [_word_at(needle, at)[0] for at in range(-_TAIL_BYTES, 1 - _WORD_BYTES)]
