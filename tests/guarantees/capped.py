"""Processes with little memory and CPU time, so that a refusal is shown to be cheap."""

import subprocess
import sys
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_CAPPED = """
import os, resource, sys
megabytes, seconds = map(int, sys.argv[1:3])
resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
os.execv(sys.executable, [sys.executable, *sys.argv[3:]])
"""


def capped(*arguments, megabytes=300, seconds=15, **options):
    """Python with these arguments. Its children inherit the caps."""
    command = [sys.executable, "-c", _CAPPED, *map(str, (megabytes, seconds, *arguments))]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(command, capture_output=True, text=True, cwd=_ROOT, **options)


def capped_runglass(*arguments, expect, **options):
    """All that it printed, on one line."""
    done = capped("-m", "runglass", *arguments, **options)
    assert done.returncode == expect, (done.returncode, done.stdout[-2000:], done.stderr[-2000:])
    return " ".join((done.stdout + done.stderr).split())


def capped_call(function, **caps):
    """Calls a function of a test module, which asserts for itself."""
    done = capped("-c", f"import {function.__module__} as m; m.{function.__name__}()", **caps)
    assert done.returncode == 0, (done.returncode, done.stdout[-500:], done.stderr[-2000:])
