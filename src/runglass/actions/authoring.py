"""Writing pipelines: a starter, and schemas."""

import json
import re
from importlib.resources import files
from pathlib import Path

from runglass.config.home import Home
from runglass.config.pipeline import Definition, Pipeline
from runglass.model.errors import InputError, RunglassError


def write_starter(home: Home) -> tuple[Path, bool]:
    """The starter's path, and whether it is new. An existing one is left as it is."""
    home.create()
    path = home.pipelines / "starter.yaml"
    try:
        (home.path / "pipeline.schema.json").write_text(editor_schema())
        if is_new := not path.exists():
            path.write_text((files(__package__) / "starter.yaml").read_text())
    except OSError as error:
        raise RunglassError(f"Cannot write {error.filename}: {error.strerror}") from None
    return path, is_new


def editor_schema() -> str:
    """A JSON Schema of pipeline files, from which editors offer completion."""
    from runglass.config.editor_schema import schema_of

    return json.dumps(schema_of(Pipeline), indent=2) + "\n"


def save_schema(definition: Definition, name: str, schema: str) -> Path:
    """Keep a schema with its pipeline, where `schema: NAME` in a map step finds it."""
    if not re.fullmatch(r"\w[\w-]{0,99}", name):
        raise InputError(f"{name!r} is not a name", "Use letters, digits, _ and -.")
    path = definition.schema_path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(schema.rstrip() + "\n")
    except OSError as error:
        raise RunglassError(f"Cannot save {path}: {error.strerror}") from None
    return path
