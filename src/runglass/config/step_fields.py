"""The kinds of value that steps take."""

import re
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, WithJsonSchema

from runglass.config.expressions import Template
from runglass.config.validation import AnyCase, checked, problem
from runglass.config.yaml_source import SourceText
from runglass.model import times
from runglass.model.errors import InputError


def _text(value: Any) -> Template:
    if isinstance(value, dict | list):
        raise problem("this should be text")
    return Template(value)


def _mapping(value: Any) -> Template:
    if not isinstance(value, dict) and "{{" not in str(value):
        raise problem("this should hold keys and values")
    return Template(value)


def _in_braces(text: str) -> str:
    return SourceText.at(f"{{{{ {text} }}}}", getattr(text, "place", "expression"))


def _name(value: Any) -> Template:
    """As a constant, `item.id` could only be a slip, so it needs no braces."""
    is_bare = isinstance(value, str) and re.match(r"(item|body|response)($|[.\[ |])(?!.*\{)", value)
    return _text(_in_braces(value) if is_bare else value)


def _picked(value: Any) -> Template:
    if not (template := _name(value)).names:
        example = '"{{ item.updated_at }}" or "{{ body.next }}"'
        raise problem(f"this would never change. Pick it from the data, like {example}.")
    return template


def _next_page(value: Any) -> Template:
    return Template("link") if str(value).lower() == "link" else _picked(value)


def _items(value: Any) -> Template:
    return _picked(value) if isinstance(value, str) and "{" not in value else Template(value)


def _credential(value: Any) -> Template:
    if named := re.fullmatch(r"\$\{(\w+)\}|\$([A-Z_]+)|secrets\.(\w+)", str(value)):
        name = named[named.lastindex or 0]
        raise problem(f'this would be sent as it is written. Write "{{{{ secrets.{name} }}}}".')
    return _text(value)


def _condition(value: Any) -> Template:
    if isinstance(value, str) and "{{" not in value:
        value = _in_braces(value)
    elif isinstance(value, str) and not re.fullmatch(r"\s*\{\{((?!\}\}).)*\}\}\s*", value, re.S):
        raise problem("a condition must be one expression, with all of it inside {{ }}")
    return _text(value)


def _statuses(value: Any) -> frozenset[int]:
    """Reads 404, "2xx" and "200-299", or a list of them."""
    found: set[int] = set()
    for entry in value if isinstance(value, list) else str(value).split(","):
        spelled = re.sub(r"^(\d)xx$", r"\g<1>00-\g<1>99", str(entry).strip().lower())
        if not (span := re.fullmatch(r"(\d{1,3})(?:\s*-\s*(\d{1,3}))?", spelled)):
            raise problem(f"{entry!r} is not a status. Write it like 404, 2xx or 200-299.")
        if span[2] and int(span[2]) < int(span[1]):
            raise problem(f"{entry!r} holds no status. Put the lower one first.")
        found.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return frozenset(found)


def _gap_between_calls(value: Any) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:/|per)\s*(\d*)\s*([a-z]+)", str(value).lower())
    if not match or not float(match[1]):
        raise InputError(f"{value!r} is not a rate", "Write it like 10/s or 100/m.")
    return times.parse_duration(f"{match[2] or 1}{match[3]}") / float(match[1])


Value = Annotated[Template, PlainValidator(Template), WithJsonSchema({})]
_AS_TEXT = WithJsonSchema({"type": ["string", "number"]})
Text = Annotated[Template, PlainValidator(_text), _AS_TEXT]
ItemName = Annotated[Template, PlainValidator(_name), _AS_TEXT]
Picked = Annotated[Template, PlainValidator(_picked), _AS_TEXT]
NextPage = Annotated[Template, PlainValidator(_next_page), _AS_TEXT]
Credential = Annotated[Template, PlainValidator(_credential), _AS_TEXT]
Items = Annotated[Template, PlainValidator(_items), WithJsonSchema({})]
Keys = Annotated[Template, PlainValidator(_mapping), WithJsonSchema({"type": ["object", "string"]})]
Condition = Annotated[Template, PlainValidator(_condition), WithJsonSchema({"type": "string"})]
Statuses = Annotated[frozenset[int], PlainValidator(_statuses), WithJsonSchema({})]
Rate = Annotated[
    float, PlainValidator(checked(_gap_between_calls)), WithJsonSchema({"type": "string"})
]
Reaction = Annotated[Literal["fail", "continue", "review"], AnyCase]
Format = Annotated[Literal["json", "jsonl", "csv", "text"], AnyCase]
