"""Prettify in a process of its own. Large XML would hold the interpreter for seconds."""

import subprocess
import sys

from runglass.formats.media import charset
from runglass.formats.prettify import prettify
from runglass.model.errors import InputError


def prettify_apart(data: bytes, media_type: str | None) -> bytes:
    # -P keeps the working directory, which may hold anything, off the module path.
    command = [sys.executable, "-P", "-m", __name__, charset(media_type)]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode == InputError.exit_code:
        raise InputError(done.stderr.decode(errors="replace"))
    if done.returncode:
        raise InputError("This could not be prettified, perhaps for lack of memory")
    return done.stdout


if __name__ == "__main__":
    try:
        pretty = prettify(sys.stdin.buffer.read(), f"text/xml; charset={sys.argv[1]}")
    except InputError as error:
        sys.stderr.write(error.message)
        sys.exit(error.exit_code)
    sys.stdout.buffer.write(pretty)
