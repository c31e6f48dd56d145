"""The secrets that a run has shown so far, looked for at a cost that does not grow with them."""

from struct import Struct

from runglass.model.masks import Spelling

Needles = dict[bytes, tuple[str, Spelling]]

MAX_LONG = 4096
MAX_SHORT = 128
_WORD_BYTES = 8
_LONG_BYTES = 2 * _WORD_BYTES - 1
_FEW = 4
_word_at = Struct("Q").unpack_from


class Learned:
    """Wherever a long secret stands in data, one of the data's aligned 8-byte words lies within
    its last 15 bytes. So those words, looked up in an index, say which secrets may be there.
    """

    def __init__(self) -> None:
        self._short: Needles = {}
        self._long: Needles = {}
        self._by_word: dict[int, list[bytes]] = {}

    def __contains__(self, needle: bytes) -> bool:
        return needle in self._long or needle in self._short

    def add(self, needle: bytes, name: str, spelling: Spelling) -> None:
        """Past a limit, the oldest is forgotten."""
        if len(needle) < _LONG_BYTES:
            self._short[needle] = (name, spelling)
            if len(self._short) > MAX_SHORT:
                del self._short[next(iter(self._short))]
        elif needle not in self._long:
            self._long[needle] = (name, spelling)
            for word in _last_words(needle):
                self._by_word.setdefault(word, []).append(needle)
            if len(self._long) > MAX_LONG:
                self._forget(next(iter(self._long)))

    def candidates(self, data: bytes) -> Needles:
        """All that are in `data`, and perhaps a few more."""
        if len(data) < _LONG_BYTES or not self._long:
            return self._short if len(data) >= _WORD_BYTES else {}
        if len(self._long) <= _FEW:
            return self._short | self._long
        words = memoryview(data)[: len(data) - len(data) % _WORD_BYTES].cast("Q")
        if not (shared := self._by_word.keys() & words):
            return self._short
        return self._short | {n: self._long[n] for word in shared for n in self._by_word[word]}

    def _forget(self, needle: bytes) -> None:
        del self._long[needle]
        for word in _last_words(needle):
            self._by_word[word].remove(needle)
            if not self._by_word[word]:
                del self._by_word[word]


def _last_words(needle: bytes) -> list[int]:
    # The end, since the tokens of one issuer often begin alike.
    return [_word_at(needle, at)[0] for at in range(-_LONG_BYTES, 1 - _WORD_BYTES)]
