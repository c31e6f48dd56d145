"""Whether a name is surely a misspelling of another, and not just like it."""

from itertools import takewhile

_SHORT = 6


def is_near_miss(written: str, actual: str) -> bool:
    """They differ in case and separators, or by one slip that makes no other likely name."""
    written, actual = _folded(written), _folded(actual)
    if written == actual:
        return bool(written)
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(written, actual, strict=False))))
    ours, theirs = written[same:], actual[same:]
    # `next` is not `text`, `page` is not `pages`, and `link1` is not `link2`.
    if not same or {ours, theirs} == {"", "s"} or not (ours[:1] + theirs[:1]).isalpha():
        return False
    # Among short words a strange letter makes another word: `next`, `nest`, `net`.
    if len(actual) < _SHORT and (len(actual) < 4 or not set(written) <= set(actual)):
        return False
    swapped = ours[1:2] + ours[:1] + ours[2:]
    return theirs in (ours[1:], swapped) or theirs[1:] in (ours, ours[1:])


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
