"""YAML as plain data that remembers where each value was written."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from runglass.formats import jsonvalues
from runglass.model.errors import InputError

MAX_VALUES = 100_000
MAX_DEPTH = 64

Location = tuple[str | int, ...]

_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")
_UNQUOTED_EXPRESSION = 'Put quotes around a value that starts with {{, like "{{ item.id }}".'


class SourceText(str):
    """Text from a file, with its place as `file:line:column`."""

    place: str

    @classmethod
    def at(cls, text: str, place: str) -> Self:
        located = cls(text)
        located.place = place
        return located


@dataclass(slots=True)
class Document:
    name: str
    data: Any = None
    places: dict[Location, str] = field(default_factory=dict)

    def place(self, location: Location) -> str:
        """Where a key or entry was written, or the nearest thing around it."""
        found: Location = ()
        for part in location:
            if (*found, part) in self.places:
                found = (*found, part)
        return self.places.get(found, f"{self.name}:1:1")


def read_yaml(text: str, name: str) -> Document:
    document = Document(name)
    try:
        node = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = "".join(text.splitlines()[mark.line : mark.line + 1])
        hint = _UNQUOTED_EXPRESSION if re.search(r"[:-]\s+[^\"']*\{\{", line) else None
        hint = "Indent with spaces, not tabs." if "\t" in line else hint
        raise InputError(f"{_place(name, mark)}: {error.problem}", hint) from None
    except YAMLError as error:
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise InputError(f"{name}: nested more than {MAX_DEPTH} levels deep") from None
    if node is not None:
        document.data = _Builder(document).build(node, ())
    return document


def _place(name: str, mark: Any) -> str:
    return f"{name}:{mark.line + 1}:{mark.column + 1}"


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = 0

    def build(self, node: Node, location: Location, depth: int = 0) -> Any:
        place = _place(self._document.name, node.start_mark)
        self._document.places.setdefault(location, place)
        self._values += 1
        if self._values > MAX_VALUES:
            raise InputError(f"{place}: more than {MAX_VALUES:,} values once aliases are expanded")
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: nested more than {MAX_DEPTH} levels deep")
        if isinstance(node, MappingNode):
            return self._mapping(node, location, depth + 1)
        if isinstance(node, SequenceNode):
            return [self.build(v, (*location, i), depth + 1) for i, v in enumerate(node.value)]
        kind = str(node.tag).rpartition(":")[2]
        if kind == "null":
            return None
        if kind == "bool":
            return node.value.lower() in ("true", "yes", "on", "y")
        # What JSON wouldn't call a number, such as 007, stays as it was typed. So do dates.
        if kind in ("int", "float") and _JSON_NUMBER.fullmatch(node.value):
            return jsonvalues.loads(node.value)
        return SourceText.at(node.value, place)

    def _mapping(self, node: MappingNode, location: Location, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            place = _place(self._document.name, key.start_mark)
            if not isinstance(key.value, str):
                raise InputError(f"{place}: a key must be text", _UNQUOTED_EXPRESSION)
            if key.value in own:
                raise InputError(f"{place}: {key.value} is given twice")
            self._document.places[(*location, key.value)] = place
            if str(key.tag).endswith(":merge"):
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(base, MappingNode):
                        raise InputError(f"{place}: only mappings can be merged with <<")
                    merged = self.build(base, location, depth) | merged
            else:
                own[key.value] = self.build(value, (*location, key.value), depth)
        return merged | own
