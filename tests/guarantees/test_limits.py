"""Input past a limit is refused quickly and clearly, and input within one costs no more than its
size. Both are shown in processes whose memory and CPU time are capped."""

import asyncio
import gzip
import json
import re
import sys
import zlib
from contextlib import suppress

import brotli
import pytest

from runglass.capture.importers import source
from runglass.config.home import Home
from runglass.engine.web import client
from runglass.formats.needle import Needle
from runglass.model.errors import RunglassError
from runglass.model.search import Mode
from runglass.record.recorder import Recorder
from runglass.store import payloads, runs
from runglass.store.database import Store
from tests.capture.importers import samples
from tests.capture.jobs import recorded
from tests.guarantees.capped import capped, capped_call, capped_runglass
from tests.guarantees.parsers import PARSERS
from tests.support.pipelines import Engine, install
from tests.support.server import Reply, Server
from tests.support.soak import scale

MEGABYTE = 10**6
JOB = b"name: job\nsteps: [{id: a, map: 1}]\nvars:\n"


def aliases(first, levels):
    lines = (b"  a%d: &a%d [%b]\n" % (n + 1, n + 1, b"*a%d," % n * 10) for n in range(levels))
    return JOB + b"  a0: &a0 " + first + b"\n" + b"".join(lines)


def beyond_the_parsers():
    deep = 100_000
    for parser, data, message in [
        ("pipeline", aliases(b"x", 12), "more than 100,000 values once aliases are expanded"),
        ("pipeline", aliases(b"x" * 50_000, 4), "more than 4,000,000 characters once aliases"),
        ("pipeline", JOB + b"  a: &a {<<: *a}", "nested more than 64 levels"),
        ("pipeline", JOB + b"  a: &a [*a]", "nested more than 64 levels"),
        ("pipeline", JOB + b"- " + b"[%b]" % (b"[" * 200 + b"]" * 200 + b",") * 2000, "than 64"),
        ("toml", b"a = " + b"[" * deep, "nested too deeply"),
        ("toml", b"a." * deep + b"b = 1", "a key has more than 64 parts"),
        ("toml", b"a = " + b"9" * deep, "too many digits"),
        ("json", b"[" * deep + b"]" * deep, "nested too deeply"),
        ("jsonl", b"1\n" + b'{"a":' * deep, "line 2: The JSON is nested too deeply"),
        ("prettify", b"[" * deep, "nested more than 200 deep"),
        ("prettify", b"<a>" * deep, "nested more than 200 deep"),
        ("csv", b"a," * 20_001 + b"\n", "more than 20,000 columns"),
        ("csv", b"a\n" + b"b" * 2**26, "line 2 is longer than the limit of 64 MiB"),
        ("expression", b"(" * deep, "nested too deeply"),
        ("expression", b"item" + b".a" * 220, "nested too deeply"),
        (
            "expression",
            b"1 }}" + b"{% for a in item %}" * 30 + b"{% endfor %}" * 30 + b"{{ 1",
            "deep",
        ),
        ("expression", b"9 ** (9 ** 9)", "A power can be at most"),
        ("expression", b"'a' * 1000000 * 1000000", "at most 10,000,000 characters"),
        ("expression", b"'a' | center(10 ** 11)", "A width can be at most"),
        ("expression", b"'a' | indent(width=10 ** 11)", "A width can be at most"),
        ("expression", b"[1] | batch(10 ** 11, 0) | list", "A width can be at most"),
        ("expression", b"'1'.zfill(10 ** 11)", "A width can be at most"),
        ("expression", b"'%099999999999d' % 1", "A width can be at most"),
        ("expression", b"'%*d' | format(10 ** 11, 1)", "A width can be at most"),
        ("expression", b"'{:>99999999999}'.format(1)", "A width can be at most"),
        ("expression", b"'{:>{}}'.format(1, '99999999999')", "A width can be at most"),
        ("expression", b"'{n:>{n}}'.format_map({'n': 10 ** 11})", "A width can be at most"),
        ("expression", b"'%d%%%*d' % (1, 10 ** 11, 1)", "A width can be at most"),
        ("expression", b"[1] | slice(10 ** 11) | list", "A width can be at most"),
        ("expression", b"range(10 ** 9) | list", "Range too big"),
        ("filter", b"a " * deep, "at most 100 words"),
    ]:
        with pytest.raises(RunglassError, match=re.escape(message)):
            PARSERS[parser](data)
    entities = b"".join(b'<!ENTITY a%d "%b">' % (n + 1, b"&a%d;" % n * 10) for n in range(12))
    PARSERS["prettify"](b"<!DOCTYPE a [%b]><a>&a12;</a>" % entities)
    for pattern, message in [("a" * 1001, "1,000 characters"), ("(a{999}){999}", "100,000 times")]:
        with pytest.raises(RunglassError, match=message):
            Needle(pattern, Mode.REGEX)


