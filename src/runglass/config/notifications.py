"""Who is told of what: groups, rules, switches and limits."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from runglass.config.validation import (
    AnyCase,
    Cron,
    Duration,
    Name,
    OneOrMany,
    Section,
    Size,
    Timezone,
    problem,
)
from runglass.model import times
from runglass.model.errors import suggest
from runglass.model.notifications import GLOBAL_EVENTS, Event, Notification

SECRET = re.compile(r"\{\{\s*secrets\.(\w+)\s*(\|\s*urlencode\s*)?\}\}")

Attempts = Annotated[int, Field(ge=0, le=100)]
Events = Annotated[list[Annotated[Event, AnyCase]], OneOrMany]
Channel = Annotated[str, AnyCase]

_SYSTEM_ATTEMPTS = 2


class NotifyRule(Section):
    """As a pipeline has it."""

    name: Name | None = None
    group: Name
    on: Events = [Event.FAILED]
    environment: Name | None = None
    in_a_row: Annotated[int, Field(ge=1, le=1000)] = 1
    expect: Cron | None = None
    timezone: Timezone | None = None
    grace: Duration = Field(default=10 * times.MINUTE)

    @property
    def label(self) -> str:
        return self.name or self.group

    def for_a_run(self) -> dict[str, Any]:
        """What a run keeps of it, so that a later edit changes nothing for that run."""
        kept = self.model_dump(
            include={"name", "group", "environment", "in_a_row"}, exclude_defaults=True
        )
        return kept | {"on": [str(event) for event in Event if self.listens_for(event)]}

    def listens_for(self, event: Event) -> bool:
        return event in self.on or (event is Event.MISSED and self.expect is not None)

    def covers(self, name: str, environment: str) -> bool:
        return self.environment in (None, environment)

    @model_validator(mode="after")
    def _fits_its_place(self) -> Self:
        for event in GLOBAL_EVENTS.intersection(self.on):
            if event is Event.TEST:
                raise problem("a test needs no rule: see runglass notifications test", "on")
            if type(self) is NotifyRule:
                raise problem(f"{event} is about the runner: give it a rule in config.toml", "on")
        return self


class SettingsRule(NotifyRule):
    """One that matches runs by name, and so covers recorded jobs too."""

    pipeline: Annotated[list[str], OneOrMany] = ["*"]

    def covers(self, name: str, environment: str) -> bool:
        named = any(name == wanted or fnmatchcase(name, wanted) for wanted in self.pipeline)
        return named and super().covers(name, environment)

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if self.expect and "pipeline" not in self.model_fields_set:
            raise problem("expect needs pipeline, the name of the job to expect", "expect")
        return self


class Receiver(Section):
    url: Annotated[str, Field(repr=False)]
    name: Name | None = None

    @classmethod
    def expand_shorthand(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _is_an_address(self) -> Self:
        # The address may hold a token, so no message quotes it.
        if "{{" in SECRET.sub("", self.url):
            raise problem("the only expression that a receiver may hold is {{ secrets.NAME }}")
        if "://" not in self.url and not SECRET.match(self.url.strip()):
            raise problem("a receiver is an apprise URL, like mailto://… or slack://…")
        return self


class Switches(Section):
    events: Events = []
    channels: Annotated[list[Channel], OneOrMany] = []
    on_channel: dict[Channel, Events] = {}

    def blocking(self, event: Event, channel: str) -> str | None:
        """The switch that stops this event on this channel, in words."""
        if event in self.events:
            return f"notifications.disabled.events has {event}"
        if channel in self.channels:
            return f"notifications.disabled.channels has {channel}"
        if event in self.on_channel.get(channel, ()):
            return f"notifications.disabled.on_channel.{channel} has {event}"
        return None


class Notifications(Section):
    groups: dict[Name, Annotated[list[Receiver], OneOrMany]] = {}
    rules: Annotated[list[SettingsRule], OneOrMany] = []
    disabled: Switches = Field(default_factory=Switches)
    system_attempts: dict[Annotated[str, AnyCase], Attempts] = {}
    manual_attempts: Attempts = 8
    backoff: Duration = Field(default=10 * times.SECOND)
    low_disk: Size = Field(default=10**9)

    @classmethod
    def expand_shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict) and not isinstance(data.get("system_attempts", {}), dict):
            return data | {"system_attempts": {"default": data["system_attempts"]}}
        return data

    def system_limit(self, event: Event) -> int:
        usual = 0 if event is Event.TEST else self.system_attempts.get("default", _SYSTEM_ATTEMPTS)
        return self.system_attempts.get(event, usual)

    def attempts_used(self, item: Notification) -> tuple[str, str]:
        """The system and the manual re-attempts, like "0 of 2"."""
        return (
            f"{item.system_attempts} of {max(item.system_attempts, self.system_limit(item.event))}",
            f"{item.manual_attempts} of {max(item.manual_attempts, self.manual_attempts)}",
        )

    def unknown_group(self, name: str) -> str | None:
        if name in self.groups:
            return None
        hint = suggest(name, self.groups) or "Add it to [notifications.groups] in config.toml."
        return f"there is no notification group {name!r}. {hint}"

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for index, rule in enumerate(self.rules):
            if unknown := self.unknown_group(rule.group):
                raise problem(unknown, "rules", index)
        for key in self.system_attempts.keys() - {"default", *Event}:
            raise problem(f"{key!r} is not an event. {suggest(key, Event)}", "system_attempts")
        return self
