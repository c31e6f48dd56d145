"""The commands by name, and their list in `runglass --help`."""

from importlib import import_module
from typing import Any

import click

from runglass.model.errors import InputError, suggest

SECTIONS = {
    "Look": ("open", "demo", "ls", "show", "logs", "payload", "curl", "definition"),
    "Record": ("exec", "import", "export"),
    "Run": ("init", "check", "run", "retry", "writes", "stop", "resume", "abandon", "pipelines"),
    "Investigate": ("diff", "problems", "resolve", "explain", "search", "ops", "stats", "mcp"),
}
_OTHERS = "Operate"
# What other tools call them.
_MEANT = {
    **dict.fromkeys(("list", "history", "runs", "status", "ps"), "ls"),
    **dict.fromkeys(("get", "describe", "inspect", "info"), "show"),
    **dict.fromkeys(("grep", "find"), "search"),
    **dict.fromkeys(("kill", "cancel"), "stop"),
    **dict.fromkeys(("ui", "tui", "explore"), "open"),
    **dict.fromkeys(("clean", "rm", "gc"), "prune"),
    **dict.fromkeys(("validate", "lint"), "check"),
    "tail": "logs",
    "start": "run",
    "record": "exec",
    "rerun": "retry",
    "pause": "pipelines pause",
    "unpause": "pipelines unpause",
    "help": "--help",
    "version": "--version",
}


class LazyGroup(click.Group):
    """A command's module is imported only when it is asked for."""

    def __init__(self, *args: Any, modules: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._modules:
            module = import_module(f"runglass.cli.{self._modules[cmd_name]}")
            command: click.Command = getattr(module, f"{cmd_name}_command")
            return command
        if ctx.resilient_parsing:
            return None
        raise InputError(f"There is no command {cmd_name!r}", self._hint(cmd_name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        placed = {name for names in SECTIONS.values() for name in names}
        others = [name for name in self._modules if name not in placed]
        width = max(map(len, self._modules))
        for title, names in {**SECTIONS, _OTHERS: others}.items():
            commands = {name.ljust(width): self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [(name, c.get_short_help_str(200)) for name, c in commands.items() if c]
                )

    def _hint(self, word: str) -> str:
        if word.isdigit() or word in ("last", "last-failed"):
            return f"Did you mean open {word}?"
        if meant := _MEANT.get(word.lower()):
            return f"Did you mean {meant}?"
        return suggest(word, self._modules) or "runglass --help lists them."
