"""Patterns are compiled when first used: most runs need few, and all of them take 10 ms."""

import re
from functools import cache


@cache
def compiled(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern)
