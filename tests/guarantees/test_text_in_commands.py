"""Any bytes, recorded or typed, go through every command: no crash, and no control sequence."""

import asyncio
import os
import re
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from runglass.cli import output
from runglass.cli.group import COMMANDS
from runglass.cli.main import main
from runglass.config.home import Home
from runglass.model.operations import Operation, Outcome
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status
from runglass.model.transactions import from_wire
from runglass.store.database import Store
from tests.cli.terminal import shown_by
from tests.support.factories import add_run, call
from tests.support.notifying import Post, configure
from tests.support.soak import scale

PIECES = [
    *(b"\x1b]52;c;eA==\x07", b"\x1b[2J", b"\x1bP", b"\x1b", b"\xc2\x9b", b"\x9b", b"\x7f", b"\x08"),
    *(b"\r", b"\n", b"\0", b"\xff\xfe", b"\xed\xa0\x80", "\u202e\u2028注".encode(), b"\\u001b"),
    *(b"[/b]", b"{{", b"%s", b"%1B", b"&#27;", b"'", b'"', b"\\", b" ", b"9" * 25, b"-", b":"),
]
BYTES = st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=6).map(b"".join)
ALL = b"".join(PIECES)
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

LOOKING = """
    ls; ls --json; show 2; show 2 --json; logs 2; logs 2 --json; payload 2 1; payload 2 2;
    payload 2 2 --pretty; payload 2 2 --schema; curl 2; curl 2 --with-secrets; definition 2;
    search --parts x; search x --json; ops; ops --csv; stats; diff 2; problems; problems --by-host;
    export 2; export 2 --format har; export 2 --format markdown; explain 2 --dry-run; writes 2;
    retry 2 --dry-run; notifications ls; notifications show 1; pipelines; prune --dry-run;
    stop 2; resume 2; abandon 2; resolve 2
"""
TYPED = """
    @; --@; ls @; ls pipeline:@; ls since:@; ls id:@; ls --limit @; show @; show 1 @; open @;
    logs 1 --step @; logs 1 --grep @; logs 1 --level @; payload 1 @; payload 1 1 --save-schema @;
    curl 1 @; definition @; search @; search --regex @; search x --filter @; ops item:@; stats @;
    import @; import --name @ --env @ x.log; export @; run @; run x --input @; retry 1 --from @;
    retry --filter @; writes 1 --done @; stop @; resume @; abandon @; diff 1 @; problems remote:@;
    problems problem:@; resolve 1 --note @; explain @; check @; pipelines pause @; backup no/@;
    notifications ls receiver:@; notifications show @; notifications test @; completion @;
    ls --home x.log/@; init @; doctor @; prune @; migrate x.log/@; restore @
"""
# The explorer has its own tests, exec passes its command's output on, and the others don't end.
LEFT_OUT = {"demo", "exec", "serve", "mcp"}


@pytest.fixture
def typed(capfdbinary, monkeypatch, tmp_path):
    """Runs a command line in this process, as if on a terminal without colours."""
    monkeypatch.setattr(output, "is_terminal", lambda: True)
    monkeypatch.setattr("runglass.notify.wake.if_outstanding", lambda _: asyncio.sleep(0))
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.chdir(tmp_path)
    Path("x.log").write_bytes(b"x" + ALL.replace(b"\0", b""))

    def run(home, lines, word=""):
        said = ""
        for line in lines.split(";"):
            arguments = [part.replace("@", word) for part in line.split()]
            monkeypatch.setattr(sys, "argv", ["runglass", "--home", str(home.path), *arguments])
            with pytest.raises(SystemExit):
                main()
            shown = b"".join(capfdbinary.readouterr()).decode()
            assert "Unexpected" not in shown, (arguments, shown[-1500:])
            assert not CONTROL.search(shown), (arguments, shown)
            said += shown
        return said

    return run


async def furnish(home, raw, body=b""):
    """A run that succeeded and one that failed, with `raw` in each place."""
    text = "x" + from_wire(raw)

    def fill(recording):
        recording.emit(Step(1, text, text, Status.FAILED, error=text))
        recording.log(Level.ERROR, text, 1)
        recording.payload(Payload(b"x" + raw + body, 1, text, text))
        recording.payload(Payload(b'{"x\\u001b": "\\u009b\xc2\x9b\x7f"}', 1))
        headers = [(text, text), ("X", text), ("Authorization", f"y{text}"), ("Content-Type", text)]
        url = f"http://{text}/{text}?{text}"
        sent = call("POST", url, 500, headers, body, raw, step=1, error=text, notes=[text])
        sent.response.reason, sent.response.headers = text, headers
        recording.transaction(sent)
        recording.operation(Operation(1, 1, text, Outcome.FAILED, text, text, 1))

    async with Store(home) as store:
        configure(home, "unknown://x")
        await add_run(store, text, environment=text)
        end = {"error": text, "failed_step": 1, "failed_call": 1}
        await add_run(store, text, Status.FAILED, fill=fill, end=end, group=text, environment=text)
        await Post(store).turn()


@settings(max_examples=scale(2, 300))
@given(BYTES, BYTES | st.binary())
@example(ALL, ALL)
def test_recorded_bytes(typed, tmp_path, raw, body):
    home = Home(Path(tempfile.mkdtemp(dir=tmp_path)))
    asyncio.run(furnish(home, raw, body))
    assert "Run 2 · x" in typed(home, LOOKING)


@settings(max_examples=scale(3, 300))
@given(BYTES)
@example(ALL)
@example(b"9" * 25)
@example(b"\xff\x1b[2J")
def test_typed_bytes(typed, home, raw):
    if not home.database.exists():
        asyncio.run(furnish(home, b""))
    assert "runglass: " in typed(home, TYPED, os.fsdecode(raw.replace(b"\0", b"")))


def test_every_command_is_tried():
    tried = {line.split()[0] for line in f"{LOOKING};{TYPED}".split(";")}
    assert COMMANDS.keys() - tried == LEFT_OUT


async def test_a_real_terminal_gets_only_our_own_colours(home):
    await furnish(home, ALL, ALL)
    for arguments in ("show 2", "payload 2 1", "export 2 --format markdown"):
        shown = re.sub(r"\x1b\[\d*[mK]|\r", "", shown_by(*arguments.split()))
        assert len(shown) > 100 and not CONTROL.search(shown)
