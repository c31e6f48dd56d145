"""What the recognisers share. A pattern is compiled when first used: most runs need few, and
all of them take 10 ms."""

import re
from functools import cache

STRING_END = rb""""\s*+(?:,\s*+(?:["{\[]|[\w.-]{1,32}+\s*+[,\]])|[}\]](?:[\s,}\]]|\Z))"""
"""Text may itself be inside a JSON string, whose closing quote is no part of a secret."""
INNER_QUOTE = rb'(?!%b|"\s*+\Z)"' % STRING_END
"""A double quote that is part of a value, even of one whose own quote is never closed."""


@cache
def compiled(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern)


def match_end(pattern: bytes, data: bytes, start: int, limit: int) -> int:
    match = compiled(pattern).match(data, start, limit)
    return match.end() if match else start
