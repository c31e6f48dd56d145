"""Editing a pipeline through a draft, so that its file is only ever replaced by a valid one."""

import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

from runglass.config.files import read_text
from runglass.config.pipeline import parse_definition
from runglass.model.errors import InputError, RunglassError

_GO_TO_LINES = {"vi", "vim", "nvim", "nano", "pico", "emacs", "emacsclient", "micro", "kak", "joe"}
"""Editors that take +LINE. Another would open a file of that name."""


def path_of(path: Path) -> Path:
    """Hidden and beside the file: `serve` ignores it, and an editor finds the same schema."""
    return path.with_name(f".draft-{path.name}")


def discard(path: Path) -> None:
    try:
        path_of(path).unlink(missing_ok=True)
    except OSError as error:
        raise RunglassError(f"Cannot remove {error.filename}: {error.strerror}") from None


def edit(path: Path, line: int | None = None) -> tuple[bool, InputError | None]:
    """Open a draft in the user's editor, and save it over the file only if it is valid.

    Returns whether the file changed, and why it could not. A draft that was not saved stays on
    disk, and the next edit goes on from it.
    """
    draft = path_of(path)
    try:
        original = path.read_bytes()
        if not draft.exists():
            draft.touch(0o600)
            draft.write_bytes(original)
        editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        if line and editor and Path(editor[0]).name in _GO_TO_LINES:
            editor.append(f"+{line}")
        status = subprocess.run([*editor, draft], check=False).returncode
        edited = draft.read_bytes()
        if edited != original:
            if status:
                raise InputError(f"The editor ended with status {status}")
            parse_definition(read_text(draft), path)
            if path.read_bytes() != original:
                raise InputError(f"{path.name} was changed meanwhile", "Save again to replace it.")
            path.write_bytes(edited)
        draft.unlink()
    except InputError as error:
        return False, error
    except (OSError, ValueError) as error:
        with suppress(OSError):
            if draft.read_bytes() == path.read_bytes():
                draft.unlink()
        reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        if not draft.exists():
            raise RunglassError(f"Cannot edit {path.name}: {reason}") from None
        return False, InputError(f"Cannot save {path.name}: {reason}")
    return edited != original, None