def test_parsers_refuse_what_is_past_their_limits():
    capped_call(beyond_the_parsers, megabytes=500)


def a_search_that_backtracks():
    with pytest.raises(RunglassError, match="took over 3 seconds"):
        Needle(r"(a|aa)+\1$", Mode.REGEX).first("a" * 200 + "!")


def test_a_regular_expression_is_given_up_on():
    capped_call(a_search_that_backtracks)


def repetitive_input():
    """At this size, work that grew with the square of the input would take many minutes."""
    size = scale(300_000, 4 * MEGABYTE)
    starts = {
        "log": ["", "panic: a\n", "ERROR a\n", "{", '{"a":NaN,', "a=", "<1>", "\x1b["],
        "prettify": ["[", '["', "<a ", "<a>", "<!", "<![CDATA["],
        "filter": ["", "since:", "a,"],
        "duration": ["", "P"],
        "toml": ["a"],
        "json": ["", "["],
    }
    for parser, beginnings in starts.items():
        for start in beginnings:
            for unit in (" ", "(", '"', "\\", "1", "a.", ",", "<", "Error", ".'"):
                print(parser, repr(start), repr(unit), flush=True)
                with suppress(RunglassError):
                    PARSERS[parser]((start + unit * (size // 4 // len(unit)) + "!").encode())
    for parser, data in [
        ("csv", b"a,b\n" + b"x,1\n" * (size // 8)),
        ("csv", b'a\n"' + b"x\n" * (size // 2) + b'"'),
        ("csv", b",".join(b"c%d" % n for n in range(20_000)) + (b"\n" + b"1," * 19_999 + b"1") * 9),
        ("prettify", b"[" * 199 + b"1," * (size // 20) + b"1" + b"]" * 199),
        ("prettify", b"<a>" * 199 + b"<b/>" * (size // 20) + b"text" + b"</a>text" * 198 + b"</a>"),
        ("pipeline", aliases(b"x", 4)),
    ]:
        print(parser, data[:20], flush=True)
        PARSERS[parser](data)


def test_repetitive_input_costs_no_more_than_its_size():
    capped_call(repetitive_input, megabytes=scale(300, 1000), seconds=scale(30, 300))


def test_the_caps_hold():
    assert "MemoryError" in capped("-c", "bytearray(400 * 10**6)").stderr
    assert capped("-c", "while True: pass", seconds=1).returncode < 0


def hollow(path, start, size):
    """A file of any size that takes no room on the disk."""
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def zipped_spaces(megabytes):
    return gzip.compress(b" " * MEGABYTE) * megabytes


async def test_a_file_that_is_too_large_is_not_imported(store, tmp_path):
    (tmp_path / "bomb.log.gz").write_bytes(zipped_spaces(19_000))
    (tmp_path / "lines.har").write_bytes(b"{" + b"\n" * 250_000)
    (tmp_path / "deep.har").write_bytes(b'{"log":{"entries":[],"a":' + b"[" * 100_000)
    value = '{"arrayValue":{"values":[' * 40 + "]}}" * 40
    deep = json.dumps(samples.logs_document(samples.record("a", body="VALUE")))
    (tmp_path / "deep.json").write_text(deep.replace('"VALUE"', value))
    text = b"some text\n" * 500
    files = {
        hollow(tmp_path / "a.log", text, 20 * 1000**3 + 1): "over the limit of 20 GB",
        hollow(tmp_path / "a.har", text, 1000**3 + 1): "over the limit of 1.0 GB",
        hollow(tmp_path / "b.log", text, 65 * MEGABYTE): "Line 501 is over the limit of 64 MB",
        tmp_path / "bomb.log.gz": "unzips to over 200 times its size",
        tmp_path / "lines.har": "Not valid JSON at line 250001",
        tmp_path / "deep.har": "nested too deeply",
        tmp_path / "deep.json": "nested more than 32 deep",
    }
    said = capped_runglass("import", *files, expect=2)
    assert [message for message in files.values() if message not in said] == [], said
    assert await store.read(runs.get_many, [1]) == []


def test_a_file_within_the_limit_that_memory_cannot_hold_is_refused(home, tmp_path):
    large = hollow(tmp_path / "a.har", b'{"log": {"entries": [' + b" " * 5000, 900 * MEGABYTE)
    assert "not enough memory to import it" in capped_runglass("import", large, expect=2)


def test_a_pipe_that_never_ends_is_given_up_on(monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", MEGABYTE)
    with pytest.raises(RunglassError, match="over the limit"), source.opened("/dev/zero", print):
        pass


async def test_a_resource_is_not_copied_whole_for_each_span(store, tmp_path):
    document = samples.spans_document(*(samples.span(n, "job") for n in range(1, 301)))
    described = document["resourceSpans"][0]["resource"]["attributes"]
    described += samples.attributes({"classpath": "a.jar:" * MEGABYTE, "host.name": "web-1"})
    capped_runglass("import", samples.saved(store, document), expect=0)
    run = await store.read(runs.get, 1)
    resource = json.loads((await store.read(payloads.page, 1, 0, 1))[0].data)["resource"]
    assert (run.group, run.host) == ("shop", "web-1")
    assert resource["runglass"].startswith("cut at 16,000 of 6,000,")


def test_files_that_people_write_are_small(home):
    for path in (home.pipelines / "job.yaml", home.settings):
        hollow(path, b"#", 10**10)
        assert "larger than the limit of 1024 KiB" in capped_runglass("run", "job", expect=2)
        path.unlink()
        install(home, "steps: [{id: a, map: 1}]")


def test_an_input_file_is_read_only_up_to_the_limit(home, tmp_path):
    install(home, "steps: [{id: a, map: 1}]")
    large = hollow(tmp_path / "in.json", b"[", 10**10)
    said = capped_runglass("run", "job", "--input", large, expect=2, megabytes=500)
    assert "larger than the limit of 256 MiB" in said


def compressed_zeros(encoding, megabytes):
    if encoding == "br":
        packer = brotli.Compressor(quality=0)
        add, finish = packer.process, packer.finish
    else:
        packer = zlib.compressobj(1, wbits=31 if encoding == "gzip" else 15)
        add, finish = packer.compress, packer.flush
    block = bytes(MEGABYTE)
    return b"".join([add(block) for _ in range(megabytes)]) + finish()


async def _failures(home, server, steps):
    async with Store(home) as store:
        with Recorder(home) as recorder:
            for step, message in steps.items():
                run = await Engine(store, recorder, server).run(f"steps: [{{id: a, {step}}}]")
                assert (run.status, message in run.error) == ("failed", True), run.error


def beyond_the_steps():
    home = Home.locate()
    hollow(home.pipelines / "large.json", b"[", 2**28 + 1)
    (home.pipelines / "deep.json").write_text("[" * 250 + "]" * 250)
    paging = "next: '{{ body.next }}', max_pages: 5"
    steps = {
        "file: {read: large.json}": "larger than the limit of 256 MiB",
        "file: {read: deep.json}": "nested too deeply",
        f"http: {{url: '{{{{ vars.api }}}}/pages', {paging}}}": "more than 5 pages",
        "http: {url: '{{ vars.api }}/loop'}": "More than 10 redirects",
    }
    with Server() as server:
        server.routes["/pages"] = lambda _: {"next": f"/pages?n={len(server.received)}"}
        server.routes["/loop"] = Reply(b"", 302, {"Location": "/loop"})
        asyncio.run(_failures(home, server, steps))


def test_a_step_stops_at_each_limit(home):
    capped_call(beyond_the_steps, megabytes=400)


def a_response_that_unpacks_without_end():
    client.MAX_BODY_BYTES = scale(8 * MEGABYTE, client.MAX_BODY_BYTES)
    with Server() as server:
        for encoding in scale(["br"], ["br", "gzip", "deflate"]):
            body = compressed_zeros(encoding, scale(500, 2000))
            server.routes["/"] = Reply(body, 200, {"Content-Encoding": encoding})
            step = {"http: {url: '{{ vars.api }}/'}": "larger than the limit"}
            asyncio.run(_failures(Home.locate(), server, step))


def test_a_response_is_unpacked_only_up_to_the_limit(home):
    caps = {"megabytes": scale(400, 1500), "seconds": scale(15, 120)}
    capped_call(a_response_that_unpacks_without_end, **caps)


async def test_a_recorded_job_goes_on_past_what_is_kept(store, server):
    server.routes["/"] = Reply(bytes(65 * MEGABYTE))
    job = (
        "import urllib.request as web; print('x ' * 50_000);"
        f"print(len(web.urlopen('{server.url}/').read()), 'bytes came')"
    )
    capped_runglass("exec", "--", sys.executable, "-c", job, expect=0, megabytes=600)
    found = await recorded(store)
    log = "\n".join(found.messages)
    assert "cut at 65,536 of 100,000 characters" in log
    assert "response body cut at 64,000,000 bytes" in log
    assert "65000000 bytes came" in log
