"""Writing pipelines: a starter, checks, edits, and schemas."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from runglass.config import themes
from runglass.config.catalog import Catalog
from runglass.config.files import read_text
from runglass.config.home import Home
from runglass.config.pipeline import Definition, Pipeline, load_definition, parse_definition
from runglass.config.secrets import available_secrets
from runglass.config.settings import Settings, load_settings
from runglass.config.theme_file import ThemeFile
from runglass.config.validation import read_toml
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
    own_themes = [path for path in themes.available(home).values() if path.parent == home.themes]
    for path in paths or own_themes:
        try:
            if path.suffix.lower() == ".toml" and path.resolve().parent.name == home.themes.name:
                read_toml(ThemeFile, path)
            elif path.suffix.lower() == ".toml":
                load_settings(home, path)
            else:
                definitions.append(load_definition(path))
        except InputError as error:
            problems.append(error)
    for definition in definitions:
        problems += _missing_parts(home, definition, settings)
    return len(paths or [*home.pipeline_files(), *own_themes]), problems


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


def draft_path(path: Path) -> Path:
    """Hidden and beside the file: `serve` ignores it, and an editor finds the same schema."""
    return path.with_name(f".draft-{path.name}")


def discard_draft(path: Path) -> None:
    try:
        draft_path(path).unlink(missing_ok=True)
    except OSError as error:
        raise RunglassError(f"Cannot remove {error.filename}: {error.strerror}") from None


def edit(path: Path) -> tuple[bool, InputError | None]:
    """Open a draft in the user's editor, and save it over the file only if it is valid.

    Returns whether the file changed, and why it could not. A draft that was not saved stays on
    disk, and the next edit goes on from it.
    """
    draft = draft_path(path)
    try:
        original = path.read_bytes()
        if not draft.exists():
            draft.touch(0o600)
            draft.write_bytes(original)
        editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        status = subprocess.run([*editor, draft], check=False).returncode
        edited = draft.read_bytes()
        if edited != original:
            if status:
                raise InputError(f"The editor ended with status {status}")
            parse_definition(read_text(draft), path)
            if path.read_bytes() != original:
                raise InputError(f"{path.name} was changed meanwhile", "Save again to replace it.")
            path.write_bytes(edited)
        draft.unlink()
    except InputError as error:
        return False, error
    except (OSError, ValueError) as error:
        with suppress(OSError):
            if draft.read_bytes() == path.read_bytes():
                draft.unlink()
        reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        if not draft.exists():
            raise RunglassError(f"Cannot edit {path.name}: {reason}") from None
        return False, InputError(f"Cannot save {path.name}: {reason}")
    return edited != original, None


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
