"""A pipeline file as a whole."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from runglass.config.expressions import Template
from runglass.config.files import read_text
from runglass.config.notifications import NotifyRule
from runglass.config.step_fields import Text, Value
from runglass.config.steps import StepDefinition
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
    validate,
)
from runglass.config.yaml_source import read_yaml
from runglass.model.errors import InputError, suggest
from runglass.model.runs import DEFAULT_TIME_LIMIT_MS
from runglass.model.schedules import RetrySchedule
from runglass.model.status import Kind, Priority

Ending = Annotated[Literal["success", "warnings", "failed", "stopped", "skipped"], AnyCase]

_RUN_ID = re.compile(r"\brun\b(?!\.(?:date|time|pipeline|environment)\b)")


class Webhook(Section):
    token: Text | None = None
    hmac: Text | None = None
    header: str = "X-Hub-Signature-256"

    @model_validator(mode="after")
    def _protected(self) -> Self:
        self.one_of("token", "hmac")
        return self


class TriggerDefinition(Section):
    cron: Cron | None = None
    timezone: Timezone | None = None
    webhook: Webhook | None = None
    after: Name | None = None
    on: Annotated[list[Ending], OneOrMany] = ["success"]
    files: Text | None = None
    deploy: Literal[True] | None = None
    environment: Name | None = None
    input: Value | None = None

    @classmethod
    def expand_shorthand(cls, data: Any) -> Any:
        return {"deploy": True} if data == "deploy" else data

    @property
    def described(self) -> str:
        if self.cron:
            return f"{self.cron} {self.timezone or 'UTC'}"
        if self.files:
            return f"files {self.files.source}"
        return f"after {self.after}" if self.after else "webhook" if self.webhook else "deploy"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kind = self.one_of("cron", "webhook", "after", "files", "deploy")
        for key, owner in (("timezone", "cron"), ("on", "after")):
            if key in self.model_fields_set and kind != owner:
                raise problem(f"{key} goes with {owner}, in the same entry of the list", key)
        return self


class Retry(Section):
    every: Duration | None = None
    cron: Cron | None = None
    timezone: Timezone | None = None
    attempts: Annotated[int, Field(ge=1, le=1000)] = 3
    manual: bool = True

    @property
    def schedule(self) -> RetrySchedule | None:
        if self.every or self.cron:
            return RetrySchedule(self.attempts, self.every, self.cron, self.timezone)
        return None

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.schedule or "attempts" in self.model_fields_set:
            self.one_of("every", "cron")
        return self


class Limits(Section):
    time: Duration = Field(default=DEFAULT_TIME_LIMIT_MS)
    output: Size = Field(default=2**30)


class Pipeline(Section):
    name: Name
    description: str = ""
    group: Name | None = None
    kind: Annotated[Kind, AnyCase] = Kind.PIPELINE
    priority: Annotated[Priority, AnyCase] = Priority.MEDIUM
    vars: dict[str, Value] = {}
    environments: dict[Name, dict[str, Value] | None] = {}
    triggers: Annotated[list[TriggerDefinition], OneOrMany] = []
    retry: Retry = Field(default_factory=Retry)
    limits: Limits = Field(default_factory=Limits)
    notify: Annotated[list[NotifyRule], OneOrMany] = []
    steps: Annotated[list[StepDefinition], Field(min_length=1, max_length=200)]

    def variables(self, environment: str) -> dict[str, Template]:
        return self.vars | (self.environments.get(environment) or {})

    def environment(self, asked: str | None, default: str) -> str:
        defined = [default, *(name for name in self.environments if name != default)]
        if asked is not None and asked not in defined:
            raise InputError(f"{self.name} has no environment {asked!r}", suggest(asked, defined))
        return asked or default

    def index_of(self, step: str) -> int:
        ids = [definition.id for definition in self.steps]
        if step not in ids:
            raise InputError(f"{self.name} has no step {step!r}", suggest(step, ids))
        return ids.index(step)

    def source_of(self, index: int) -> int | None:
        """The step whose items this one handles; None is the trigger's input."""
        if chosen := self.steps[index].from_:
            return self.index_of(chosen)
        return index - 1 if index else None

    def upstream(self, index: int) -> list[int]:
        """The steps that its items came through, nearest first."""
        source = self.source_of(index)
        return [] if source is None else [source, *self.upstream(source)]

    def depends_on_batching(self, index: int) -> bool:
        """Whether this step's writes would look new if the same records were batched otherwise."""
        step = self.steps[index]
        regrouped = bool(step.key)
        for earlier in (self.steps[other] for other in self.upstream(index)):
            if earlier.checkpoint or (step.key and earlier.makes_records and not self.is_sync):
                break
            if earlier.batch and regrouped:
                return True
            regrouped |= earlier.makes_records and not earlier.is_write and not earlier.python
        return False

    @property
    def is_sync(self) -> bool:
        return any(step.checkpoint for step in self.steps)

    @cached_property
    def traces_file_records(self) -> bool:
        """Whether a record could come again under another path, so that the ledger must say
        which file each one went into."""
        used = templates([self.steps, self.vars, self.environments])
        return self.is_sync or any(
            "run" in template.names and _RUN_ID.search(str(template.source)) for template in used
        )

    def secret_names(self, environment: str) -> set[str]:
        in_variables = (template.secrets for template in self.variables(environment).values())
        return set().union(self._secrets_of_steps, *in_variables)

    @cached_property
    def _secrets_of_steps(self) -> frozenset[str]:
        return frozenset(name for template in templates(self.steps) for name in template.secrets)

    @cached_property
    def all_secret_names(self) -> frozenset[str]:
        """Of every environment, and of the triggers too."""
        return frozenset(name for template in templates(self) for name in template.secrets)

    @cached_property
    def credentials(self) -> tuple[tuple[str, str], ...]:
        return tuple(written_credentials(self))

    @model_validator(mode="after")
    def _steps_fit_together(self) -> Self:
        earlier: list[str] = []
        for index, step in enumerate(self.steps):
            if step.id in earlier:
                raise problem(f"two steps are named {step.id!r}", "steps", index, "id")
            if step.from_ and step.from_ not in earlier:
                hint = suggest(step.from_, earlier) or ""
                raise problem(f"no earlier step is {step.from_!r}. {hint}", "steps", index, "from")
            if step.checkpoint and any(other.checkpoint for other in self.steps[:index]):
                raise problem("a pipeline can have one checkpoint", "steps", index, "checkpoint")
            copies = step.files and step.files.action == "copy"
            if copies and not any(self.steps[other].files for other in self.upstream(index)):
                raise problem("copy needs an earlier step that lists the files", "steps", index)
            in_sync = any(self.steps[other].checkpoint for other in self.upstream(index))
            harmless = step.idempotent or (step.http and step.http.method in ("PUT", "DELETE"))
            if in_sync and step.is_write and not harmless and self.depends_on_batching(index):
                raise problem(
                    "batches form differently in each run of a sync, so this step could repeat"
                    " a record. Send whole batches without a key, or put the checkpoint on the"
                    " step that splits them.",
                    *("steps", index),
                )
            earlier.append(step.id)
        return self


