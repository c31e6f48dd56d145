"""`exec`: record any command."""

import click

from runglass.cli.base import Command, Verbatim, current_home
from runglass.model.errors import StoreError


@click.command("exec", cls=Command, context_settings={"allow_interspersed_args": False})
@click.option("--name", metavar="N", help="The run's name.  [default: the program or script]")
@click.option("--env", "environment", metavar="E", help="The environment that it is listed under.")
@click.option("--group", metavar="G", help="The group that it is listed under.")
@click.option("--proxy", is_flag=True, help="Record any program's HTTP calls, through mitmdump.")
@click.argument("argv", metavar="-- COMMAND…", nargs=-1, required=True, type=Verbatim("file"))
def exec_command(
    name: str | None, environment: str | None, group: str | None, proxy: bool, argv: tuple[str, ...]
) -> None:
    """Run a command, and record its output and HTTP calls.

    Input, output, signals and the exit code pass through, and the command runs even when the
    store is out of reach. A Python program's calls are recorded without --proxy.

    \b
    Example:
      runglass exec -- python sync_orders.py
      runglass exec --name backup --proxy -- ./upload.sh
    """
    from runglass.capture import child, command_line, defaults, execution, losses

    try:
        home = current_home()
    except (OSError, RuntimeError, StoreError) as error:
        losses.say(f"This run is not recorded: there is no home folder to use ({error})")
        child.become(argv)
    home.require_writable()
    command = execution.Command(
        argv,
        name or command_line.default_name(argv),
        environment or defaults.environment(home),
        group,
        proxy,
    )
    child.end_like(execution.execute(home, command, child.given_environment()))
