"""Commands that open the explorer."""

import sys

import click

from runglass.cli import output
from runglass.cli.base import Command, current_home
from runglass.config.home import Home
from runglass.model.errors import InputError


@click.command("open", cls=Command)
@click.argument("reference", metavar="[RUN]", required=False)
def open_command(reference: str | None) -> None:
    """Open the explorer, at the history or at one run.

    \b
    Example:
      runglass open last-failed
    """
    _require_terminal()
    _explore(current_home(), reference)


@click.command("demo")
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

    explore(home, reference)
