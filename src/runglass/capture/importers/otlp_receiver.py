"""Answering OTLP/HTTP requests. The listener owns the socket, and checks the token first."""

import asyncio
import gzip
import io
import json
import zlib
from collections.abc import Mapping

from runglass.capture.importers.otlp import json_text
from runglass.capture.importers.otlp.merging import merge
from runglass.capture.importers.otlp.signals import Signals
from runglass.capture.importers.staging import Naming
from runglass.formats import media, words
from runglass.formats.jsonvalues import BOM
from runglass.model import times
from runglass.model.errors import InputError, StoreError
from runglass.store.database import Store

PATHS = ("/v1/traces", "/v1/logs", "/v1/metrics")
MAX_REQUEST_BYTES = 32 * 1000**2
"""After decompression."""
MAX_REQUEST_SIGNALS = 100_000
MAX_REQUEST_OBJECTS = 2_000_000

JSON = "application/json"
PROTOBUF = "application/x-protobuf"

_REJECTED = {"/v1/traces": "rejectedSpans", "/v1/logs": "rejectedLogRecords"}
_NO_METRICS = "runglass keeps traces and logs, and drops metrics"


class _RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def receive(
    store: Store, path: str, headers: Mapping[str, str], body: bytes
) -> tuple[int, str, bytes]:
    """The status, content type and body of the reply. 200 means that the request is on disk."""
    given, media_type = media.essence(headers.get("content-type")), _reply_type(headers)
    path = path.partition("?")[0].rstrip("/")
    try:
        if path not in PATHS:
            raise _RefusedError(404, "Send traces to /v1/traces and logs to /v1/logs")
        if media_type == JSON and given != JSON:
            raise _RefusedError(415, f"The Content-Type must be {PROTOBUF} or {JSON}")
        if path == "/v1/metrics":
            return 200, media_type, _partial_success(media_type, _NO_METRICS)
        encoding = headers.get("content-encoding", "")
        signals = await asyncio.to_thread(_signals, path, media_type, encoding, body)
        await merge(store, signals, Naming(), live=True)
    except _RefusedError as error:
        return refusal(headers, error.status, str(error))
    except InputError as error:
        return refusal(headers, 400, str(error))
    except StoreError:
        # Exporters try again after a 503.
        return refusal(headers, 503, "The store is out of reach")
    if signals.rejected:
        reply = _partial_success(media_type, signals.first_fault, _REJECTED[path], signals.rejected)
        return 200, media_type, reply
    return 200, media_type, b"{}" if media_type == JSON else b""


def refusal(headers: Mapping[str, str], status: int, message: str) -> tuple[int, str, bytes]:
    """OTLP wants every error as a `Status`, in the encoding of the request."""
    media_type = _reply_type(headers)
    return status, media_type, _status(media_type, message)


def _reply_type(headers: Mapping[str, str]) -> str:
    given = media.essence(headers.get("content-type"))
    return PROTOBUF if given in (PROTOBUF, "application/protobuf") else JSON


def _signals(path: str, media_type: str, encoding: str, body: bytes) -> Signals:
    data = _decompressed(encoding.strip().lower(), body)
    if len(data) > MAX_REQUEST_BYTES:
        raise _RefusedError(413, f"The request is over {words.size(MAX_REQUEST_BYTES)}")
    signals = Signals(times.now(), partial=True)
    if media_type == JSON:
        # Each record has braces, and those that hold nothing else would cost the most.
        if data.count(b"{") > MAX_REQUEST_OBJECTS:
            raise _RefusedError(413, f"The request has over {MAX_REQUEST_OBJECTS:,} objects")
        json_text.read_into(signals, data.removeprefix(BOM), lambda _: None)
    else:
        signals.add(_from_protobuf(path, data))
    if signals.rejected and not (signals.spans or signals.records):
        raise InputError(signals.first_fault)
    return signals


def _decompressed(encoding: str, body: bytes) -> bytes:
    try:
        if encoding == "gzip":
            return gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_REQUEST_BYTES + 1)
        if encoding == "deflate":
            stream = zlib.decompressobj()
            data = stream.decompress(body, MAX_REQUEST_BYTES + 1)
            if not stream.eof and len(data) <= MAX_REQUEST_BYTES:
                raise EOFError("it ends too soon")
            return data
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"Not valid {encoding}: {error}") from None
    if encoding not in ("", "identity"):
        raise _RefusedError(415, "The Content-Encoding must be gzip or deflate")
    return body


def _from_protobuf(path: str, data: bytes) -> object:
    """The same document that the request would have been in JSON, with ids in base64."""
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        message = (TracesData if path == "/v1/traces" else LogsData).FromString(data)
    except DecodeError as error:
        raise InputError(f"Not valid protobuf: {error}") from None
    if isinstance(message, TracesData):
        signals = sum(len(s.spans) for r in message.resource_spans for s in r.scope_spans)
    else:
        signals = sum(len(s.log_records) for r in message.resource_logs for s in r.scope_logs)
    if signals > MAX_REQUEST_SIGNALS:
        raise _RefusedError(413, f"The request has over {MAX_REQUEST_SIGNALS:,} spans or records")
    return MessageToDict(message, use_integers_for_enums=True)


def _partial_success(media_type: str, message: str, field: str = "", rejected: int = 0) -> bytes:
    """A success with a note for the sender's log. Only JSON names the count after its signal."""
    if media_type == JSON:
        counted = {field: str(rejected)} if rejected else {}
        return json.dumps({"partialSuccess": {**counted, "errorMessage": message}}).encode()
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

    partial = service.ExportTracePartialSuccess(rejected_spans=rejected, error_message=message)
    return service.ExportTraceServiceResponse(partial_success=partial).SerializeToString()


def _status(media_type: str, message: str) -> bytes:
    """A `google.rpc.Status`, whose message is field 2, as it is in a partial success."""
    if media_type == JSON:
        return json.dumps({"message": message}).encode()
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess

    return ExportTracePartialSuccess(error_message=message).SerializeToString()
