"""The entry point: finds the command, and turns errors into a message and an exit code."""

import os
import re
import sys
import threading

import click

from runglass.cli import output
from runglass.cli.base import ASCII_OPTION, HOME_OPTION, READONLY_OPTION
from runglass.cli.group import LazyGroup
from runglass.model.errors import RunglassError

_INTERRUPTED = 130


@click.group(
    cls=LazyGroup,
    invoke_without_command=True,
    params=[HOME_OPTION, READONLY_OPTION, ASCII_OPTION],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="runglass", message="%(package)s %(version)s")
@click.pass_context
def runglass(ctx: click.Context) -> None:
    """Record jobs that talk to other systems, and explore their runs.

    With no command, it opens the explorer. RUN is an id, last or last-failed.

    \b
    Example:
      runglass exec -- ./nightly.sh
      runglass
    """
    if ctx.invoked_subcommand is None:
        from runglass.cli.explore import open_command

        ctx.invoke(open_command)


def main() -> None:
    threading.excepthook = lambda thread: output.say_fault(thread.exc_value)
    if os.environ.get("_RUNGLASS_COMPLETE", "").startswith("fish"):
        from click.shell_completion import add_completion_class

        from runglass.cli.fish import Fish

        add_completion_class(Fish)
    try:
        code = runglass(prog_name="runglass", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        output.say(error.format_message())
        code = error.exit_code
    except click.ClickException as error:
        _say_misuse(error)
        code = error.exit_code
    except click.Abort:
        code = _INTERRUPTED
    except RunglassError as error:
        output.say_line(f"runglass: {error}")
        code = error.exit_code
    except Exception as error:
        output.say_fault(error)
        code = 1
    finally:
        _flush_quietly()
    sys.exit(code)


def _say_misuse(error: click.ClickException) -> None:
    """In place of click's own words, which repeat an argument with its control codes."""
    output.say_line(f"runglass: {' '.join(error.format_message().split())}")
    if ctx := getattr(error, "ctx", None):
        example = re.search(r"Example:\n\s*(.+)", ctx.command.help or "")
        output.say(ctx.get_usage() + (f"\nExample: {example[1]}" if example else ""))


def _flush_quietly() -> None:
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
