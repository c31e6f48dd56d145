"""Small files of each format, and ways to import them."""

import json

from runglass.actions.exporting import export
from runglass.capture.importers.files import import_file
from tests.support import direct

TRACE = "5b" * 16
START = 1_767_261_600_000


def pairs(**named):
    return [{"name": name.replace("_", "-"), "value": value} for name, value in named.items()]


def entry(method="GET", url="http://127.0.0.1:9/a", status=200, second=0, reply=None, **request):
    return {
        "startedDateTime": f"2026-01-01T10:00:{second:02}.000Z",
        "time": 12.5,
        "request": {"method": method, "url": url, **request},
        "response": {"status": status, **(reply or {})},
    }


def har(*entries, **more):
    return {"log": {"version": "1.2", "entries": list(entries), **more}}


def attributes(values):
    def typed(value):
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(member) for member in value]}}
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    return [{"key": key, "value": typed(value)} for key, value in values.items()]


def span(number, name, parent=0, during=(0, 10), error=None, values=None, **more):
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str((START + during[0]) * 10**6),
        "endTimeUnixNano": str((START + during[1]) * 10**6),
        "attributes": attributes(values or {}),
        "status": {} if error is None else {"code": 2, "message": error},
        **more,
    }


def record(message, at=0, span=0, **more):
    ids = {"traceId": TRACE, "spanId": f"{span:016x}"} if span else {}
    time = str((START + at) * 10**6)
    return {"timeUnixNano": time, "body": {"stringValue": message}, **ids, **more}


def spans_document(*spans, service="shop"):
    resource = {"attributes": attributes({"service.name": service})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def logs_document(*records, service="shop"):
    resource = {"attributes": attributes({"service.name": service})}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": list(records)}]}]}


def failing_trace():
    call = {
        "http.request.method": "POST",
        "url.full": "http://127.0.0.1:9/invoices",
        "http.response.status_code": 429,
    }
    return [
        span(1, "nightly", during=(0, 100), error=""),
        span(2, "fetch", 1, (5, 20)),
        span(3, "push", 1, (30, 90), error="gave up"),
        span(4, "POST", 3, (40, 80), error="", values=call, kind=3),
    ]


def saved(store, content, name="sample"):
    path = store.home.path.parent / name
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return str(path)


async def import_all(store, content, name="sample"):
    return await import_file(store, saved(store, content, name))


async def imported(store, content, name="sample"):
    (only,) = await import_all(store, content, name)
    return only.run


async def exported(store, run, format="journal"):
    blocks = []
    await export(store, run, format, blocks.append)
    return b"".join(blocks)


def rows(store, table, columns="*"):
    query = f"SELECT {columns} FROM {table}"
    return direct.blocking(store.home, lambda sql: sql.rows(query), address=store.address)
