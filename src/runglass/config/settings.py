"""The home's optional config.toml."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from runglass.config.home import Home
from runglass.config.keymap import KeymapError, checked_keys
from runglass.config.notifications import Notifications
from runglass.config.retention import Retention
from runglass.config.store_address import OWN_FILE
from runglass.config.validation import Duration, Name, Section, problem, read_toml
from runglass.model.runs import DEFAULT_ENVIRONMENT


class Ai(Section):
    """An OpenAI-compatible endpoint that can be asked to explain a run."""

    url: Annotated[str, Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$")]
    """Its base, such as http://127.0.0.1:11434/v1."""
    model: str
    key_secret: Name | None = None
    """The name of the secret that holds its API key."""
    timeout: Duration = 120_000


class Settings(Section):
    store: Annotated[str, Field(repr=False)] = OWN_FILE
    """A postgresql:// address, to keep the history there. `StoreAddress` reads and checks it."""
    concurrency: Annotated[int, Field(ge=1, le=256)] = 4
    ai: Ai | None = None
    environment: Name = DEFAULT_ENVIRONMENT
    """The environment of a run that names none, served by a pipeline's top-level `vars`."""
    notifications: Notifications = Field(default_factory=Notifications)
    retention: Retention = Field(default_factory=Retention)
    keys: dict[str, Any] = Field(default_factory=dict)
    """Other keys for the explorer's actions."""

    @field_validator("keys")
    @classmethod
    def _keys_by_action(cls, written: dict[str, Any]) -> dict[str, list[str]]:
        try:
            return checked_keys(written)
        except KeymapError as error:
            raise problem(str(error), error.action) from None


def load_settings(home: Home, other_file: Path | None = None) -> Settings:
    path = other_file or home.settings
    if not other_file and not path.exists():
        return Settings()
    return read_toml(Settings, path)
