"""A JSON Schema that describes recorded JSON."""

import json
from collections.abc import Iterator
from typing import Any

from genson import SchemaBuilder

from runglass.formats.jsonvalues import BOM, Number, loads
from runglass.model.errors import InputError

DRAFT = "https://json-schema.org/draft/2020-12/schema"


def json_schema(data: bytes) -> str:
    """For JSON Lines, the schema describes one line."""
    builder = SchemaBuilder(schema_uri=DRAFT)
    try:
        for sample in {_outline(value): None for value in _documents(data)}:
            builder.add_object(_example(sample))
        schema = json.dumps(builder.to_schema(), indent=2, ensure_ascii=False)
    except RecursionError:
        raise InputError("The JSON is nested too deeply to describe") from None
    return schema.encode("utf-8", "backslashreplace").decode()


def _documents(data: bytes) -> Iterator[Any]:
    try:
        yield loads(data)
        return
    except InputError as error:
        whole_error = error
    count = 0
    for number, line in enumerate(data.removeprefix(BOM).split(b"\n")):
        if line.strip():
            try:
                yield loads(line)
            except InputError:
                if not count:
                    break
                loads(b"\n" * number + line)  # raises again, naming the right line
            count += 1
    if not count:
        raise whole_error


def _outline(value: Any) -> Any:
    """A value's types alone, hashable. genson is slow, so it sees each outline only once."""
    kind = type(value)
    if kind is dict:
        return dict, tuple(value), tuple(map(_outline, value.values()))
    if kind is list:
        return list, tuple(dict.fromkeys(map(_outline, value)))
    return float if kind is Number else kind


def _example(outline: Any) -> Any:
    if not isinstance(outline, tuple):
        return outline()
    members = map(_example, outline[-1])
    return dict(zip(outline[1], members, strict=True)) if outline[0] is dict else list(members)
