"""The `file`, `sftp`, `s3` and `publish` steps of a pipeline file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from runglass.config.expressions import Template
from runglass.config.step_fields import Format, Text
from runglass.config.validation import (
    Duration,
    OneOrMany,
    Section,
    problem,
)
from runglass.model import times

PLACES = ("file", "sftp", "s3")


class Files(Section):
    """What all places that hold files can do."""

    list: Text | None = None
    read: Text | None = None
    write: Text | None = None
    copy_: Annotated[Text | None, Field(alias="copy")] = None
    format: Format | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    encoding: str | None = None
    total_row: Literal["skip", "keep"] | None = None
    columns: Annotated[tuple[str, ...], OneOrMany] | None = None

    @property
    def action(self) -> str:
        return self.one_of("list", "read", "write", "copy_").rstrip("_")

    @property
    def path(self) -> Template:
        chosen: Template = getattr(self, self.one_of("list", "read", "write", "copy_"))
        return chosen

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        self.one_of("list", "read", "write", "copy_")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise problem(f"there is no encoding {self.encoding!r}", "encoding") from None
        return self


class Sftp(Files):
    host: Text
    port: Text = Template(22)
    username: Text
    password: Text | None = None
    private_key: Text | None = None
    key_file: Text | None = None
    known_hosts: Text | None = None
    timeout: Duration = 30 * times.SECOND


class S3(Files):
    bucket: Text
    endpoint: Text | None = None
    region: Text | None = None
    access_key: Text | None = None
    secret_key: Text | None = None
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
