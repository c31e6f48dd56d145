"""Language-model tokens, as the usual APIs report them in a response."""

import re

_COUNT = re.compile(rb'"(total|prompt|input|completion|output)_?[tT]okens"\s*:\s*(\d{1,12})\b')
_USAGE = re.compile(rb'"usage"\s*:\s*\{((?:[^{}]|\{[^{}]{0,1000}\}){0,2000})\}')


def tokens_in(body: bytes) -> int | None:
    # A streamed reply reports running totals, so the largest of each kind is the final one.
    counts: dict[bytes, int] = {}
    for usage in _USAGE.findall(body):
        for kind, number in _COUNT.findall(usage):
            counts[kind] = max(counts.get(kind, 0), int(number))
    return counts.get(b"total", sum(counts.values())) if counts else None
