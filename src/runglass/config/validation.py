"""The field types of files that people write, and errors that point into those files."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, cast
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from runglass.config.files import parse_toml, read_text
from runglass.model import times
from runglass.model.errors import InputError, suggest
from runglass.model.schedules import cron_slots

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_LONGEST_DURATION = 36_525 * times.DAY
_SIZE_UNITS = {"": 1} | {
    letter + mark: base**power
    for power, letter in enumerate("kmgt", 1)
    for mark, base in (("", 1000), ("i", 1024))
}


def problem(message: str, *inside: str | int) -> PydanticCustomError:
    """An error for a validator to raise. `inside` leads on to the key that is at fault."""
    return PydanticCustomError("runglass", "{message}", {"message": message, "inside": inside})


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=False
    )
    main_key: ClassVar[str | None] = None
    """What a value stands for when it is written in place of the whole section."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        data = cls.expand_shorthand(data)
        if not isinstance(data, dict):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key in data:
            if key not in fields:
                raise problem(f"unknown key {key!r}. {suggest(key, fields) or ''}".strip(), key)
        # A key with nothing after it means the same as no key.
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def expand_shorthand(cls, data: Any) -> Any:
        return {cls.main_key: data} if cls.main_key and not isinstance(data, dict) else data

    def one_of(self, *keys: str) -> str:
        """For validators: the one of these keys that is given."""
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) != 1:
            names = ", ".join(key.rstrip("_") for key in given or keys)
            raise problem(f"give {'only ' if given else ''}one of {names}", *given[1:2])
        return given[0]


def checked(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Lets a validator use a function that raises InputError."""

    def validator(value: Any) -> T:
        try:
            return function(value)
        except InputError as error:
            raise problem(str(error)) from None

    return validator


def _duration(value: Any) -> int:
    bare_number = re.fullmatch(r"\d+(\.\d+)?", str(value))
    duration = times.parse_duration(f"{value}s" if bare_number else str(value))
    if not 0 < duration <= _LONGEST_DURATION:
        raise InputError("a duration must be more than zero, and at most 100 years")
    return duration


def _size(value: Any) -> int:
    match = re.fullmatch(
        r"(\d{1,15}(?:\.\d+)?)\s*([kmgt]i?|)(?:b|bytes)?", str(value).strip().lower()
    )
    if not match:
        raise InputError(f"{value!r} is not a size", "Write it like 500MB or 2GiB.")
    return int(float(match[1]) * _SIZE_UNITS[match[2]])


def _cron(expression: str) -> str:
    if next(cron_slots(expression, None, times.now()), None) is None:
        raise InputError(f"{expression!r} never falls due")
    return expression


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        zones = {zone.casefold(): zone for zone in available_timezones()}
    if name.casefold() not in zones:
        raise InputError(f"there is no time zone {name!r}", "Write it like Europe/London.")
    return zones[name.casefold()]


def _name(value: Any) -> str:
    if isinstance(value, bool) or not re.fullmatch(r"\w[\w. -]{0,99}(?<! )", str(value)):
        raise InputError(f"{value!r} is not a name", "Use letters, digits, spaces and . _ -")
    return str.__str__(str(value))


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_TEXT_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]})
AnyCase = BeforeValidator(lowered)
OneOrMany = BeforeValidator(listed)
Duration = Annotated[int, BeforeValidator(checked(_duration)), _TEXT_OR_NUMBER]
Size = Annotated[int, BeforeValidator(checked(_size)), Field(gt=0), _TEXT_OR_NUMBER]
Cron = Annotated[str, AfterValidator(checked(_cron))]
Timezone = Annotated[str, AfterValidator(checked(_timezone))]
Name = Annotated[str, BeforeValidator(checked(_name))]


def validate(model: type[M], data: Any, place: Callable[[tuple[str | int, ...]], str]) -> M:
    """The model, or an InputError for the first thing wrong, at the place that it was written."""
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    context, location = error.get("ctx", {}), error["loc"]
    key = next((part for part in reversed(location) if isinstance(part, str)), "the file")
    if error["type"] == "runglass":
        message = error["msg"]
    elif error["type"] == "missing":
        message = f"{key} is missing"
    elif error["type"] in ("enum", "literal_error"):
        choices = re.findall(r"'([^']*)'", context["expected"])
        message = f"{error['input']!r} is not a value of {key}. "
        message += suggest(str(error["input"]), choices) or ""
    elif error["type"] in ("model_type", "dict_type"):
        message = f"{key} should hold keys and values"
    elif error["type"] == "string_type" and not isinstance(error["input"], dict | list):
        message = f"{key} should be text. Put quotes around it."
    else:
        message = f"{key} {error['msg'].removeprefix('Input ').removeprefix('List ')}"
    raise InputError(f"{place((*location, *context.get('inside', ())))}: {message.strip()}")


def read_toml(model: type[M], path: Path) -> M:
    return cast(M, _from_toml(model, read_text(path), path))


@lru_cache(maxsize=8)
def _from_toml(model: type[M], text: str, path: Path) -> M:
    # Cached, since the settings are read for each run.
    data = parse_toml(text, path)

    def place(location: tuple[str | int, ...]) -> str:
        starts = [line.strip(" [\"'") for line in text.splitlines()]
        for key in map(str, reversed(location)):
            for number, line in enumerate(starts, 1):
                if line.startswith(key):
                    return f"{path}:{number}"
        return str(path)

    return validate(model, data, place)
