import re
import shlex

import click
import pytest

from runglass.cli.group import COMMANDS, SECTIONS
from runglass.cli.main import runglass


def commands(command=runglass, path="runglass"):
    yield pytest.param(path, command, id=path)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def parse(command, arguments):
    """Raises for an option, choice or number of arguments that the command would refuse."""
    while isinstance(command, click.Group) and arguments:
        command, arguments = (
            command.get_command(click.Context(command), arguments[0]),
            arguments[1:],
        )
    command.make_context("runglass", arguments)


@pytest.mark.parametrize(("path", "command"), list(commands()))
def test_each_help_has_an_example_that_the_command_accepts(path, command):
    shown = command.get_help(click.Context(command)).partition("Example:")[2].partition("\n\n")[0]
    assert path in shown
    for example in re.findall(r"""runglass((?:'[^']*'|[^\n|>&)])*)""", shown):
        parse(runglass, shlex.split(example, comments=True))


def test_the_help_lists_each_command_once():
    listed = runglass.get_help(click.Context(runglass)).partition(f"{next(iter(SECTIONS))}:")[2]
    assert sorted(re.findall(r"(?m)^  (\w+)", listed)) == sorted(COMMANDS)
