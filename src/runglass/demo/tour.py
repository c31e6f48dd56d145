"""Starting and ending the demo."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runglass.config.home import Home
from runglass.config.store_address import OWN_FILE, VARIABLE
from runglass.model.errors import RunglassError


@contextmanager
def tour() -> Iterator[Home]:
    """A throw-away home with days of runs in it, and more going on."""
    os.environ[VARIABLE] = OWN_FILE  # Sample runs must never land in a team's store.
    home = Home(Path(tempfile.mkdtemp(prefix="runglass-demo-")))
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "runglass.demo.stage", str(home.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        ) as stage,
    ):
        assert stage.stdout is not None
        if not stage.stdout.readline():
            complaints.seek(0)
            said = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise RunglassError(f"The demo could not start: {said}")
        yield home
