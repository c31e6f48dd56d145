"""The commands by name, and their list in `runglass --help`."""

from importlib import import_module

import click

from runglass.model.errors import InputError, suggest

# Each command with its module, as the help lists them.
SECTIONS = {
    "Look": {
        "open": "explore",
        "demo": "explore",
        "ls": "history",
        "show": "history",
        "logs": "logs",
        "payload": "contents",
        "curl": "contents",
        "definition": "contents",
    },
    "Record": {"exec": "execute", "import": "transfer", "export": "transfer"},
    "Run": {
        "init": "pipelines",
        "check": "pipelines",
        "run": "running",
        "retry": "retrying",
        "writes": "retrying",
        "stop": "running",
        "resume": "running",
        "abandon": "running",
        "pipelines": "pipelines",
    },
    "Investigate": {
        "diff": "triage",
        "problems": "triage",
        "resolve": "triage",
        "explain": "triage",
        "search": "search",
        "ops": "figures",
        "stats": "figures",
        "mcp": "mcp",
    },
    "Operate": {
        "notifications": "notifications",
        "serve": "serve",
        "prune": "upkeep",
        "backup": "upkeep",
        "restore": "upkeep",
        "migrate": "upkeep",
        "doctor": "upkeep",
        "completion": "completion",
    },
}
COMMANDS = {name: module for section in SECTIONS.values() for name, module in section.items()}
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
    "cursor": "pipelines cursor",
    "help": "--help",
    "version": "--version",
}


class LazyGroup(click.Group):
    """A command's module is imported only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            module = import_module(f"runglass.cli.{COMMANDS[cmd_name]}")
            command: click.Command = getattr(module, f"{cmd_name}_command")
            return command
        if ctx.resilient_parsing:
            return None
        raise InputError(f"There is no command {cmd_name!r}", self._hint(cmd_name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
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
        return suggest(word, COMMANDS) or "runglass --help lists them."
