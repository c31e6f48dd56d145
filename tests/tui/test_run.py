import json
import stat

import pytest

from runglass.model import times
from runglass.model.events import RunFinished, RunQueued
from runglass.model.logs import LogLine
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status, Trigger
from runglass.model.transactions import Body, BodyState, Request, Transaction
from runglass.record.recorder import Recorder
from tests.support.factories import add_run, call
from tests.tui.driving import exploring
from tests.tui.samples import add_failed_sync

SIZES = pytest.mark.parametrize("size", [(80, 24), (160, 45)])


async def with_payload(store, data, media_type="application/json"):
    return await add_run(store, fill=lambda run: run.payload(Payload(data, 0, media_type)))


async def with_lines(store, messages):
    lines = [LogLine(times.now(), Level.INFO, message) for message in messages]
    return await add_run(store, fill=lambda run: run.log_lines(lines))


@SIZES
async def test_a_failed_run_opens_on_the_failure_and_enter_opens_its_call(store, size):
    await add_failed_sync(store)
    async with exploring(store, size=size) as user:
        await user.press("enter", "enter")
        await user.sees("total is missing", "Transactions (2)", "step: push", "wait\u00a070")
        await user.press("h")
        await user.sees("POST http://127.0.0.1:9/invoices", "Bearer ‹", 'ref: "ORD-2"')
        await user.click("raw")
        await user.sees('{"ref": "ORD-2"}')
        await user.press("k", "y")
        assert user.clipboard == '{"ref": "ORD-1"}'
        await user.press("c")
        assert "curl" in user.clipboard and "ORD-1" in user.clipboard


@SIZES
async def test_a_click_on_a_line_opens_its_step_and_cuts_the_log(store, size):
    async with exploring(store, await add_failed_sync(store), size) as user:
        await user.click("Step shape started")
        await user.sees("Input  from fetch", "Output  from shape", "Transactions (0)")
        await user.click("1 Logs")
        await user.sees("line 4 of 4")
        assert "Step push started" not in user.text
        await user.click("clear filters")
        await user.sees("Cleaning up", "Transactions (3)")


async def test_escape_closes_the_view_then_clears_filters_then_goes_back(store):
    async with exploring(store, await add_failed_sync(store)) as user:
        await user.press("enter", "enter")
        await user.loses("201 POST")
        await user.press("escape")
        await user.sees("201 POST")
        await user.press("escape")
        await user.sees("line 7 of 7")
        await user.press("escape")
        await user.sees("line 7 of 8")
        await user.press("escape")
        await user.sees("History")


async def test_a_first_step_without_payloads_points_to_its_error_and_calls(store):
    def fill(run):
        run.emit(Step(1, "fetch", "http", Status.FAILED, 0, error="Connection refused"))
        run.log(Level.ERROR, "Step fetch failed", 1)
        request = Request("POST", "http://127.0.0.1:9/a", body=Body(state=BodyState.MISSING))
        run.transaction(Transaction(request, 0, None, "No route", True, step=1), logged=False)

    async with exploring(store, await add_run(store, "a", Status.FAILED, fill=fill)) as user:
        await user.press("enter")
        await user.sees("✗ Connection refused", "fetch had no input")
        await user.click("1 call")
        await user.sees("✗ No route")
        await user.press("h")
        await user.sees("This was never recorded")


async def test_scrolling_up_while_following_stays_put_and_counts_new_lines(store):
    with Recorder(store.home) as recorder:
        run = recorder.begin(RunQueued("live", Trigger.API, times.now()))

        def log(numbers):
            run.log_lines(LogLine(0, Level.INFO, f"item {n}.") for n in numbers)

        await run.commit()
        async with exploring(store) as user:
            await user.press("enter")
            log(range(100))
            await user.sees("item 99.", "● following")
            await user.press("k")
            await user.sees("‖ paused")
            before = [row[:70] for row in user.rows[2:-2]]
            log(range(100, 350))
            await user.sees("250 new lines")
            assert [row[:70] for row in user.rows[2:-2]] == before
            await user.press("f", "&", *"item 4", "enter")
            log(range(350, 402))
            await user.sees("item 401.", "line 13 of 13")
            run.finish(RunFinished(Status.SUCCESS, times.now()))
            await user.loses("following")


