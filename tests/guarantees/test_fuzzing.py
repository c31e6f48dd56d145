"""Damaged input gets one of our own errors or a result, and an import is whole or absent."""

import json
import re
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runglass.model.errors import InputError, RunglassError
from runglass.store import runs
from tests.capture.importers import samples
from tests.capture.importers.test_journal import failed_retry
from tests.guarantees.parsers import PARSERS, SAMPLES
from tests.support.soak import scale

ODD_BYTES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"'\\,:;-+#&*!<>[]{}()%0\xff"),
    *(text.encode() for text in ("²", "٣", "İ", "\ufeff", "\u2028", "\x85", "‹a›")),
    *(b"\\ud800", b"\\U99999999", b"9" * 30, b"9" * 5000, b"1e999", b"-1", b"null", b"[]", b"{}"),
]
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**31, 2**53, 2**63, 2**64, 10**400, float("nan"), float("inf")),
    *("", " ", "\0", "\ud800", "\udc80", "‹a›", "²", "9" * 30, "a" * 3000, "http://[", "a\nb"),
    *("1970-01-01T00:00:00Z", "9998-12-31T23:59:59-23:59", "0001-01-01T00:00:00+01:00"),
    *([], [None], [[]], [["a", "b"]], {}, {"a": None}, [{"name": "\ud800", "value": "\ud800"}]),
]


@st.composite
def damaged(draw, originals):
    pieces = re.findall(rb"(?s)\w+|.", draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(pieces)))
        new = st.sampled_from(ODD_BYTES + pieces) | st.binary(max_size=2)
        pieces[at : at + draw(st.sampled_from([0, 1, 1, 3, 999]))] = draw(st.lists(new, max_size=2))
    return b"".join(pieces)


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_raises_only_our_errors(name):
    for sample in SAMPLES[name]:
        PARSERS[name](sample)

    @settings(max_examples=scale(40, 10_000))
    @given(damaged(SAMPLES[name]))
    def check(data):
        with suppress(RunglassError):
            PARSERS[name](data)

    check()


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def changed(documents, random):
    documents = json.loads(json.dumps(documents))
    for _ in range(random.randint(1, 2)):
        found = list(places(documents))
        if not found:
            break
        holder, key = random.choice(found)
        other, its_key = random.choice(found)
        if random.random() < 0.15:
            del holder[key]
        else:
            new = other[its_key] if random.random() < 0.2 else random.choice(ODD_VALUES)
            holder[key] = json.loads(json.dumps(new))
    text = "".join(json.dumps(document) + "\n" for document in documents)
    return text[: random.randrange(len(text) + 1)] if random.random() < 0.05 else text


async def originals(store, format):
    if format == "otlp":
        spans = samples.failing_trace()
        spans[1] |= {"events": [{"name": "exception", "timeUnixNano": "1"}], "links": [{}]}
        record = samples.record("a", 1, 2, severityNumber=17, severityText="error")
        return [samples.spans_document(*spans), samples.logs_document(record)]
    if format == "har":
        form = {"mimeType": "multipart/form-data; boundary=b", "params": samples.pairs(a="1")}
        reply = {"content": {"size": 2, "text": "e30=", "encoding": "base64", "mimeType": "a/b"}}
        listed = {"cookies": samples.pairs(c="1"), "queryString": samples.pairs(q="1")}
        first = samples.entry("POST", status=500, reply=reply, postData=form, **listed)
        first |= {"pageref": "a", "timings": {"connect": 2, "ssl": 1}}
        second = samples.entry(headers=samples.pairs(Authorization="Bearer abc123def456"))
        return [samples.har(first, second, pages=[{"id": "a", "title": "b"}])]
    run = await failed_retry(store)
    if format == "exported har":
        return [json.loads(await samples.exported(store, run, "har"))]
    lines = [json.loads(line) for line in (await samples.exported(store, run)).splitlines()]
    lines[0] |= {"uuid": "ab" * 16, "finished": False}
    lines[-1] |= {"resolved_at": lines[-1]["time"], "resolved_by": "a", "resolution": "b"}
    definition = {"event": "definition", "time": lines[0]["time"], "revision": 1, "source": "a"}
    return [lines[0], definition, *(line for line in lines[1:] if len(str(line)) < 5000)]


def sizes(sql):
    tables = ("runs", "steps", "transactions", "revisions", "writes", "labels", "outbox")
    return [sql.value(f"SELECT count(*) FROM {table}") for table in tables]


@pytest.mark.parametrize("format", ["har", "exported har", "otlp", "journal"])
async def test_an_import_is_whole_and_can_be_exported_or_leaves_nothing(store, format):
    documents, random = await originals(store, format), Random(format)
    outcomes = set()
    for number in range(scale(40, 4000)):
        text = changed(documents, random).replace(samples.TRACE, f"{number + 1:032x}")
        before = await store.read(sizes)
        print(text)
        try:
            found = await samples.import_all(store, text)
        except InputError:
            outcomes.add("refused")
            assert await store.read(sizes) == before
            continue
        outcomes.add("imported")
        for each in found:
            run = await store.read(runs.get, each.run.id)
            assert not run.active
            for kind in ("journal", "har", "markdown"):
                assert await samples.exported(store, run, kind)
    assert outcomes == {"imported", "refused"}
