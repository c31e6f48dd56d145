"""The steps of a pipeline file."""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from runglass.config.expressions import Template
from runglass.config.file_steps import S3, Files, Publish, Records, Sftp
from runglass.config.http_step import Http
from runglass.config.step_fields import (
    Condition,
    ItemName,
    Items,
    Picked,
    Reaction,
    Statuses,
    Text,
    Value,
)
from runglass.config.validation import AnyCase, Duration, Name, Section, problem
from runglass.config.yaml_source import SourceText
from runglass.model.errors import suggest
from runglass.model.status import Category

STEP_TYPES = (
    *("http", "map", "filter", "batch", "file", "sftp", "s3"),
    *("command", "python", "check", "publish"),
)
ERROR_TYPES = (
    *("connection", "timeout", "certificate", "expression", "schema", "format"),
    *("not_found", "denied", "command", "code", "limit"),
)
STEP_KEYS_INSIDE = ("key", "idempotent", "not_applied", "on_error")
"""They belong to the step, and read just as well beside `url` or `run`."""
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
_OPTIONS_WITH_C = r"(?=(?:.* )?-[A-Za-z]*c)(?>(?:[-+][A-Za-z]*[oO] \w+|[-+][\w-]*)(?: |$))+"


class Command(Records):
    run: Annotated[list[Text], Field(min_length=1)]
    cwd: Text | None = None
    env: dict[str, Text] = {}
    stdin: Text | None = None
    output: Annotated[Literal["log", "json", "jsonl", "csv", "text"], AnyCase] = "log"
    timeout: Duration | None = None
    writes: bool = True

    @classmethod
    def expand_shorthand(cls, data: Any) -> Any:
        data = data if isinstance(data, dict) else {"run": data}
        run = data.get("run")
        return data | {"run": list(_words(run))} if isinstance(run, str) else data

    @model_validator(mode="after")
    def _data_is_never_code(self) -> Self:
        words = [str(word.source) for word in self.run]
        for index, word in enumerate(self.run):
            if word.names - {"vars"} and (index == 0 or _leads_to_script(words[:index])):
                raise problem(
                    "data can't name the program or be part of a shell script."
                    ' Pass it as an argument or in env, and use "$1" or "$NAME".'
                )
        return self


def _leads_to_script(words: list[str]) -> bool:
    """Whether a shell would run the next word, as after `sh -c`, `sh -ce` or `bash -c -x --`."""
    shells = [index for index, word in enumerate(words) if PurePath(word).name in _SHELLS]
    if not shells:
        return False
    only_options = (re.fullmatch(_OPTIONS_WITH_C, " ".join(words[at + 1 :])) for at in shells)
    return bool(re.fullmatch(r"-[a-z]*c", words[-1]) or any(only_options))


