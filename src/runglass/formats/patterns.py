"""Text with its ids, numbers and times taken out, so that two tellings of one thing are equal."""

import re

from runglass.formats import words
from runglass.formats.display import strip_colour

BLANK = "#"

_MAX_CHARACTERS = 400
_CALENDAR = (
    "Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
    "|[A-Z][a-z]+day|January|February|March|April|June|July|August|[A-Z][a-z]+[mo]ber"
)
_TOKEN = re.compile(r"[\w@+-]+(?:[.:,][\w@+-]+)*")
_VARIES = re.compile(r"[\d@]|^[a-z]+_(?=\w*[A-Z]\w*[A-Z])[A-Za-z]{12,}$|^[a-f]{8,}$")
_QUERY = re.compile(r"\?[^\s=]{1,80}=\S*")
_CODE_LEAD = re.compile(r"(?i)(?:→|http(?: error)?|status(?: code)?|code|exited with|errno):? ?$")
_CODE_TAIL = (" Client Error", " Server Error")
_DATE = re.compile(rf"\b(?:{_CALENDAR}),? +(?=#|(?:{_CALENDAR})\b)")
_UNIT = re.compile(r"# (?:ms|[KMGT]i?B|B|[AP]M)\b")
_PLURAL = re.compile(r"(# [a-z]+?)s\b")
_SEVERAL = re.compile(r"#(?:[ ,;/]*#)+")


def generalise(text: str) -> str:
    """Status and exit codes stay: a 404 and a 500 are not the same news."""
    text = _QUERY.sub("", strip_colour(text[:_MAX_CHARACTERS]))

    def blanked(token: re.Match[str]) -> str:
        word, start = token[0], token.start()
        if not _VARIES.search(word):
            return word
        is_code = len(word) <= 3 and (
            _CODE_LEAD.search(text, max(0, start - 14), start)
            or text.startswith(_CODE_TAIL, token.end())
        )
        return word if is_code else BLANK

    pattern = _UNIT.sub(BLANK, _DATE.sub("", _TOKEN.sub(blanked, text)))
    return " ".join(_PLURAL.sub(r"\1", _SEVERAL.sub(BLANK, pattern)).split())


def endpoint(method: str, url: str) -> str:
    """Such as `GET /v2/orders/#`, for a call to any order."""
    segments = words.call_target(url).partition("?")[0][:_MAX_CHARACTERS].split("/")
    general = (
        BLANK if _VARIES.search(segment) and not re.fullmatch(r"v\d{1,2}", segment) else segment
        for segment in segments
    )
    return f"{method} {'/'.join(general)}"
