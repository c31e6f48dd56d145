import base64
import json
import re

import pytest

from runglass.capture.importers.otlp import merging
from runglass.formats.curl import command_for
from runglass.model.errors import InputError
from runglass.model.status import Level, Status
from runglass.model.transactions import BodyState
from runglass.store import logs, payloads, runs, transactions
from tests.capture.importers.samples import (
    START,
    attributes,
    failing_trace,
    import_all,
    imported,
    logs_document,
    record,
    rows,
    span,
    spans_document,
)
from tests.support.factories import everything_stored, messages


def with_base64_ids(text):
    def encoded(found):
        return f'{found[1]}"{base64.b64encode(bytes.fromhex(found[2])).decode()}"'

    return re.sub(r'(Id": )"([0-9a-f]+)"', encoded, text)


WHOLE = json.dumps(spans_document(*failing_trace()))
APART = [json.dumps(spans_document(one)) for one in reversed(failing_trace())]
SPELLINGS = {
    "one document": WHOLE,
    "one a line": "\r\n\r\n".join(APART),
    "run together": "".join(APART),
    "an array": f"[\n{','.join(APART)}]",
    "twice": f"{WHOLE}\n{WHOLE}",
    "with metrics": f'{{"resourceMetrics": []}}\n{WHOLE}',
    "old keys": WHOLE.replace("scopeSpans", "instrumentationLibrarySpans"),
    "tempo": WHOLE.replace("resourceSpans", "batches"),
    "snake case": re.sub(r"(?<=[a-z])[A-Z](?=\w*\":)", lambda m: f"_{m[0].lower()}", WHOLE),
    "base64 ids": with_base64_ids(WHOLE),
    "upper-case ids": WHOLE.replace("5b5b", "5B5B"),
    "numbers": re.sub(r'"(\d{19})"', r"\1", WHOLE),
    "enum names": WHOLE.replace('"code": 2', '"code": "STATUS_CODE_ERROR"').replace(
        '"kind": 3', '"kind": "SPAN_KIND_CLIENT"'
    ),
    "nulls": WHOLE.replace('"attributes": []', '"attributes": null').replace("{}", "null"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
async def test_a_trace_is_a_run_however_it_is_written(store, spelling):
    run = await imported(store, SPELLINGS[spelling])
    assert (run.name, run.group, run.status) == ("nightly", "shop", Status.FAILED)
    assert (run.queued_at, run.duration_ms) == (START, 100)
    assert (run.error, run.failed_step, run.failed_call) == ("POST /invoices → 429", 4, 1)
    assert [(s.name, s.parent, s.status) for s in await store.read(runs.steps, run)] == [
        ("nightly", None, "failed"),
        ("fetch", 1, "success"),
        ("push", 1, "failed"),
        ("POST", 3, "failed"),
    ]
    assert [found.changed for found in await import_all(store, WHOLE)] == [False]
    assert rows(store, "outbox") == []


async def test_a_failure_that_the_job_survived_is_a_warning(store):
    run = await imported(store, spans_document(span(1, "job"), span(2, "try", 1, (1, 2), "busy")))
    assert (run.status, run.error) == (Status.WARNINGS, "try: busy")


@pytest.mark.parametrize(
    ("name", "values", "job", "status"),
    [
        ("GET", {"http.method": "GET", "http.url": "http://erp/a/7"}, "GET erp", "success"),
        ("dag_run.etl", {}, "etl", "success"),
        ("workflow.execute", {"n8n.workflow.name": "Leads"}, "Leads", "success"),
        ("run/mail", {"celery.task_name": "mail", "celery.state": "FAILURE"}, "mail", "failed"),
        ("BUILD site", {"ci.pipeline.run.result": "ABORTED"}, "site", "stopped"),
        ("RUN", {"cicd.pipeline.name": "ci", "cicd.pipeline.result": "skip"}, "ci", "skipped"),
        ("amber-otter", {"prefect.run.type": "flow"}, "shop", "success"),
        ("amber-otter", {"prefect.run.type": "flow", "prefect.flow.name": "etl"}, "etl", "success"),
    ],
)
async def test_engines_name_their_runs_and_report_their_results(store, name, values, job, status):
    run = await imported(store, spans_document(span(1, name, values=values)))
    assert (run.name, run.status) == (job, status)


async def test_curl_says_what_the_trace_did_not_carry(store):
    old_names = {
        "http.method": "PUT",
        "net.peer.name": "erp",
        "net.peer.port": 8080,
        "http.target": "/a?b",
    }
    run = await imported(
        store, spans_document(span(1, "PUT", kind=3, values=old_names, error="refused"))
    )
    call = await store.read(transactions.get, run.id, 1)
    assert (call.request.url, call.error) == ("http://erp:8080/a?b", "refused")
    assert call.request.body.state is BodyState.MISSING
    notes = " ".join(command_for(call).notes)
    assert re.search("never recorded.*none of the request's headers.*whole URL", notes)


async def test_secrets_in_attributes_events_and_errors_are_masked(store):
    values = {
        "http.request.method": "GET",
        "url.full": "http://h/?api_key=leak-in-url",
        "http.request.header.x_api_key": ["leak-in-header"],
        "http.response.header.set-cookie": ["a=leak1", "b=leak2"],
        "process.command_args": ["job", "--password", "leak3"],
        "db.password": "leak4",
    }
    events = [{"name": "login", "attributes": attributes({"user.password": "leak5 leak6"})}]
    spans = [
        span(1, "job token=leak7", error="bad url http://me:leak8@h/ for leak-in-header"),
        span(2, "GET", 1, kind=3, values=values, events=events, error="password=leak9"),
    ]
    run = await imported(store, spans_document(*spans))
    assert re.findall(rb".{0,20}leak.{0,9}", everything_stored(store.home)) == []
    assert (
        json.loads((await store.read(payloads.get, run.id, 2)).data)["db.password"]
        == "‹password_2›"
    )


async def test_events_and_records_are_lines_of_their_step(store):
    thrown = {
        "exception.type": "KeyError",
        "exception.message": "id",
        "exception.stacktrace": "  at a",
    }
    events = [
        {"name": "exception", "timeUnixNano": (START + 4) * 10**6, "attributes": attributes(thrown)}
    ]
    slow = record("slow", 2, span=1, severityNumber=13, attributes=attributes({"rows": 3}))
    documents = [logs_document(slow, slow), spans_document(span(1, "job", error="", events=events))]
    run = await imported(store, documents)
    assert run.error == "job: KeyError: id"
    assert [
        (line.level, line.message, line.step) for line in await store.read(logs.read, run.id, 0, 9)
    ] == [
        (Level.WARNING, "slow rows=3", 1),
        (Level.WARNING, "slow rows=3", 1),
        (Level.ERROR, "KeyError: id", 1),
        (Level.ERROR, "  at a", 1),
        (Level.ERROR, "job failed after 10 ms: KeyError: id", 1),
    ]


async def test_records_without_a_trace_make_a_run_for_each_service_and_a_file_may_grow(store):
    documents = [
        logs_document(record("a"), record("b", span=7)),
        logs_document(record("down", severityText="FATAL"), service="erp"),
    ]
    shop, erp = (found.run for found in await import_all(store, documents))
    assert (shop.name, shop.status, erp.name, erp.status, erp.error) == (
        "shop",
        "success",
        "erp",
        "warnings",
        "down",
    )
    await import_all(store, [*documents, logs_document(record("c", 5))])
    assert (await messages(store, shop.id), len(rows(store, "runs"))) == (["a", "b", "c"], 2)


async def test_a_large_file_is_saved_in_turns_between_which_others_write(store, monkeypatch):
    def trace(n, *numbers):
        return spans_document(*(span(k, f"job-{n}", k - 1, traceId=f"{n:032x}") for k in numbers))

    commit, held = store.commit, []

    async def with_a_rival(*arguments):
        held.append(len(rows(store, "runs")))
        if len(held) == 2:
            await import_all(store, [trace(3, 3)])
        return await commit(*arguments)

    monkeypatch.setattr(merging, "_PARTS_IN_A_TURN", 4)
    monkeypatch.setattr(store, "commit", with_a_rival)
    found = await import_all(store, [trace(n, 1, 2) for n in range(1, 6)])
    assert [(each.run.name, each.changed) for each in found] == [
        (f"job-{n}", True) for n in range(1, 6)
    ]
    assert held == [0, 2, 2, 3, 4]
    assert len(rows(store, "trace_parts")) == 11


async def test_tokens_come_from_model_calls(store):
    usage = {"gen_ai.usage.input_tokens": 3, "gen_ai.usage.output_tokens": 4}
    agent = span(1, "agent", values={**usage, "gen_ai.operation.name": "invoke_agent"})
    assert (
        await imported(store, spans_document(agent, span(2, "chat", 1, values=usage)))
    ).tokens == 7


def nested(depth):
    value = {"stringValue": "a"}
    for _ in range(depth):
        value = {"arrayValue": {"values": [value]}}
    return value


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"resourceSpans": [', "Not valid JSON at line 2, column 20"),
        ('{"resourceSpans": 3}', "Line 2: resourceSpans: Expected array, got int"),
        ('{"level": "info"}', "Line 2: This JSON has no resourceSpans"),
        (spans_document(span(1, "a", traceId="")), "Line 2: The span 'a' has no traceId"),
        (spans_document(span(1, "a", spanId="what?")), "Line 2: 'what.' is not an id"),
        (spans_document(span(1, "a", endTimeUnixNano=-1)), "Line 2: -1 is not a time"),
        (
            logs_document(record("a", body=nested(40))),
            "Line 2: A value is nested more than 32 deep",
        ),
        ("[" * 100_000, "The JSON is nested too deeply"),
    ],
    ids=range(8),
)
async def test_a_bad_document_keeps_the_whole_file_out(store, last, message):
    with pytest.raises(InputError, match=message):
        await imported(store, f"{WHOLE}\n{last if isinstance(last, str) else json.dumps(last)}")
    assert rows(store, "runs") == []
