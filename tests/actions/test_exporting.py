import json
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from runglass.actions.exporting import export, file_name
from runglass.formats.curl import command_for
from runglass.model.errors import InputError
from runglass.model.runs import Step
from runglass.model.status import Level, Status
from runglass.model.transactions import Body, BodyState, Request, Transaction
from runglass.store import lifecycle, transactions
from tests.capture.importers.samples import START, exported, imported
from tests.support.direct import blocking
from tests.support.factories import add_run, call

AWKWARD = "<b>x</b> [a](http://h) *b* _c_ `d` | ``` &amp; ~~e~~"


def fill(recording):
    recording.masker.declare("ERP_TOKEN", "very-secret-1")
    recording.emit(Step(1, AWKWARD, "http", Status.FAILED, error=AWKWARD))
    recording.log(Level.INFO, "```\n# not a title")
    missing = Request("PUT", "http://h/b", [], Body(state=BodyState.MISSING, original_size=5))
    for one in (
        call(url="http://h/a?b=1&c=", reply=b"\x89PNG\xff", timings={"connect": 2.0, "tls": 3.0}),
        call(
            "POST",
            status=429,
            headers=[("Authorization", "Bearer very-secret-1")],
            body=b"```",
            reply=b'{"message": "Slow down"}',
        ),
        Transaction(missing, START, error="refused", failed=True),
        call("PUT", "sftp://h/a", protocol="sftp"),
    ):
        recording.transaction(replace(one, step=1, duration_ms=9.0))


@pytest.fixture
async def run(store):
    end = {"error": AWKWARD, "failed_step": 1, "failed_call": 2}
    return await add_run(store, AWKWARD, Status.FAILED, fill=fill, end=end)


async def test_har_has_every_field_that_its_specification_requires(store, run):
    data = await exported(store, run, "har")
    assert b"very-secret" not in data
    log = json.loads(data)["log"]
    assert (log["version"], log["creator"]["name"], len(log["entries"])) == ("1.2", "runglass", 3)
    assert "Left out: 1 call" in log["comment"]
    shared = {"httpVersion", "cookies", "headers", "headersSize", "bodySize"}
    for entry in log["entries"]:
        assert entry.keys() >= {"startedDateTime", "time", "cache"}
        assert entry["pageref"] == log["pages"][0]["id"]
        assert entry["request"].keys() >= shared | {"method", "url", "queryString"}
        assert entry["response"].keys() >= shared | {"status", "statusText", "redirectURL"}
        assert entry["response"]["content"].keys() >= {"size", "mimeType"}
        assert min(entry["timings"][phase] for phase in ("send", "wait", "receive")) >= 0
    first = log["entries"][0]
    assert first["request"]["queryString"] == [
        {"name": "b", "value": "1"},
        {"name": "c", "value": ""},
    ]
    assert (first["timings"]["connect"], first["response"]["content"]["encoding"]) == (5, "base64")


async def test_an_exported_har_reads_back_with_its_masks_and_gaps(store, run):
    copy = await imported(store, await exported(store, run, "har"))
    for n in (1, 2, 3):
        before, after = [await store.read(transactions.get, one.id, n) for one in (run, copy)]
        assert (after.request, after.masks, after.failed, after.sealed) == (
            before.request,
            before.masks,
            before.failed,
            None,
        )
        assert (after.response and after.response.body) == (
            before.response and before.response.body
        )


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:hunter22@h:8/é?token=abc", "https://h:8/%C3%A9?token=%E2%80%B9token%E2%80%BA"),
        ("wss://h/live", "wss://h/live"),
        ("https://bücher.example:8/a", "https://xn--bcher-kva.example:8/a"),
        (
            "https://‹shop›.example/",
            "http://unknown.invalid/https://%E2%80%B9shop%E2%80%BA.example/",
        ),
        ("/no/host", "http://unknown.invalid/no/host"),
        ("data:,a b", "http://unknown.invalid/data:,a%20b"),
    ],
)
async def test_har_holds_only_urls_that_other_programs_accept(store, url, shown):
    sent = call(url=url, headers=[("X-Odd", "caf\udce9")])
    run = await add_run(store, fill=lambda recording: recording.transaction(sent))
    data = await exported(store, run, "har")
    request = json.loads(data)["log"]["entries"][0]["request"]
    assert (request["url"], request["headers"][0]["value"]) == (shown, "caf?")
    copy = await imported(store, data)
    before, after = [await store.read(transactions.get, one.id, 1) for one in (run, copy)]
    assert (after.request.url, after.masks) == (before.request.url, before.masks)


async def test_a_run_without_calls_is_still_valid_har(store):
    assert json.loads(await exported(store, await add_run(store), "har"))["log"]["entries"] == []


async def test_the_note_has_the_cause_and_a_safe_command_and_keeps_text_as_text(store, run):
    note = (await exported(store, run, "markdown")).decode()
    assert "very-secret" not in note
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(note)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    texts = [child.content for child in inline]
    assert texts[0] == f"Run {run.id}: {AWKWARD}"
    assert any(text.startswith(AWKWARD) and "Slow down" in text for text in texts)
    command, reply, log = (token.content for token in tokens if token.type == "fence")
    assert command.strip() == command_for(await store.read(transactions.get, run.id, 2)).text
    assert ("${ERP_TOKEN:?}" in command, "Slow down" in reply, "# not a title" in log) == (
        True,
    ) * 3


async def test_a_long_journal_comes_in_whole_lines_and_ignores_what_is_added_meanwhile(store):
    run = await add_run(store, fill=lambda r: r.log(Level.INFO, "a line of the log\n" * 9000))
    blocks = []

    def write(block):
        blocks.append(block)
        blocking(store.home, lifecycle.note, run.id, START, Level.INFO, "later", write=True)

    await export(store, run, "journal", write)
    assert len(blocks) > 1
    assert all(block.endswith(b"\n") for block in blocks)
    assert b"".join(blocks).count(b'"event":"log"') == 9000


async def test_a_file_name_stays_in_its_folder(run):
    assert file_name(replace(run, name="order-sync"), "har") == f"order-sync-{run.id}.har"
    assert file_name(replace(run, name="../a b/$(c)"), "journal") == f"a-b-c-{run.id}.jsonl"
    with pytest.raises(InputError, match="Did you mean markdown"):
        file_name(run, "markdwn")
