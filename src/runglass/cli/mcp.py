"""`mcp`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from runglass.cli.base import Command, with_store
from runglass.model.errors import InputError, install_hint

if TYPE_CHECKING:
    from runglass.store.database import Store


@click.command("mcp", cls=Command)
@with_store
async def mcp_command(store: "Store") -> None:
    """Let an assistant read the history, by MCP on standard input and output.

    It can start, stop and change nothing, and is never given a secret.

    \b
    Example:
      runglass mcp --home /srv/runglass
    """
    if not find_spec("mcp"):
        raise InputError("The MCP server needs an extra", install_hint("mcp"))
    from runglass.mcp.server import serve

    await serve(store)
