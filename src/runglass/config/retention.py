"""How long the store keeps things. What has no age here is kept for good."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from runglass.config.validation import Section, Size, checked
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.status import Kind

FOREVER = 2**62


def _age(value: Any) -> int:
    # Unlike other durations, it needs a unit: 30 meant as days must not delete after 30 seconds.
    text = str(value).strip().lower()
    if re.fullmatch(r"[\d.]+\s*m", text):
        raise InputError(f"{value!r} could be minutes or months", "Write it like 90d or 30min.")
    return FOREVER if text == "forever" else times.parse_duration(text)


def _budget(value: Any) -> Any:
    # 20 meant as gigabytes must not empty the store.
    if re.fullmatch(r"[\d.]+", str(value).strip()):
        raise InputError(f"{value!r} has no unit", "Write it like 500MB or 20GB.")
    return value


Age = Annotated[int, BeforeValidator(checked(_age)), Field(gt=0)]


class Retention(Section):
    default: Age | None = None
    pipeline: Age | None = None
    sync: Age | None = None
    files: Age | None = None
    webhook: Age | None = None
    automation: Age | None = None
    app: Age | None = None
    report: Age | None = None
    command: Age | None = None
    import_: Age | None = Field(default=None, alias="import")
    pipelines: dict[str, Age] = {}
    bodies: Age | None = None
    operations: Age | None = None
    notifications: Age = Field(default=90 * times.DAY)
    size: Annotated[Size, BeforeValidator(checked(_budget))] | None = None

    def age_of(self, name: str, kind: Kind) -> int | None:
        """None if only the size budget removes such runs; FOREVER if not even that does."""
        by_kind: int | None = self.import_ if kind is Kind.IMPORT else getattr(self, kind)
        if name in self.pipelines:
            return self.pipelines[name]
        usual = by_kind or self.default
        # A name in other letter case may be another job's, so it keeps runs, and never deletes.
        alike = [age for key, age in self.pipelines.items() if key.casefold() == name.casefold()]
        return FOREVER if FOREVER in alike else usual and max([usual, *alike])
