"""The other system's own words about a failure, out of its response."""

import html
import re
from typing import Any

from runglass.formats.display import plain, strip_colour
from runglass.formats.jsonvalues import loads
from runglass.formats.media import Shape, decode, shape_of
from runglass.formats.words import shorten
from runglass.model.errors import InputError

MAX_LENGTH = 300

_MAX_BYTES = 128 * 1024
_MAX_DEPTH = 6
_MAX_LISTED = 5
_MAX_PLAIN_TEXT = 2000
# Keys are in lower case without separators; the most telling comes first.
_SENTENCE_KEYS = (
    *("errordescription", "errormessage", "errorsummary", "message", "msg", "detail"),
    *("description", "faultstring", "error", "title", "reason"),
)
_NESTED_KEYS = (
    *("error", "errors", "odataerror", "errormessages", "detail", "details", "fault"),
    *("invalidparams", "violations", "fielderrors", "message", "messages"),
)
_PLACE_KEYS = ("field", "param", "loc", "path", "pointer", "source", "property", "propertypath")
_BY_FIELD_KEYS = ("errors", "fielderrors")
_XML_TAGS = ("faultstring", "Text", "Message", "ErrorMessage", "Description", "Detail", "Error")
_STRING = r'"(?:[^"\\]|\\.){1,2000}+"'
_SENTENCE_IN_CUT_JSON = re.compile(
    rf'"(?:error_description|message|detail|error)"\s*:\s*({_STRING})'
)


def remote_message(data: bytes, media_type: str | None) -> str | None:
    """One safe line of at most `MAX_LENGTH` characters, from the start of the body."""
    shape = shape_of(data, media_type)
    if shape in (Shape.BINARY, Shape.MULTIPART):
        return None
    text = decode(data[:_MAX_BYTES], media_type).strip()
    if shape in (Shape.JSON, Shape.JSON_LINES):
        message = _from_json(text.partition("\n")[0] if shape is Shape.JSON_LINES else text)
    elif shape is Shape.XML:
        message = _from_xml(text) or _from_html(text)
    elif text.startswith("<"):
        message = _from_html(text)
    else:
        message = text if len(text) <= _MAX_PLAIN_TEXT else ""
    line = plain(" ".join(strip_colour(message).split()))
    return shorten(line[: MAX_LENGTH + 1], MAX_LENGTH)[:MAX_LENGTH] or None


def _from_json(text: str) -> str:
    try:
        return _said(loads(text), _MAX_DEPTH)
    except InputError:
        found = _SENTENCE_IN_CUT_JSON.search(text)
    try:
        return str(loads(found[1])) if found else ""
    except InputError:
        return ""


def _said(value: Any, depth: int, by_field: bool = False) -> str:
    if isinstance(value, str):
        return value.strip()
    if not depth:
        return ""
    if isinstance(value, list):
        return _listed([_said(member, depth - 1) for member in value[:_MAX_LISTED]], len(value))
    if not isinstance(value, dict):
        return ""
    if message := _from_object(value, depth, by_field):
        return message
    if not by_field:
        return ""
    fields = [(name, _said(value[name], depth - 1)) for name in list(value)[:_MAX_LISTED]]
    return _listed([f"{name}: {said}" for name, said in fields if said], len(value))


def _from_object(value: dict[str, Any], depth: int, by_field: bool) -> str:
    members = {re.sub(r"[_.-]", "", key.lower()): member for key, member in value.items()}
    sentences = (members.get(key) for key in _SENTENCE_KEYS)
    sentence = next((s.strip() for s in sentences if isinstance(s, str) and s.strip()), "")
    if by_field and not isinstance(members.get("message"), str):
        return ""  # `title` and `description` here are the names of fields
    nested = (
        _said(members[key], depth - 1, key in _BY_FIELD_KEYS)
        for key in _NESTED_KEYS
        if isinstance(members.get(key), dict | list) or (key == "errors" and key in members)
    )
    details = next(filter(None, nested), "")
    if sentence and (place := _place(members, depth)):
        sentence = f"{place}: {sentence}"
    if not sentence and not details and "field" in members and "code" in members:
        return f"{members['field']}: {members['code']}"
    if sentence in details or details in sentence:
        return max(sentence, details, key=len)
    return f"{sentence.rstrip('.:')}: {details}"


def _place(members: dict[str, Any], depth: int) -> str:
    """The field that an error is about. At the top, `path` is only the request's."""
    for key in _PLACE_KEYS if depth < _MAX_DEPTH else ("field",):
        match members.get(key):
            case str(place) | {"pointer": str(place)} | {"parameter": str(place)} if place:
                return place
            case [_, *_] as steps:
                return ".".join(str(step) for step in steps if isinstance(step, str | int))
    return str(members["name"]) if "name" in members and "reason" in members else ""


def _listed(messages: list[str], total: int) -> str:
    text = "; ".join(dict.fromkeys(filter(None, messages)))
    return f"{text} (and {total - _MAX_LISTED:,} more)" if text and total > _MAX_LISTED else text


def _from_xml(text: str) -> str:
    message = next(filter(None, (_element_text(text, tag) for tag in _XML_TAGS)), "")
    code = _element_text(text, "Code")
    return f"{code}: {message}" if code and message else message or code


def _element_text(text: str, tag: str) -> str:
    opening = rf"<(?:[\w.-]{{1,40}}:)?{tag}(?:\s[^<>]{{0,300}})?>\s*+"
    found = re.search(rf"(?is){opening}(?:<!\[CDATA\[(.{{0,2000}}?)\]\]>|([^<]+))", text)
    return (found[1] or html.unescape(found[2] or "")).strip() if found else ""


def _from_html(text: str) -> str:
    # A page's title often repeats the status, which stands before this message already.
    title, heading = (
        re.sub(r"^[45]\d\d[ :-]+", "", _html_text(text, tag)) for tag in ("title", "h[12]")
    )
    if title in heading or heading in title:
        return max(title, heading, key=len)
    return f"{title}: {heading}"


def _html_text(text: str, tag: str) -> str:
    if not (opening := re.search(rf"(?i)<({tag})(?:\s[^<>]{{0,300}})?>", text)):
        return ""
    inner = re.split(rf"(?i)</{opening[1]}", text[opening.end() : opening.end() + 2000])[0]
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", inner)).split())
