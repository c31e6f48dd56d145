"""A journal's lines. Its writer and its reader share these, so that they cannot drift apart."""

from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from runglass.model.masks import Mask
from runglass.model.operations import Outcome, WriteState
from runglass.model.status import Category, Kind, Priority, Status, Trigger
from runglass.model.transactions import Body, BodyState, Headers

VERSION = 1
"""Raised when an older runglass would misread a journal. A new field alone does not raise it."""

FLAGS = ("dry_run",)
"""The only details that travel with a run. Others may be sealed, or say what to execute."""

Count = Annotated[int, Meta(ge=0, le=2**53)]
Milliseconds = Annotated[float, Meta(ge=0, le=2**53)]
Name = Annotated[str, Meta(max_length=1000)]


class _Part(Struct, omit_defaults=True, kw_only=True, gc=False):
    pass


class Content(_Part):
    """Bytes: as `text` if they are UTF-8, else as `base64`."""

    text: str | None = None
    base64: bytes | None = None
    state: BodyState = BodyState.WHOLE
    original_size: Count | None = None

    @classmethod
    def of(cls, body: Body) -> Self:
        content = cls(state=body.state, original_size=body.original_size)
        try:
            content.text = body.data.decode() or None
        except UnicodeDecodeError:
            content.base64 = body.data
        return content

    def body(self) -> Body:
        data = self.base64 or (self.text or "").encode()
        return Body(data, self.state, original_size=self.original_size)


class Origin(_Part):
    """What has a meaning only in the home that recorded the run."""

    id: Count
    revision: Count | None = None
    retry_of: Count | None = None
    retried_in: Count | None = None
    rerun_of: Count | None = None
    retry_number: Count = 0
    retry_limit: Count = 0


class _Line(Struct, omit_defaults=True, tag_field="event", gc=False):
    time: str


class Version(Struct):
    event: str
    version: int


class Header(_Line, tag="journal", kw_only=True):
    version: int
    name: Annotated[str, Meta(min_length=1)]
    group: str | None = None
    kind: Kind
    environment: str
    trigger: Trigger
    priority: Priority
    from_step: Name | None = None
    uuid: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
    finished: bool
    origin: Origin
    flags: list[Name] = []


class Defined(_Line, tag="definition"):
    """The pipeline's file as it was for the run, with secrets masked. It is only ever shown."""

    revision: Annotated[int, Meta(ge=1, lt=2**31)]
    source: Annotated[str, Meta(max_length=4_000_000)]


class Started(_Line, tag="run_started"):
    host: Name | None = None


class Finished(_Line, tag="run_finished"):
    status: Status
    error: str | None = None
    failure_category: Category | None = None
    failed_step: Count | None = None
    failed_call: Count | None = None
    exit_code: Annotated[int, Meta(ge=-(2**32), le=2**32)] | None = None
    cpu_ms: Count | None = None
    attempt: Count = 1
    attempt_limit: Count = 1
    data_bytes: Count = 0
    tokens: Count | None = None
    ok_operations: Count = 0
    failed_operations: Count = 0
    unknown_writes: Count = 0
    resolved_at: str | None = None
    resolved_by: Name | None = None
    resolution: Annotated[str, Meta(max_length=20_000)] | None = None


class Unfinished(Finished, tag="run_unfinished"):
    pass


class InStep(_Line):
    step: str | None = None
    step_number: Count = 0


class StepStarted(InStep, tag="step_started", kw_only=True):
    type: str


class StepFinished(InStep, tag="step_finished", kw_only=True):
    status: Status
    error: str | None = None
    items_in: Count = 0
    items_out: Count = 0
    items_failed: Count = 0
    type: str
    source: Count | None = None
    parent: Count | None = None
    started_at: str | None = None
    finished_at: str | None = None


class StepUnfinished(StepFinished, tag="step_unfinished"):
    pass


class Logged(InStep, tag="log", kw_only=True):
    level: Literal["debug", "info", "warning", "error"]
    message: str
    call: Count | None = None
    continued: bool = False


class Produced(InStep, tag="payload", kw_only=True):
    n: Count
    label: str = ""
    media_type: Name
    body: Content
    masks: list[Mask] = []


class Handled(InStep, tag="item", kw_only=True):
    n: Count
    item: str
    outcome: Outcome
    error_type: str | None = None
    detail: str | None = None
    call: Count | None = None
    is_write: bool = False


class Reply(_Part):
    status: Annotated[int, Meta(ge=-1, le=2**31)]
    reason: str = ""
    http_version: Name = ""
    headers: Headers = []
    body: Content | None = None


class Called(InStep, tag="call", kw_only=True):
    n: Count
    method: str
    url: str
    failed: bool = False
    error: str | None = None
    headers: Headers = []
    body: Content | None = None
    response: Reply | None = None
    duration_ms: Milliseconds | None = None
    timings: dict[str, float] = {}
    protocol: Name = "http"
    attempt: Count = 1
    notes: list[str] = []
    masks: list[Mask] = []


class Written(_Line, tag="write", kw_only=True):
    step: Name
    item: str
    state: WriteState
    idempotent: bool = False
    call: Count | None = None
    note: str | None = None


Event = (
    Defined
    | Started
    | Finished
    | Unfinished
    | StepStarted
    | StepFinished
    | StepUnfinished
    | Logged
    | Produced
    | Handled
    | Called
    | Written
)
