"""`completion`, and what the shell is offered for runs, pipelines and filters.

Completing only reads: it makes no home, and says nothing of a store that it cannot open.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem, get_completion_class

from runglass.cli import output
from runglass.cli.base import Choice, current_home
from runglass.cli.fish import Fish
from runglass.config.home import Home
from runglass.formats import words
from runglass.formats.display import plain
from runglass.model import filters
from runglass.model.errors import RunglassError

T = TypeVar("T")

_OFFERED_RUNS = 20
_SEARCHED_RUNS = 2000
# bash puts an offer on the command line unquoted, and a run can be called anything.
_NEEDS_NO_QUOTES = re.compile(r"[\w.@+/:,=-]+")


@click.command("completion")
@click.argument("shell", type=Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands, runs and pipelines.

    Put it in your shell's start-up file; in zsh, after compinit.

    \b
    Example:
      eval "$(runglass completion bash)"
      runglass completion fish | source
    """
    completer = Fish if shell == Fish.name else get_completion_class(shell)
    assert completer
    output.block(completer(ctx.find_root().command, {}, "runglass", "_RUNGLASS_COMPLETE").source())


def offers(ctx: click.Context, kind: str, typed: str) -> list[CompletionItem]:
    with ctx.scope(cleanup=False), suppress(RunglassError, OSError):
        return _OFFERS[kind](current_home(), typed)
    return []


def _runs(home: Home, typed: str) -> list[CompletionItem]:
    from runglass.store import history

    found = _matching(["last", "last-failed"], typed)
    if not typed or typed.isdigit():
        newest = _read(home, history.page, filters.Filter(), _SEARCHED_RUNS) or []
        found += [
            CompletionItem(str(run.id), help=f"{words.shorten(plain(run.title), 40)}, {run.status}")
            for run in [run for run in newest if str(run.id).startswith(typed)][:_OFFERED_RUNS]
        ]
    return found


def _pipelines(home: Home, typed: str) -> list[CompletionItem]:
    from runglass.config.catalog import Catalog

    return _matching(Catalog(home).definitions, typed)


def _pipelines_or_files(home: Home, typed: str) -> list[CompletionItem]:
    return _pipelines(home, typed) or _files(home, typed)


def _files(home: Home, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def _environments(home: Home, typed: str) -> list[CompletionItem]:
    with_secrets = [path.stem for path in home.secrets.glob("*.env")]
    return _matching(sorted({*_known(home).get("env", ()), *with_secrets}), typed)


def _terms(home: Home, typed: str) -> list[CompletionItem]:
    return _matching(_known(home).get("pipeline", ()), typed)


def _known(home: Home) -> dict[str, list[str]]:
    from runglass.store import history

    return _read(home, history.known_values) or {}


def _matching(values: Iterable[str], typed: str) -> list[CompletionItem]:
    usable = filter(_NEEDS_NO_QUOTES.fullmatch, values)
    return [CompletionItem(value) for value in usable if value.startswith(typed)]


def _read(home: Home, query: Callable[..., T], *arguments: Any) -> T | None:
    import asyncio

    from runglass.store.database import Store

    async def read() -> T:
        async with Store(home, readonly=True, patience=1) as store:
            return await store.read(query, *arguments)

    with suppress(RunglassError):
        return asyncio.run(read())
    return None


_OFFERS = {
    "run": _runs,
    "pipeline": _pipelines,
    "pipeline or file": _pipelines_or_files,
    "file": _files,
    "folder": lambda _, typed: [CompletionItem(typed, type="dir")],
    "environment": _environments,
    "term": _terms,
}
