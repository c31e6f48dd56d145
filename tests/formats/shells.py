"""Running copied commands in real shells."""

import os
import shutil
import subprocess

import pytest

from runglass.model.masks import Mask, Spelling, marker

# zsh is tried too where it is installed.
SHELLS = ["sh", "bash", *(["zsh"] if shutil.which("zsh") else [])]
_INTERACTIVE = {"sh": ["-i"], "bash": ["--norc", "--noediting", "-i"], "zsh": ["-f", "-i"]}


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def run(command, shell, folder, variables=None, *, interactive=False):
    assert command.text.replace("\n", "").isprintable()
    return subprocess.run(
        [shell, *(_INTERACTIVE[shell] if interactive else [])],
        input=command.text.encode() + b"\n",
        env={"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
        | (variables or {}),
        cwd=folder,
        capture_output=True,
        start_new_session=True,
        timeout=60,
    )


def masked(place, before, name, after="", spelling=Spelling.PLAIN, prefix=""):
    """Text with one marker, and its mask."""
    start = len(before.encode())
    mask = Mask(place, start, start + len(marker(name).encode()), name, spelling, prefix)
    return before + marker(name) + after, mask
