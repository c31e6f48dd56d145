"""The distinct words of a log chunk. A filter reads only chunks whose words could hold its text.

A word is a run of letters in lower case. Wherever a text matches, each of its own runs of letters
lies inside one of those words, so no match is ever passed over. Numbers are left out: most are
different on every line, and listing them would store the log twice.
"""

from string import ascii_lowercase

from runglass.formats.display import strip_colour

_LEAST_TEXT = 8192
_LARGEST_SHARE = 16
_SHORTEST, _LONGEST, _MOST_TESTED = 3, 100, 3
_ONLY_LETTERS = bytes(n if n > 127 or chr(n) in ascii_lowercase else ord(" ") for n in range(256))


def of(text: str) -> str | None:
    """None where the text is too short, or too varied, for a list of its words to save time."""
    if len(text) < _LEAST_TEXT:
        return None
    listed = b" ".join(_words(strip_colour(text)))
    return listed.decode() if len(listed) * _LARGEST_SHARE <= len(text) else None


def condition(wanted: str) -> tuple[str, dict[str, str]]:
    """SQL that is true for every chunk that holds `wanted`, and its parameters."""
    longest = sorted(_words(wanted), key=len, reverse=True)[:_MOST_TESTED]
    patterns = {f"word{n}": f"%{word.decode()[:_LONGEST]}%" for n, word in enumerate(longest)}
    tests = " AND ".join(f"vocabulary LIKE :{name}" for name in patterns)
    return f"(vocabulary IS NULL OR {tests})" if tests else "1 = 1", patterns


def _words(text: str) -> list[bytes]:
    runs = set(text.lower().encode(errors="replace").translate(_ONLY_LETTERS).split())
    return sorted([run for run in runs if len(run) >= _SHORTEST])
