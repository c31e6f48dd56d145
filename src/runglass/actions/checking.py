"""Finding the mistakes in pipelines, settings and themes, without running anything."""

from collections.abc import Iterator
from pathlib import Path

from runglass.actions.misspellings import misspelt_names
from runglass.config import themes
from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.config.pipeline import Definition, load_definition
from runglass.config.secrets import available_secrets
from runglass.config.settings import Settings, load_settings
from runglass.config.theme_file import ThemeFile
from runglass.config.validation import read_toml
from runglass.model.errors import InputError


def check(home: Home, paths: list[Path]) -> tuple[int, list[InputError]]:
    """How many files were checked, and what is wrong. No paths means all of the home's."""
    problems: list[InputError] = []
    settings, definitions = Settings(), []
    try:
        settings = load_settings(home)
    except InputError as error:
        problems.append(error)
    catalog, checked_settings = Catalog(home), {}
    if not paths:
        checked_settings[home.settings] = settings
        problems += catalog.problems.values()
        definitions = list(catalog.definitions.values())
    own_themes = [path for path in themes.available(home).values() if path.parent == home.themes]
    for path in paths or own_themes:
        try:
            if path.suffix.lower() == ".toml" and path.resolve().parent.name == home.themes.name:
                read_toml(ThemeFile, path)
            elif path.suffix.lower() == ".toml":
                checked_settings[path] = load_settings(home, path)
            else:
                definitions.append(load_definition(path))
        except InputError as error:
            problems.append(error)
    for definition in definitions:
        problems += _missing_parts(home, definition, settings)
    problems += misspelt_names(home, catalog, checked_settings, definitions)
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
