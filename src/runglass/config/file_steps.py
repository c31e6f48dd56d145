"""The `file`, `sftp`, `s3` and `publish` steps of a pipeline file."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from runglass.config.expressions import Template
from runglass.config.step_fields import Credential, Format, Text
from runglass.config.validation import AnyCase, Duration, OneOrMany, Section, problem
from runglass.formats.records import Layout
from runglass.model import times

PLACES = ("file", "sftp", "s3")
_ACTIONS = ("list", "read", "write", "copy_")


def _delimiter(value: Any) -> str:
    character = "\t" if value in ("\\t", "tab") else value
    if not isinstance(character, str) or len(character) != 1 or character in '"\r\n':
        raise problem(f'{value!r} cannot separate cells. Write it like ";" or tab.')
    return character


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise problem(f"there is no encoding {name!r}") from None
    return name


class Records(Section):
    """How to read and write records, where a file or a command's output leaves it open."""

    delimiter: Annotated[str, BeforeValidator(_delimiter)] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    columns: Annotated[tuple[str, ...], OneOrMany] | None = None
    header_line: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    units_row: Annotated[Literal["skip", "keep"], AnyCase] | None = None
    total_row: Annotated[Literal["skip", "keep"], AnyCase] | None = None
    short_rows: Annotated[Literal["pad"], AnyCase] | None = None

    def layout(self, format: str, **defaults: str | None) -> Layout:
        given = {name: getattr(self, name) or defaults.get(name) for name in Records.model_fields}
        return Layout(format, **given)  # type: ignore[arg-type]


class Files(Records):
    """What all places that hold files can do."""

    list: Text | None = None
    read: Text | None = None
    write: Text | None = None
    copy_: Annotated[Text | None, Field(alias="copy")] = None
    format: Format | None = None

    @property
    def action(self) -> str:
        return self.one_of(*_ACTIONS).rstrip("_")

    @property
    def path(self) -> Template:
        chosen: Template = getattr(self, self.one_of(*_ACTIONS))
        return chosen

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        self.one_of(*_ACTIONS)
        return self


class Sftp(Files):
    host: Text
    port: Text = Template(22)
    username: Text
    password: Credential | None = None
    private_key: Text | None = None
    key_file: Text | None = None
    known_hosts: Text | None = None
    timeout: Duration = 30 * times.SECOND


class S3(Files):
    bucket: Text
    endpoint: Text | None = None
    region: Text | None = None
    access_key: Credential | None = None
    secret_key: Credential | None = None
    timeout: Duration = 30 * times.SECOND


class Publish(Section):
    file: Files | None = None
    sftp: Sftp | None = None
    s3: S3 | None = None

    @property
    def files(self) -> Files:
        chosen: Files = getattr(self, self.one_of(*PLACES))
        return chosen

    @model_validator(mode="after")
    def _writes(self) -> Self:
        if self.files.action not in ("write", "copy"):
            raise problem("publish can only write or copy")
        return self
