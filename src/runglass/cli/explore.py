"""Commands that open the explorer."""

import os
import sys

import click

from runglass.cli import output
from runglass.cli.base import ASCII_OPTION, Command, current_home
from runglass.config.home import Home
from runglass.model.errors import InputError


@click.command("open", cls=Command, params=[ASCII_OPTION])
@click.argument("reference", metavar="[RUN]", required=False)
def open_command(reference: str | None) -> None:
    """Open the explorer, at the history or at one run.

    \b
    Example:
      runglass open last-failed
    """
    _require_terminal()
    _explore(current_home(), reference)


@click.command("demo", params=[ASCII_OPTION])
def demo_command() -> None:
    """Tour the explorer on sample runs, in a throw-away home.

    \b
    Example:
      runglass demo
    """
    _require_terminal()
    from runglass.demo.tour import tour

    output.say("Running sample pipelines against a sample API on this machine…")
    with tour() as home:
        _explore(home, None)


def _require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "The explorer needs a terminal", "Over SSH use ssh -t, or try runglass ls."
        )


def _explore(home: Home, reference: str | None) -> None:
    from runglass.tui.launch import explore

    asked = click.get_current_context().meta.get("ascii")
    explore(home, reference, ascii_only=_lacks_unicode() if asked is None else asked)


def _lacks_unicode() -> bool:
    """Where no locale is named, as in most containers, the terminal is taken to be a modern one."""
    if os.environ.get("TERM", "").startswith(("linux", "vt", "dumb")):
        return True
    # In the C locale, Python turns its UTF-8 mode on and sets LC_CTYPE itself.
    names = ("LC_ALL", "LANG") if sys.flags.utf8_mode else ("LC_ALL", "LC_CTYPE", "LANG")
    locale = next(filter(None, map(os.environ.get, names)), "utf8")
    return "utf8" not in locale.lower().replace("-", "")
