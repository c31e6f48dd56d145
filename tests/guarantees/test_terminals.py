"""The explorer over a real SSH connection."""

import os
import re
import tempfile
from pathlib import Path

import pytest

from runglass.actions.commands import curl_for
from tests.support.cli import RUNGLASS
from tests.support.factories import add_run, call
from tests.support.programs import needs
from tests.support.soak import scale
from tests.support.ssh import needs_sshd, outer_terminal, remotely, start_sshd
from tests.tui.samples import add_failed_sync

pytestmark = [needs_sshd, pytest.mark.sqlite_only]

LOCAL = ["screen ssh", "tmux ssh"]
AROUND = {
    "tmux": ["tmux", "-S", "socket", "-f", "tmux.conf", "new"],
    "screen": ["screen", "-c", os.devnull],
}


@pytest.fixture
async def log_in(home):
    """`log_in("screen ssh tmux")` opens the explorer inside these, the outermost first."""
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        sshd, login = await start_sshd(Path(folder))

        def log_in(layers, term="xterm-256color", **variables):
            env = {"HOME": folder, "SCREENDIR": f"{folder}/screens", "LANG": "C.UTF-8"}
            env |= {"PATH": os.environ["PATH"], "RUNGLASS_HOME": str(home.path)} | variables
            # What a tmux on the person's own machine needs. One on the server needs nothing.
            local = "set -s set-clipboard on\nset -s default-terminal tmux-256color\n"
            Path(folder, "tmux.conf").write_text(local if layers.startswith("tmux") else "")
            command = RUNGLASS
            for layer in reversed(layers.split()):
                is_ssh = layer == "ssh"
                command = (
                    remotely(login, command, env, folder) if is_ssh else AROUND[layer] + command
                )
            return outer_terminal(command, env | {"TERM": term}, folder)

        try:
            yield log_in
        finally:
            sshd.terminate()
            sshd.wait()


@pytest.mark.parametrize(
    "layers",
    [
        pytest.param(layers, marks=[needs(program) for program in layers.split()])
        for layers in ["ssh", "ssh tmux", "ssh screen", "screen ssh tmux", *scale([], LOCAL)]
    ],
)
async def test_a_copy_reaches_the_outer_terminal(store, log_in, layers):
    sent = call("POST", body="Grüße, 世界! ".encode() * 2000)
    run = await add_run(store, "order-sync", fill=lambda recording: recording.transaction(sent))
    command = await curl_for(store, run)
    with log_in(layers) as terminal:
        await terminal.shows("1 order-sync", "? help")
        terminal.type("c")
        await terminal.waits(lambda: terminal.clipboard)
        await terminal.shows("V view as plain text")
        assert terminal.clipboard == command.text
        assert terminal.output.count(b"]52;") == 1
        assert "1 order-sync" in terminal.text, "The copy spilled onto the screen"


@pytest.mark.parametrize(
    ("layers", "said"),
    [
        ("ssh", "Not copied: this terminal has no clipboard"),
        pytest.param("ssh tmux", "Copied to tmux's buffer only", marks=needs("tmux")),
    ],
)
async def test_a_console_is_told_that_it_has_no_clipboard(store, log_in, layers, said):
    await add_failed_sync(store)
    with log_in(layers, "linux") as terminal:
        await terminal.shows("order-sync", "? help")
        terminal.type("c")
        await terminal.shows(said, "V view as plain text")
        assert b"]52;" not in terminal.output


@pytest.mark.parametrize(
    ("term", "variables", "never"),
    [
        ("xterm", {}, rb"\x1b\[[\d;]*[34]8;[25]"),
        ("linux", {}, rb"\x1b\[[\d;]*[34]8;[25]|[\x80-\xff]"),
        ("xterm-256color", {"LANG": "C"}, rb"[\x80-\xff]"),
        ("xterm-256color", {"NO_COLOR": "1"}, rb"\x1b\[(\d+;)*([349]|10)[0-8][;m]"),
    ],
    ids=["xterm", "linux", "C locale", "no colour"],
)
async def test_a_plain_terminal_stays_readable(store, log_in, term, variables, never):
    await add_failed_sync(store)
    with log_in("ssh", term, **variables) as terminal:
        for keys, texts in [
            ("", ("failed", "order-sync", "POST /invoices", "? help")),
            ("\r3", ("Transactions", "422", "total is missing")),
            (
                "?",
                (
                    "Help",
                    "Pretty or raw",
                ),
            ),
        ]:
            terminal.type(keys)
            await terminal.shows(*texts)
            cells = [cell for row in terminal.screen.buffer.values() for cell in row.values()]
            assert [c for c in cells if c.data.strip() and c.fg == c.bg != "default"] == []
        assert not re.search(never, terminal.output)