def _words(line: str) -> Iterator[str]:
    """Split before rendering, so that an expression's value is always one argument."""
    expressions = iter(re.findall(r"\{\{.*?\}\}", line, re.S))
    lexer = shlex.shlex(re.sub(r"\{\{.*?\}\}", "\0", line, flags=re.S), posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        for word in lexer:
            if word in ("|", "||", "&&", ";", ">", ">>", "<", "2>&1"):
                raise problem(f"{word} needs a shell. Write the command as [sh, -c, '…'].")
            restored = re.sub("\0", lambda _: next(expressions), word)
            yield SourceText.at(restored, getattr(line, "place", "command"))
    except ValueError as error:
        raise problem(str(error).lower()) from None


class Python(Section):
    function: Annotated[str, Field(pattern=r"^[^:]+:\w+$")]
    args: dict[str, Value] = {}
    writes: bool = True

    main_key = "function"


class Check(Section):
    that: Condition
    finding: Text | None = None
    evidence: Value | None = None

    main_key = "that"


class Checkpoint(Section):
    cursor: Picked
    start: Value = Template(None)

    main_key = "cursor"


class StepDefinition(Section):
    id: Name
    description: str | None = None
    from_: Annotated[Name | None, Field(alias="from")] = None
    http: Http | None = None
    map: Value | None = None
    filter: Condition | None = None
    batch: Annotated[int, Field(ge=1, le=100_000)] | None = None
    file: Files | None = None
    sftp: Sftp | None = None
    s3: S3 | None = None
    command: Command | None = None
    python: Python | None = None
    check: Check | None = None
    publish: Publish | None = None
    schema_: Annotated[str | None, Field(alias="schema")] = None
    items: Items | None = None
    on_error: Annotated[dict[str, Reaction], WithJsonSchema({"type": ["string", "object"]})] = {}
    key: ItemName | None = None
    idempotent: bool | None = None
    not_applied: Statuses = frozenset()
    checkpoint: Checkpoint | None = None

    @classmethod
    def expand_shorthand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = dict(data)
        if isinstance(data.get("on_error"), str):
            data["on_error"] = {"default": data["on_error"]}
        for kind in ("http", "command", "python"):
            if isinstance(data.get(kind), dict):
                data[kind] = dict(data[kind])
                for key in data[kind].keys() & set(STEP_KEYS_INSIDE):
                    return cls.expand_shorthand({key: data[kind].pop(key)} | data)
        return data

    @cached_property
    def type(self) -> str:
        return self.one_of(*STEP_TYPES)

    @property
    def files(self) -> Files | None:
        return self.publish.files if self.publish else self.file or self.sftp or self.s3

    @property
    def split(self) -> Template | None:
        """The expression that makes many items of one result."""
        return (self.http and self.http.items) or self.items

    @property
    def is_paged(self) -> bool:
        return bool(self.http and (self.http.next or self.http.cursor))

    @cached_property
    def goes_outside(self) -> bool:
        return self.type not in ("map", "filter", "batch", "check")

    @property
    def makes_records(self) -> bool:
        """Whether its items may be new source records, each known by its own content."""
        reads_files = self.files is not None and not self.is_write
        prints = self.command is not None and self.command.output not in ("log", "text")
        many = self.split or self.is_paged or self.python or reads_files or prints
        return bool(many or self.checkpoint)

    @cached_property
    def is_write(self) -> bool:
        if self.http:
            return self.http.is_write
        if self.files:
            return self.files.action in ("write", "copy")
        return self.may_change_things and not self.idempotent

    @property
    def may_change_things(self) -> bool:
        """For a command or function. An idempotent one needs no ledger, but no dry run runs it."""
        code = self.command or self.python
        return code is not None and code.writes

    @property
    def is_repeatable(self) -> bool:
        """Whether a write of unknown outcome may be sent again unasked."""
        if self.idempotent is not None:
            return self.idempotent
        if self.http:
            return self.http.method in ("PUT", "DELETE") or bool(self.http.idempotency_key)
        return self.files is not None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.schema_ and self.type != "map":
            raise problem("only a map step takes a schema", "schema")
        moves_files = self.files is not None and self.files.action != "read"
        if self.items and (moves_files or self.type in ("filter", "batch", "check")):
            raise problem("this step has no result to split. Add a map step with items", "items")
        if self.key and not self.goes_outside:
            raise problem("a key belongs on the step that writes", "key")
        if self.key and self.files and self.files.write:
            raise problem("a file is known by its records, and takes no key", "key")
        if self.checkpoint and self.is_write:
            raise problem("a checkpoint belongs on the step that reads", "checkpoint")
        known = ("default", *Category, *ERROR_TYPES, "4xx", "5xx")
        for key in self.on_error:
            if key not in known and not re.fullmatch(r"\d{3}", key):
                hint = suggest(key, known) or f"Use a status, or one of {', '.join(known)}."
                raise problem(f"{key!r} is not a type of error. {hint}", "on_error", key)
        self.one_of(*STEP_TYPES)
        return self