def templates(value: Any) -> Iterator[Template]:
    if isinstance(value, Template):
        yield value
    elif isinstance(value, BaseModel | dict | list):
        inner = vars(value) if isinstance(value, BaseModel) else value
        for child in inner.values() if isinstance(inner, dict) else inner:
            yield from templates(child)


_CREDENTIAL_KEYS = (
    *("bearer", "password", "client_secret", "token", "hmac", "private_key", "secret_key"),
    "api_key",
)


def written_credentials(value: Any) -> Iterator[tuple[str, str]]:
    """Credentials typed into the file instead of named as secrets. They are masked all the same."""
    if isinstance(value, list):
        for child in value:
            yield from written_credentials(child)
    elif isinstance(value, BaseModel):
        for key, child in vars(value).items():
            given = child.value if key == "api_key" and child else child
            if key in _CREDENTIAL_KEYS and isinstance(given, Template):
                if given.source and not given.names:
                    yield key, str(given.source)
            else:
                yield from written_credentials(child)


@dataclass(slots=True, frozen=True)
class Definition:
    """A pipeline with the text that it was read from."""

    pipeline: Pipeline
    path: Path
    source: str

    @property
    def folder(self) -> Path:
        """What the pipeline's relative paths start from."""
        return self.path.parent

    def schema_path(self, name: str) -> Path:
        """A schema is named by its file, or by the name that it was saved under."""
        if name.lower().endswith(".json"):
            return self.folder / name
        return self.folder / "schemas" / self.pipeline.name / f"{name}.json"


@lru_cache(maxsize=64)
def parse_definition(source: str, path: Path, shown_as: str | None = None) -> Definition:
    document = read_yaml(source, shown_as or path.name)
    if not isinstance(document.data, dict):
        raise InputError(f"{document.name}:1:1: this is not a pipeline", "It needs name and steps.")
    return Definition(validate(Pipeline, document.data, document.place), path, source)


def load_definition(path: Path) -> Definition:
    return parse_definition(read_text(path), path.absolute(), str(path))
