"""What any installation of runglass must be able to do, far from this checkout."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.server import Server
from tests.support.ssh import outer_terminal

ROOT = Path(__file__).parents[2]
JOB = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1] + '/hooked').read()"


async def check_installation(command, job_python, folder):
    """`command` starts runglass. `job_python` is an interpreter that does not have it."""
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "TMPDIR": str(folder)}
    env |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}

    def runglass(*arguments, expect=0):
        done = subprocess.run(
            [*command, *arguments],
            env=env,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == expect, done
        return done

    runglass("init")
    runglass("run", "starter")
    with Server() as server:
        server.routes["/hooked"] = {}
        runglass("exec", "--", os.fspath(job_python), "-c", JOB, server.url)
    calls = json.loads(runglass("show", "last", "--json").stdout)["transactions"]
    assert [call["url"] for call in calls] == [f"{server.url}/hooked"]
    assert "runglass[mcp]" in runglass("mcp", expect=2).stderr
    with outer_terminal([*command, "demo"], env, folder) as terminal:
        await terminal.shows("order-sync", "? help")
        terminal.type("T")
        await terminal.shows(*(path.stem for path in (ROOT / "themes").glob("*.toml")))