async def test_find_filter_and_wrap_in_a_long_log(store):
    messages = [f"item {n}" for n in range(5000)]
    messages[1234], messages[4321] = "a Zebra", "x" * 200 + " zebra at the end"
    async with exploring(store, await with_lines(store, messages)) as user:
        await user.press(*"/zebra", "enter")
        await user.sees("line 1,235 of 5,000")
        await user.press("n")
        await user.sees("zebra at the end", selected=True)
        await user.press("w")
        await user.loses("zebra at the end")
        await user.press("N")
        await user.sees("a Zebra", selected=True)
        await user.press(*"&zebra", "enter")
        await user.sees("line 1 of 2")
        await user.press("escape")
        await user.sees("line 1,235 of 5,000")
        await user.press(*"/yak", "enter")
        await user.sees("“yak” was not found")


async def test_next_error_and_levels(store):
    def fill(run):
        for n in range(300):
            run.log({100: Level.WARNING, 200: Level.ERROR}.get(n, Level.INFO), f"item {n}")

    async with exploring(store, await add_run(store, fill=fill)) as user:
        await user.press("e")
        await user.sees("✗ item 200", selected=True)
        await user.press("L")
        await user.sees("! item 100", "line 2 of 2", "warnings and errors")


async def test_dragged_text_is_copied_without_the_wrapping(store):
    long = "start " + "word " * 30 + "finish"
    async with exploring(store, await with_lines(store, [long, "next"])) as user:
        x, y = await user.place_of("finish")
        await user.drag(await user.place_of("start"), (x + 5, y))
        await user.sees("Text selected")
        await user.press("y")
        assert user.clipboard == long


async def test_a_payload_is_prettified_folded_copied_and_described(store):
    raw = '{"id":9007199254740993,"list":[2.50,7.0],"id":3}'
    async with exploring(store, await with_payload(store, raw.encode())) as user:
        await user.press("2", "enter")
        await user.sees('"id": 9007199254740993,', "2.50,", '"id": 3')
        await user.press("y")
        assert user.clipboard != raw == "".join(user.clipboard.split())
        await user.press("p", "y")
        assert user.clipboard == raw
        await user.press("m")
        await user.click("list: [")
        await user.sees("▸ list: […]", "id: 3")
        await user.press(*"/7.0", "enter")
        await user.sees("7.0", selected=True)
        await user.press("J", "y")
        assert json.loads(user.clipboard)["properties"]["list"]["items"] == {"type": "number"}


@pytest.mark.parametrize(
    ("data", "media_type", "shown"),
    [
        (b"\x00\xff\xfeAB", "application/octet-stream", "00000000  00 ff fe 41 42"),
        (b"<a><b>1</b></a>", "text/xml", "   <b>1</b>"),
        (b'{"a":1}\n{"a":2}\n', "application/x-ndjson", '  "a": 2'),
        ("café".encode("latin-1"), "text/plain; charset=latin-1", "▌café"),
        (b'{"a": oops}', "application/json", "Not valid JSON at line 1"),
        (b"", "application/json", "Empty."),
    ],
)
async def test_each_kind_of_payload_is_shown(store, data, media_type, shown):
    async with exploring(store, await with_payload(store, data, media_type)) as user:
        await user.press("2")
        await user.sees(shown)


