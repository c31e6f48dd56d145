"""The `http` step of a pipeline file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from runglass.config.expressions import Template
from runglass.config.step_fields import (
    Credential,
    Items,
    Keys,
    NextPage,
    Picked,
    Rate,
    Statuses,
    Text,
    Value,
)
from runglass.config.validation import AnyCase, Duration, Section, problem
from runglass.model import times
from runglass.model.transactions import READ_METHODS

_BODIES = ("json_", "form", "body", "multipart")


class Basic(Section):
    username: Text
    password: Credential = Template("")

    @classmethod
    def expand_shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict) and "user" in data:
            return {("username" if key == "user" else key): value for key, value in data.items()}
        return data


class ApiKey(Section):
    value: Credential
    header: str = "X-API-Key"
    query: str | None = None


class OAuth2(Section):
    token_url: Text
    client_id: Credential
    client_secret: Credential
    scope: Text | None = None
    audience: Text | None = None
    send_in: Annotated[Literal["header", "body"], AnyCase] = "header"


class Auth(Section):
    bearer: Credential | None = None
    basic: Basic | None = None
    api_key: ApiKey | None = None
    oauth2: OAuth2 | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.one_of("bearer", "basic", "api_key", "oauth2")
        return self


class CursorPages(Section):
    param: str
    value: Picked


class Part(Section):
    value: Value | None = None
    file: Text | None = None
    filename: Text | None = None
    type: str | None = None

    main_key = "value"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self.one_of("value", "file")
        return self


class Http(Section):
    url: Text
    method: Annotated[
        str, BeforeValidator(lambda word: str(word).upper()), Field(pattern=r"^[A-Za-z-]+$")
    ] = "GET"
    query: Keys | None = None
    headers: dict[str, Text] = {}
    auth: Auth | None = None
    json_: Annotated[Value | None, Field(alias="json")] = None
    form: Keys | None = None
    body: Text | None = None
    multipart: dict[str, Part] | None = None
    accept: Statuses = frozenset(range(200, 300))
    timeout: Duration = 30 * times.SECOND
    items: Items | None = None
    next: NextPage | None = None
    cursor: CursorPages | None = None
    max_pages: Annotated[int, Field(ge=1)] = 10_000
    rate: Rate | None = None
    parallel: Annotated[int, Field(ge=1, le=64)] = 1
    idempotency_key: bool | str = False
    writes: bool | None = None
    ca_file: Text | None = None

    @field_validator("body", mode="before")
    @classmethod
    def _body_is_text(cls, body: Any) -> Any:
        if isinstance(body, dict | list):
            raise problem("body takes text. To send fields, write json or form in its place.")
        return body

    @property
    def is_write(self) -> bool:
        return self.method not in READ_METHODS if self.writes is None else self.writes

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for keys in (_BODIES, ("next", "cursor")):
            if any(getattr(self, key) is not None for key in keys):
                self.one_of(*keys)
        if "method" not in self.model_fields_set and any(getattr(self, key) for key in _BODIES):
            # As a GET it would pass for a read: sent in a dry run, and kept in no ledger.
            raise problem("a request with a body must give its method, like method: POST")
        if self.is_write and (self.next or self.cursor):
            raise problem(f"a {self.method} with pages must say that it only reads: writes: false")
        return self
