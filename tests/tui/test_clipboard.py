import os
import pty
import re
import select
import subprocess
import sys
import tempfile
import termios
import time
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

import pyperclip
import pytest

from runglass.tui.clipboard import MAX_OSC52_BYTES, copy, route
from tests.formats.shells import needs

TEXT = "curl 'é'\n" * 200
ENCODED = b64encode(TEXT.encode())
SSH = {"SSH_CONNECTION": "192.0.2.1 1 192.0.2.2 22"}
COPIER = f"""
import sys
from runglass.tui.clipboard import copy
print("ready", flush=True)
input()
print("route=" + copy({TEXT!r}, sys.stdout.write).route, flush=True)
input()
"""


@pytest.fixture
def desktop(monkeypatch):
    held = []
    monkeypatch.setattr(pyperclip, "copy", held.append)
    monkeypatch.setattr(pyperclip, "paste", lambda: held[-1])
    return held


def test_a_local_desktop(desktop):
    sent = []
    assert copy(TEXT, sent.append, {"DISPLAY": ":0"}).route == "desktop"
    assert (desktop, sent) == ([TEXT], [])


def test_over_ssh_the_desktop_is_the_wrong_machine(desktop):
    sent = []
    environ = SSH | {"DISPLAY": ":0"}
    assert copy(TEXT, sent.append, environ).route == "osc52"
    assert (desktop, sent) == ([], [f"\x1b]52;c;{ENCODED.decode()}\a"])
    assert "OSC 52" in route(environ)


def test_routes_that_fail_fall_through(desktop, monkeypatch, tmp_path):
    monkeypatch.setattr(pyperclip, "paste", lambda: "something older")
    sent = []
    environ = {"DISPLAY": ":0", "TMUX": f"{tmp_path}/gone,1,0", "PATH": os.environ["PATH"]}
    assert copy(TEXT, sent.append, environ).route == "osc52"
    assert len(sent) == 1


@pytest.mark.parametrize(
    ("text", "environ", "reason"),
    [
        ("a" * 200_000, {}, "200 KB is too large.*file"),
        ("é" * MAX_OSC52_BYTES, {"STY": "1"}, "too large"),
        ("a", {"TERM": "linux"}, "no clipboard"),
        ("", {}, "nothing"),
    ],
    ids=["large", "large in screen", "console", "empty"],
)
def test_nothing_is_cut_or_lost_silently(text, environ, reason):
    sent = []
    delivery = copy(text, sent.append, SSH | environ)
    assert not delivery.copied and not sent
    assert re.search(reason, delivery.message)


@contextmanager
def terminal(command, folder):
    outer, inner = pty.openpty()
    termios.tcsetwinsize(inner, (24, 80))
    (folder / "copier.py").write_text(COPIER)
    environ = SSH | {"PATH": os.environ["PATH"], "TERM": "xterm-256color", "HOME": str(folder)}
    environ |= {"SCREENDIR": str(folder), "LANG": "C.UTF-8"}
    process = subprocess.Popen(
        [*command, sys.executable, "copier.py"],
        env=environ,
        cwd=folder,
        preexec_fn=lambda: os.login_tty(inner),
    )
    try:
        yield outer
    finally:
        os.write(outer, b"\r\r")
        while process.poll() is None:
            if select.select([outer], [], [], 0.01)[0]:
                os.read(outer, 65536)
        os.close(inner)
        os.close(outer)


def read_until(outer, *patterns):
    seen = b""
    deadline = time.monotonic() + 30
    while not all(re.search(pattern, seen) for pattern in patterns):
        assert select.select([outer], [], [], max(0, deadline - time.monotonic()))[0], seen
        seen += os.read(outer, 65536)


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["tmux", "-S", "socket", "-f", os.devnull, "new"], marks=needs("tmux")),
        pytest.param(["screen", "-c", os.devnull], marks=needs("screen")),
    ],
    ids=["tmux", "screen"],
)
def test_the_text_reaches_the_outer_terminal(command):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, terminal(command, Path(folder)) as outer:
        read_until(outer, b"ready")
        os.write(outer, b"\r")
        osc52 = rb"\x1b\]52;c?;" + re.escape(ENCODED) + rb"(\a|\x1b\\)"
        read_until(outer, osc52, b"route=" + command[0].encode())