async def test_a_large_single_line_is_searched_and_saved_whole(store, tmp_path):
    data = json.dumps([{"n": n} for n in range(100_000)] + ["Ünique"], ensure_ascii=False).encode()
    target = tmp_path / "saved.json"
    async with exploring(store, await with_payload(store, data)) as user:
        await user.press("2")
        await user.sees("the start of 1.4 MB")
        await user.press("p", "enter", *"/üNIQUE", "enter")
        await user.sees("Ünique", selected=True)
        await user.press("y")
        await user.sees("Not copied", "W write to a file")
        await user.press("W", "ctrl+u", *str(target), "enter")
        await user.sees("Saved to")
    assert target.read_bytes() == data


async def test_saving_is_private_and_never_replaces_unasked(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = tmp_path / "run-1-payload-1.bin"
    target.write_text("precious")
    target.chmod(0o644)
    async with exploring(store, await with_payload(store, b"\0\1\2", "image/png")) as user:
        await user.press("2", "s", "ctrl+r", "enter", "enter")
        await user.sees("exists already")
        assert target.read_text() == "precious"
        await user.click("replace it")
        await user.sees("Saved to")
        await user.press("s", "ctrl+u", *"no/such/folder", "enter")
        await user.sees("Cannot save it: No such file or directory")
        await user.press("ctrl+u", *"new", "enter")
    for path in (target, tmp_path / "new"):
        assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"\0\1\2", 0o600)


async def test_calls_and_payloads_keep_only_matches(store):
    def fill(run):
        for n in range(1500):
            run.transaction(call(url=f"http://127.0.0.1:9/item/{n}/"), logged=False)
            run.payload(Payload(b'{"n":%d}' % n))

    async with exploring(store, await add_run(store, fill=fill)) as user:
        await user.press(*"3&99/", "enter")
        await user.sees("call 1 of 15")
        await user.press("G", "escape")
        await user.sees("call 1,500 of 1,500")
        await user.press(*"2&:1234", "enter")
        await user.sees("payload 1 of 1 ", '"n": 1234')


async def test_a_tree_reads_and_finds_escaped_letters_but_copies_the_bytes(store):
    data = json.dumps(["C:\\u00e9", "\u202e", *range(50), "Zoë"]).encode()
    async with exploring(store, await with_payload(store, data)) as user:
        await user.press("2", "m", "enter")
        await user.sees(r'"C:\\u00e9"', r'"\u202e"')
        await user.press(*"/ZOË", "enter")
        await user.sees('"Zoë"', selected=True)
        await user.press("y")
        assert user.clipboard == data.decode()


async def test_large_xml_is_prettified_whole(store):
    data = b"<r>" + (b"<a>" + b"x" * 50 + b"</a>") * 40_000 + b"</r>"
    async with exploring(store, await with_payload(store, data, "text/xml")) as user:
        await user.press("2", "enter")
        await user.sees("   <a>xx", "of 40,002")


async def test_a_submitted_form_shows_as_fields(store):
    headers = [("Content-Type", "application/x-www-form-urlencoded")]
    made = call("POST", headers=headers, body=b"city=S%C3%A3o+Paulo&n=2")
    async with exploring(store, await add_run(store, fill=lambda r: r.transaction(made))) as user:
        await user.press("3", "h")
        await user.sees("city  São Paulo")
        await user.press("m")
        await user.sees("city=S%C3%A3o+Paulo&n=2")


async def test_the_summary_explains_and_links(store):
    async with exploring(store, await add_failed_sync(store), (100, 40)) as user:
        await user.press("4")
        await user.sees("Failed at step push", "total is missing", "Try", "3 in, 1 out", "━")
        await user.click("call 3")
        await user.sees("call 3 of 3")
        await user.press("escape")
        await user.click("↦ shape")
        await user.sees("step: shape")


async def test_thousands_of_nested_steps_with_one_name(store):
    def fill(run):
        for n in range(1, 3001):
            run.emit(Step(n, "task", "span", Status.SUCCESS, None, n - 1 or 3000, n, n + 5))

    async with exploring(store, await add_run(store, fill=fill)) as user:
        await user.press("4", "G", "enter")
        await user.sees("step: task")
        assert user.app.screen.open_run.step
