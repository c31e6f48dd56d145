"""What all commands share: the home, the store and the options of lists."""

import os
import shlex
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from runglass.cli import output, status_line
from runglass.config.home import Home
from runglass.model.errors import suggest

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from runglass.store.database import Store

Function = TypeVar("Function", bound=Callable[..., Any])

UNLIMITED = 2**62
"""Above any count or id, and still an integer to the store."""
PAGE_ROWS = 2000

# What a shell is offered for a parameter of this name.
_COMPLETES = {
    **dict.fromkeys(("reference", "references", "other_reference"), "run"),
    "environment": "environment",
    "terms": "term",
}


def _remember(ctx: click.Context, option: click.Parameter, value: str | bool | None) -> None:
    """These options count on either side of a command's name, so they are kept for both."""
    if value is not None:
        ctx.meta[option.name or ""] = value


HOME_OPTION = click.Option(
    ["--home"],
    metavar="DIR",
    expose_value=False,
    callback=_remember,
    shell_complete=lambda ctx, _, typed: Verbatim("folder").shell_complete(ctx, _, typed),
    help="The home folder.  [default: $RUNGLASS_HOME, else your data folder]",
)
ASCII_OPTION = click.Option(
    ["--ascii/--no-ascii"],
    default=None,
    expose_value=False,
    callback=_remember,
    help="Draw the explorer in ASCII only.  [default: on a console, or outside a UTF-8 locale]",
)
READONLY_OPTION = click.Option(
    ["--readonly"],
    is_flag=True,
    default=None,
    expose_value=False,
    callback=_remember,
    help="Only look: change nothing, and keep secrets sealed.",
)


class Text(click.types.StringParamType):
    """Words, in which a byte that is not UTF-8 can be neither stored nor searched for."""

    def __init__(self, completes: str | None = None) -> None:
        self._completes = completes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return os.fsencode(value).decode(errors="replace")

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        from runglass.cli import completion

        return completion.offers(ctx, self._completes, incomplete) if self._completes else []


class Verbatim(Text):
    """A file's name or a program's argument, which may be any bytes."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)


class Choice(click.Choice[str]):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return f"there is no {value!r}. {suggest(str(value), self.choices)}"


class Command(click.Command):
    """Takes `--home` and `--readonly` after its name, as well as before.

    With `activity`, such as "Pruning", a terminal is told of it once the command is slow.
    """

    def __init__(self, *args: Any, activity: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._activity = activity
        for param in self.params:
            if param.type is click.STRING:
                param.type = Text(_COMPLETES.get(param.name or ""))
        self.params += [HOME_OPTION, READONLY_OPTION]

    def invoke(self, ctx: click.Context) -> Any:
        with status_line.ticking(self._activity) if self._activity else nullcontext():
            return super().invoke(ctx)


def current_home() -> Home:
    chosen = click.get_current_context().meta
    home = Home.locate(chosen.get("home"), readonly=chosen.get("readonly", False))
    home.require_access()
    return home


def home_flag() -> str:
    """For a command that we suggest, so that it opens the same home as this one."""
    chosen = click.get_current_context().meta.get("home")
    return f" --home {shlex.quote(chosen)}" if chosen else ""


def with_store(
    function: Callable[..., Awaitable[int | None]],
    before_opening: "Callable[[Store], None]" = lambda _: None,
) -> Callable[..., None]:
    """Run `async def command(store, …)` on the open store. What it returns is the exit code."""

    @wraps(function)
    def command(**arguments: Any) -> None:
        import asyncio

        async def run() -> int | None:
            from runglass.notify import wake
            from runglass.store import database, liveness

            # asyncio's own report of a failed task quotes the exception's arguments.
            asyncio.get_running_loop().set_exception_handler(
                lambda _, context: output.say_fault(context.get("exception"))
            )
            before_opening(store := database.Store(current_home()))
            async with store:
                await liveness.fail_lost_runs(store)
                try:
                    return await function(store, **arguments)
                finally:
                    await wake.if_outstanding(store)

        if code := asyncio.run(run()):
            raise click.exceptions.Exit(code)

    return command


json_option = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
json_object_option = click.option("--json", "as_json", is_flag=True, help="One JSON object.")


def limit_option(default: int) -> Callable[[Function], Function]:
    return click.option(
        "--limit",
        type=click.IntRange(0, UNLIMITED),
        default=default,
        show_default=True,
        metavar="N",
        help="At most this many; 0 for all.",
    )
