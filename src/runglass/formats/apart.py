"""Reformatting a large body in another process.

Its libraries hold the interpreter until they are done, so a thread would freeze the screen.
"""

import json
import subprocess
import sys
from contextlib import suppress
from typing import Literal

from runglass.model.errors import InputError

LARGE_BYTES = 2_000_000

_REFUSED = 3
"""An exit code. A mark in the output would cost a copy of all the rest, and so a frame."""

Work = Literal["pretty", "schema"]


def reformatted(work: Work, data: bytes, media_type: str | None = None) -> bytes:
    if len(data) < LARGE_BYTES:
        return _do(work, data, media_type)
    pipe, command = subprocess.PIPE, [sys.executable, "-P", "-m", __name__]
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    except OSError as error:
        raise InputError(f"Cannot start a process to reformat this: {error.strerror}") from None
    with process:
        assert process.stdin
        assert process.stdout
        # It reads all before it writes, so each of these is one call that lets other threads run.
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps([work, media_type]).encode() + b"\n")
            process.stdin.write(data)
        result = process.stdout.read()
    if process.returncode == _REFUSED:
        raise InputError(*json.loads(result))
    if process.returncode:
        raise InputError("Reformatting this was cut short, perhaps for lack of memory")
    return result


def _do(work: Work, data: bytes, media_type: str | None) -> bytes:
    if work == "schema":
        from runglass.formats.schema import json_schema

        return json_schema(data).encode()
    from runglass.formats.prettify import prettify

    return prettify(data, media_type)


def _serve() -> None:
    work, media_type = json.loads(sys.stdin.buffer.readline())
    try:
        sys.stdout.buffer.write(_do(work, sys.stdin.buffer.read(), media_type))
    except InputError as error:
        print(json.dumps([error.message, error.hint]))
        sys.exit(_REFUSED)


if __name__ == "__main__":
    _serve()
