import gzip
import json
import os

import pytest

from runglass.capture.importers import log, source
from runglass.capture.importers.detection import Format
from runglass.capture.importers.files import import_file
from runglass.model.errors import InputError
from runglass.model.status import Level, Status
from runglass.store import logs
from tests.capture.importers import samples
from tests.capture.importers.samples import START, entry, har, import_all, imported, rows, saved
from tests.support.cli import runglass
from tests.support.factories import messages

LOG = (
    "starting\n"
    "2026-01-01T10:00:00Z INFO connecting password=hunter22\n"
    "\n"
    "2026-01-01T10:00:02Z ERROR sync failed\n"
    "Traceback (most recent call last):\n"
    '  File "job.py", line 3, in main\n'
    "KeyError: 'id'\n"
)
SAMPLES = {
    "har": json.dumps(har(entry()), indent=2),
    "otlp": json.dumps(samples.spans_document(*samples.failing_trace()), indent=2),
    "log": LOG,
}


async def test_a_log_is_a_run(store):
    run = await imported(store, LOG, "nightly.log")
    assert (run.name, run.status, run.error) == ("nightly", Status.WARNINGS, "KeyError: 'id'")
    assert (run.queued_at, run.duration_ms) == (START, 2000)
    lines = await store.read(logs.read, run.id, 0, 99)
    assert [line.time - START for line in lines] == [0, 0, 0, 2000, 2000, 2000, 2000]
    assert [line.level for line in lines] == [Level.INFO] * 3 + [Level.ERROR] * 4
    assert lines[1].message.endswith("password=‹password›")


async def test_lines_may_end_in_any_way_or_be_the_members_of_an_array(store):
    records = [json.dumps({"level": "error", "msg": text}) for text in "ab"]
    for text in ("\r\n".join(records), "\r".join(records), f"[\n{','.join(records)}\n]"):
        (found,) = await import_file(store, saved(store, text), chosen=Format.LOG)
        assert await messages(store, found.run.id) == ["a", "b"]


async def test_a_long_log_keeps_every_line_in_order(store):
    expected = [f"item {number}" for number in range(10_000)]
    run = await imported(store, "\n".join(expected))
    assert (run.status, await messages(store, run.id)) == (Status.SUCCESS, expected)


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize(
    "change",
    [lambda data: b"\xef\xbb\xbf" + data, gzip.compress, lambda data: data],
    ids=["bom", "gzip", "same"],
)
async def test_formats_are_told_by_content_and_added_once(store, kind, change):
    run = await imported(store, SAMPLES[kind], "first.txt")
    assert run.details["format"] == kind
    (again,) = await import_all(store, change(SAMPLES[kind].encode()), "second.dat")
    assert (again.run, again.changed, len(rows(store, "runs"))) == (run, False, 1)


@pytest.mark.parametrize(
    "text",
    [
        '{"log":"from a container\\n","stream":"stdout"}\n',
        '{"@timestamp":"2026-01-01T10:00:00Z","log":{"level":"info"},"message":"a"}\n',
        '{"event":"started","batches":3}\n',
        "[2026-01-01 10:00:00] [info] a\n",
    ],
)
async def test_logs_that_look_like_other_formats_are_logs(store, text):
    run = await imported(store, text * 2)
    assert (run.details["format"], run.log_lines) == ("log", 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n  "name": "a package"\n}', "not HAR, OTLP or a journal"),
        (f"```json\n{SAMPLES['har']}\n```\n", "Not valid JSON at line 1, column 1"),
        (b"PK\x03\x04", "zip archive"),
        ("a log".encode("utf-16"), "not UTF-8 text"),
        (gzip.compress(b"a log")[:-6], "Not valid gzip"),
        ("fine\n" * 5000 + "x" * 101, "Line 5001 is over the limit of 100 B"),
        (gzip.compress(b"a\n" * 100_000), "over the limit of 100 KB"),
    ],
    ids=range(7),
)
async def test_what_cannot_be_imported_is_refused_whole(store, monkeypatch, content, message):
    monkeypatch.setattr(log, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(InputError, match=message):
        await imported(store, content)
    assert rows(store, "runs") == rows(store, "log_chunks") == []


async def test_the_command_imports_the_good_files_and_names_the_bad(store, tmp_path):
    good, bad = saved(store, har(entry()), "good.har"), saved(store, "{", "bad.har")
    done = runglass("import", bad, tmp_path / "absent", good, expect=2)
    assert done.stdout == "runglass open 1\n"
    first, second, third = done.stderr.splitlines()
    assert first.startswith(f"runglass: {bad}: Not valid JSON at line 1, column 2")
    assert second.endswith(f"absent: Cannot read it: {os.strerror(2)}")
    assert third.startswith(f"{good}: imported as run 1")
    assert "nothing was added" in runglass("import", good).stderr


def test_the_command_reads_a_pipe_into_the_home_that_was_given(tmp_path):
    home = tmp_path / "other home"
    done = runglass("--home", home, "import", "--name", "backup", "--env", "lab", "-", input=LOG)
    assert done.stdout == f"runglass --home '{home}' open 1\n"
    header = json.loads(runglass("export", "last", "--home", home).stdout.splitlines()[0])
    assert (header["name"], header["environment"]) == ("backup", "lab")
