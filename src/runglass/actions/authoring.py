"""Writing pipelines: a starter, checks, edits, and schemas."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.config.pipeline import Definition, Pipeline, load_definition, parse_definition
from runglass.config.secrets import available_secrets
from runglass.config.settings import Settings, load_settings
from runglass.config.validation import read_text
from runglass.model.errors import InputError, RunglassError


def write_starter(home: Home) -> tuple[Path, bool]:
    """The starter's path, and whether it is new. An existing one is left as it is."""
    home.create()
    (home.path / "pipeline.schema.json").write_text(editor_schema())
    path = home.pipelines / "starter.yaml"
    if is_new := not path.exists():
        path.write_text((files(__package__) / "starter.yaml").read_text())
    return path, is_new


def editor_schema() -> str:
    """A JSON Schema of pipeline files, from which editors offer completion."""
    from runglass.config.editor_schema import schema_of

    return json.dumps(schema_of(Pipeline), indent=2) + "\n"


def check(home: Home, paths: list[Path]) -> tuple[int, list[InputError]]:
    """How many files were checked, and what is wrong. No paths means all of the home's."""
    problems: list[InputError] = []
    settings, definitions = Settings(), []
    try:
        settings = load_settings(home)
    except InputError as error:
        problems.append(error)
    if not paths:
        catalog = Catalog(home)
        problems += catalog.problems.values()
        definitions = list(catalog.definitions.values())
    for path in paths:
        try:
            if path.suffix.lower() == ".toml":
                load_settings(home, path)
            else:
                definitions.append(load_definition(path))
        except InputError as error:
            problems.append(error)
    for definition in definitions:
        problems += _missing_parts(home, definition, settings)
    return len(paths or home.pipeline_files()), problems


def _missing_parts(home: Home, definition: Definition, settings: Settings) -> Iterator[InputError]:
    pipeline = definition.pipeline
    try:
        available_secrets(home, settings.environment, ())
        for trigger in pipeline.triggers:
            pipeline.environment(trigger.environment, settings.environment)
        for rule in pipeline.notify:
            pipeline.environment(rule.environment, settings.environment)
    except InputError as error:
        yield InputError(f"{definition.path}: {error}")
    for rule in pipeline.notify:
        if unknown := settings.notifications.unknown_group(rule.group):
            yield InputError(f"{definition.path}: notify: {unknown}")
    for step in pipeline.steps:
        if step.schema_ and not (path := definition.schema_path(step.schema_)).is_file():
            yield InputError(f"{definition.path}: the schema of step {step.id} is not at {path}")


def edit(path: Path, draft: str | None = None) -> tuple[str, InputError | None]:
    """Open a copy in the user's editor, and save it only if it is valid.

    Returns the edited text and what is wrong with it, so that the user can go on from there.
    """
    original = read_text(path)
    editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
    try:
        # Hidden and beside the file: `serve` ignores it, and the editor finds the same schema.
        with tempfile.NamedTemporaryFile(
            prefix=".", suffix=f"-{path.name}", dir=path.parent
        ) as copy:
            Path(copy.name).write_bytes((draft or original).encode())
            if subprocess.run([*editor, copy.name], check=False).returncode:
                return original, None
            text = read_text(Path(copy.name))
        try:
            parse_definition(text, path)
            if read_text(path) != original:
                raise InputError(f"{path.name} was changed meanwhile", "Save again to replace it.")
        except InputError as error:
            return text, error
        if text != original:
            path.write_bytes(text.encode())
    except OSError as error:
        raise RunglassError(f"Cannot edit {path}: {error.filename}: {error.strerror}") from None
    return text, None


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
