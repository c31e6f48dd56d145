import os
import subprocess
import sys
from pathlib import Path

import pytest

from runglass.model.status import Status
from tests.cli.terminal import on_terminal
from tests.support.cli import runglass
from tests.support.factories import add_run
from tests.support.pipelines import install
from tests.support.programs import needs

SET_UP = {
    "bash": 'eval "$(runglass completion bash)"',
    "zsh": 'bindkey -e; autoload -U compinit; compinit -u -D; eval "$(runglass completion zsh)"',
}
COMPLETED = {
    "runglass defi": "runglass definition",
    "runglass show last-f": "runglass show last-failed",
    "runglass logs 2": "runglass logs 2",
    "runglass run ord": "runglass run order-sync",
    "runglass import some": "runglass import some.har",
}


def offered(line, **variables):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    done = runglass(env=os.environ | words | {"_RUNGLASS_COMPLETE": "bash_complete"} | variables)
    assert not done.stderr
    return [offer.partition(",")[2] for offer in done.stdout.split()]


@pytest.mark.parametrize("shell", [pytest.param(name, marks=needs(name)) for name in SET_UP])
async def test_tab_in_a_real_shell(store, home, tmp_path, monkeypatch, shell):
    await add_run(store)
    await add_run(store, "a:b $(touch c)", Status.FAILED)
    install(home, "steps: [{id: a, map: {}}]", "order-sync")
    monkeypatch.chdir(tmp_path)
    Path("some.har").touch()
    Path(f".{shell}rc").write_text(f"{SET_UP[shell]}\nPS1='ready '\n")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with on_terminal([shell, "-i"], HOME=str(tmp_path), PATH=path) as terminal:
        terminal.shows("ready ")
        for typed, completed in COMPLETED.items():
            terminal.shown = b""
            terminal.type(f"{typed}\t\x01echo $((6*7)) \x05 $((6*8))\n")
            assert f"42 {completed} 48" in terminal.shows(" 48\r\n")
            terminal.shown = terminal.shown.partition(b" 48\r\n")[2]
            terminal.shows("ready ")
    assert not Path("c").exists()


@needs("fish")
async def test_what_a_real_fish_offers(store, home, tmp_path):
    await add_run(store, "a,b")
    await add_run(store, "c $(touch d)", Status.FAILED)
    install(home, "steps: [{id: a, map: {}}]", "order-sync")
    work = tmp_path / "work"
    (work / "sub").mkdir(parents=True)
    for name in ("some, thing.har", "some.log"):
        (work / name).touch()
    runs = ["last", "last-failed", "2\tc $(touch d), failed", "1\ta,b, success"]
    expected = {
        "sho": ["show\tShow one run: its summary, steps and calls."],
        "show ": runs,
        "diff 1 \\\n  last-": ["last-failed"],
        "run ord": ["order-sync"],
        "pipelines pause ": ["order-sync"],
        "ls a": ["a,b"],
        "export 1 --format=h": ["--format=har"],
        "import some,": ["some, thing.har"],
        "import 'some, t": ["some, thing.har"],
        "import ~/some.": ["~/some.log"],
        "import $HOME/some.": ["$HOME/some.log"],
        "--home s": ["sub/"],
        "--home=s": ["--home=sub/"],
    }
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    script = 'runglass completion fish | source; complete -C "runglass $LINE"'
    for line, offers in expected.items():
        done = subprocess.run(
            ["fish", "--no-config", "-c", script],
            env=os.environ | {"HOME": str(work), "PATH": path, "LINE": line},
            cwd=work,
            capture_output=True,
            text=True,
            check=False,
        )
        assert (line, done.stdout.splitlines(), done.stderr) == (line, offers, "")
    assert not (work / "d").exists()


@pytest.mark.sqlite_only
async def test_what_is_offered(store, home, tmp_path):
    await add_run(store, "nightly", environment="staging")
    await add_run(store, "ni; touch a")
    install(home, "steps: [{id: a, map: {}}]", "order-sync")
    assert offered("runglass diff 1 ") == ["last", "last-failed", "2", "1"]
    assert offered("runglass ls ni") == ["nightly"]
    assert offered("runglass pipelines pause ") == ["order-sync"]
    assert offered("runglass run a --env s") == ["staging"]
    assert offered(f"runglass --home {tmp_path}/none retry ") == ["last", "last-failed"]
    assert not (tmp_path / "none").exists()
