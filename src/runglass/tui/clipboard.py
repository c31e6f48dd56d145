"""Copying to the user's own clipboard, wherever the explorer is running."""

import os
import subprocess
import sys
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from runglass.formats.words import size

MAX_OSC52_BYTES = 74_994
"""With its framing this makes 100,000 bytes, past which many terminals cut or drop the text."""

_SCREEN_CHUNK = 76
_SCREEN_STRING = 760
"""GNU screen prints whatever an escape sequence has beyond about this length."""
_TMUX_SECONDS = 5
_SSH_SIGNS = ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY", "MOSH_CONNECTION")
_DESKTOP_SIGNS = ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")
_DESCRIPTIONS = {
    "desktop": "the desktop's clipboard",
    "tmux": "tmux's buffer, which tmux passes on to your terminal",
    "screen": "your terminal, through GNU screen (OSC 52)",
    "osc52": "your terminal (OSC 52)",
    "none": "none, as this terminal has no clipboard",
}

Environment = Mapping[str, str]


@dataclass(slots=True, frozen=True)
class Delivery:
    copied: bool
    route: str
    """`desktop`, `tmux`, `screen`, `osc52` or `none`."""
    message: str


def copy(text: str, write: Callable[[str], None], environ: Environment = os.environ) -> Delivery:
    """Blocks. `write` sends a raw sequence to the terminal."""
    if not text:
        return Delivery(False, "none", "There is nothing to copy.")
    data = text.encode("utf-8", "replace")
    if _is_local_desktop(environ) and _to_desktop(data.decode()):
        if environ.get("STY"):
            # screen doesn't say whether it has since been attached from another machine.
            _to_terminal(data, write, environ)
        return Delivery(True, "desktop", "Copied to the clipboard.")
    if environ.get("TMUX") and (delivery := _to_tmux(data, environ)):
        return delivery
    return _to_terminal(data, write, environ)


def route(environ: Environment = os.environ) -> str:
    """Where a copy would go first, in words."""
    if _is_local_desktop(environ):
        return _DESCRIPTIONS["desktop"]
    return _DESCRIPTIONS["tmux" if environ.get("TMUX") else _terminal_route(environ)]


def _is_local_desktop(environ: Environment) -> bool:
    if any(map(environ.get, _SSH_SIGNS)):
        return False
    if sys.platform not in ("darwin", "win32") and not any(map(environ.get, _DESKTOP_SIGNS)):
        return False
    # A tmux session that was started at the desk may now be attached from somewhere else.
    attached = environ.get("TMUX") and _tmux(environ, "show-environment", "SSH_CONNECTION")
    return not (attached and attached.startswith("SSH_CONNECTION="))


def _to_desktop(text: str) -> bool:
    import pyperclip

    try:
        pyperclip.copy(text)
        # pyperclip ignores a failure of the program that it runs. Some change line ends.
        return pyperclip.paste().split() == text.split()
    except (pyperclip.PyperclipException, OSError, UnicodeError):
        return False


def _to_tmux(data: bytes, environ: Environment) -> Delivery | None:
    client = _tmux(environ, "display-message", "-p", "#{client_tty} #{client_termname}") or ""
    device, _, term = client.strip().partition(" ")
    # tmux says nothing when a terminal's description lacks `Ms`, and knows nothing of screen.
    described = device and _tmux(environ, "show-messages", "-T", "-t", device)
    passes_on = described and "Ms: (string)" in described and not term.startswith("screen")
    if passes_on and _tmux(environ, "load-buffer", "-w", "-", data=data) is not None:
        if len(data) > MAX_OSC52_BYTES:
            caution = f"Your terminal may cut or drop {size(len(data))}, so a file is safer."
            return Delivery(True, "tmux", f"Copied to tmux's buffer. {caution}")
    elif _tmux(environ, "load-buffer", "-", data=data) is None:
        return None
    elif not device:
        return Delivery(True, "tmux", "Copied to tmux's buffer only: no terminal is attached.")
    elif not (sent := _to_terminal(data, partial(_write_to, device), {"TERM": term})).copied:
        reason = sent.message.removeprefix("Not copied: ")
        return Delivery(True, "tmux", f"Copied to tmux's buffer only: {reason}")
    return Delivery(True, "tmux", "Copied to tmux's buffer and sent on to your terminal.")


def _write_to(device: str, sequence: str) -> None:
    with os.fdopen(os.open(device, os.O_WRONLY | os.O_NOCTTY), "w") as terminal:
        terminal.write(sequence)


def _tmux(environ: Environment, *arguments: str, data: bytes = b"") -> str | None:
    """What tmux printed, or None if it failed."""
    try:
        done = subprocess.run(
            ["tmux", *arguments],
            input=data,
            env=environ,
            capture_output=True,
            timeout=_TMUX_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace")


def _terminal_route(environ: Environment) -> str:
    if environ.get("STY"):
        return "screen"
    return "none" if environ.get("TERM") in ("linux", "dumb") else "osc52"


def _to_terminal(data: bytes, write: Callable[[str], None], environ: Environment) -> Delivery:
    way = _terminal_route(environ)
    if way == "none":
        return Delivery(False, way, "Not copied: this terminal has no clipboard.")
    if len(data) > MAX_OSC52_BYTES:
        reason = f"{size(len(data))} is too large for the terminal's clipboard (OSC 52)"
        return Delivery(False, way, f"Not copied: {reason}. Save it to a file instead.")
    sequence = f"\x1b]52;c;{b64encode(data).decode()}\a"
    message = f"Sent to the clipboard of {_DESCRIPTIONS[way]}."
    term = environ.get("TERM", "")
    if way == "screen":
        sequence = _through_screen(sequence)
    elif term.startswith("screen"):
        # One of the two is at the far end of SSH, and both call themselves screen.
        for_tmux = sequence if len(sequence) <= _SCREEN_STRING else ""
        sequence = for_tmux + _through_screen(sequence)
        needs = "set-clipboard on" if for_tmux else "set-clipboard on and TERM=tmux-256color"
        message += f" tmux passes it on only with {needs}."
    elif term.startswith("tmux"):
        message += " tmux passes it on only with set-clipboard on."
    try:
        write(sequence)
    except OSError as error:
        return Delivery(False, way, f"Not copied: the terminal could not be written to ({error}).")
    return Delivery(True, way, message)


def _through_screen(sequence: str) -> str:
    starts = range(0, len(sequence), _SCREEN_CHUNK)
    return "".join(f"\x1bP{sequence[start : start + _SCREEN_CHUNK]}\x1b\\" for start in starts)
