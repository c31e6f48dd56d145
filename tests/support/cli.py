"""The real command line, in a process of its own."""

import json
import subprocess
import sys

RUNGLASS = [sys.executable, "-m", "runglass"]


def runglass(*arguments, expect=0, **options):
    """The finished process, with `stdout` and `stderr` as text unless `text=False`."""
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([*RUNGLASS, *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == expect, (done.returncode, done.stdout, done.stderr)
    return done


def runglass_json(*arguments, **options):
    output = runglass(*arguments, "--json", **options).stdout
    return [json.loads(line) for line in output.splitlines()]
