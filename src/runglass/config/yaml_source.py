"""YAML as plain data that remembers where each value was written."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from runglass.formats import jsonvalues
from runglass.formats.slips import line_of, slip_in
from runglass.model.errors import InputError

MAX_VALUES = 100_000
MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 64

Location = tuple[str | int, ...]

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_TOO_MANY = f"more than {MAX_VALUES:,} values"
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")
_UNQUOTED_EXPRESSION = 'Put quotes around a value that starts with {{, like "{{ item.id }}".'
_TAG = 'Put quotes around text that starts with !. A secret is "{{ secrets.NAME }}".'
_HINTS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"""[:-]\s+\{\{""": _UNQUOTED_EXPRESSION,
    r"cron:\s+[*@]": 'Put quotes around a schedule, like "*/15 * * * *".',
    r"^---": "A file holds one pipeline.",
    r'"[^"]*\\': "Put text that has a backslash between single quotes.",
    r"""\w:\s[^"'{\[]{0,200}(?::\s|\{\{)|\w:\s+[*@%`]""": "Put quotes around the value.",
}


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


class _Composer(Composer):
    """Stops at a limit, since parsing the rest of such a file could take minutes."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._nodes = self._open = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._nodes += 1
        # Keys are nodes too.
        if self._nodes > 2 * MAX_VALUES or self._open > MAX_DEPTH:
            reason = _TOO_DEEP if self._open > MAX_DEPTH else _TOO_MANY
            raise ComposerError(None, None, reason, self.parser.peek_event().start_mark)
        self._open += 1
        try:
            return super().compose_node(parent, index)
        finally:
            self._open -= 1


def read_yaml(text: str, name: str) -> Document:
    document = Document(name)
    try:
        yaml = YAML(typ="safe", pure=True)
        yaml.Composer = _Composer
        node = yaml.compose(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        reason = error.problem or error.context
        raise InputError(f"{_place(name, mark)}: {reason}", _hint(text, mark.line + 1)) from None
    except ReaderError as error:
        number = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"{name}:{number}: the character U+{error.character:04X} is not allowed"
        ) from None
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        # The parser lets Python's own errors out for a bad escape or %YAML line.
        raise InputError(f"{name}: not valid YAML: {error}") from None
    if node is not None:
        document.data = _Builder(document).build(node, ())
    return document


def _hint(text: str, number: int) -> str | None:
    line = line_of(text, number)[:1000]
    habit = next((hint for sign, hint in _HINTS.items() if re.search(sign, line)), None)
    # A key that is followed by a no-break space is noticed only on the next line.
    above = line_of(text, number - 1) if number > 1 else ""
    return slip_in(line) or habit or (slip_in(above) if ":\u00a0" in above else None)


def _place(name: str, mark: Any) -> str:
    return f"{name}:{mark.line + 1}:{mark.column + 1}"


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = self._characters = 0

    def build(self, node: Node, location: Location, depth: int = 0) -> Any:
        place = _place(self._document.name, node.start_mark)
        self._document.places.setdefault(location, place)
        self._values += 1
        if self._values > MAX_VALUES:
            raise InputError(f"{place}: {_TOO_MANY} once aliases are expanded")
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: {_TOO_DEEP}")
        if not str(node.tag).startswith("tag:yaml.org,"):
            raise InputError(f"{place}: {node.tag} is a tag, which means nothing here", _TAG)
        if isinstance(node, MappingNode):
            return self._mapping(node, location, depth + 1)
        if isinstance(node, SequenceNode):
            return [self.build(v, (*location, i), depth + 1) for i, v in enumerate(node.value)]
        self._count(node.value, place)
        kind = str(node.tag).rpartition(":")[2]
        if kind == "null":
            return None
        if kind == "bool":
            return node.value.lower() in ("true", "yes", "on", "y")
        # What JSON wouldn't call a number, such as 007, stays as it was typed. So do dates.
        if kind in ("int", "float") and _JSON_NUMBER.fullmatch(node.value):
            return jsonvalues.loads(node.value)
        return SourceText.at(node.value, place)

    def _count(self, text: str, place: str) -> None:
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise InputError(
                f"{place}: more than {MAX_CHARACTERS:,} characters once aliases are expanded"
            )

    def _mapping(self, node: MappingNode, location: Location, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            place = _place(self._document.name, key.start_mark)
            if not isinstance(key.value, str):
                raise InputError(f"{place}: a key must be text", _UNQUOTED_EXPRESSION)
            self._count(key.value, place)
            if key.value[:1] == "\u00a0":
                raise InputError(f"{place}: this is not indented", slip_in(key.value))
            if key.value in own:
                raise InputError(f"{place}: {key.value} is given twice")
            self._document.places[(*location, key.value)] = place
            if str(key.tag).endswith(":merge"):
                for base in reversed(value.value) if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(base, MappingNode):
                        raise InputError(f"{place}: only mappings can be merged with <<")
                    merged |= self.build(base, location, depth)
            else:
                own[key.value] = self.build(value, (*location, key.value), depth)
        return merged | own
