"""Statuses, levels and differences as the command line shows them."""

from runglass.cli.output import Cell
from runglass.model.status import Level, Status

STATUS_COLOURS = {
    Status.RUNNING: "blue",
    Status.STOPPING: "blue",
    Status.PAUSED: "yellow",
    Status.SUCCESS: "green",
    Status.WARNINGS: "yellow",
    Status.FAILED: "red",
    Status.STOPPED: "red",
}
LEVEL_COLOURS = {Level.DEBUG: "dim", Level.INFO: "", Level.WARNING: "yellow", Level.ERROR: "red"}

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "dim"}
_EXIT_CODES = {Status.FAILED: 1, Status.STOPPED: 1, Status.WARNINGS: 3, Status.PAUSED: 3}


def status_cell(status: Status) -> Cell:
    return status.value, STATUS_COLOURS.get(status, "dim")


def diff_cell(line: str) -> Cell:
    return line, _DIFF_COLOURS.get(line[:1], "")


def exit_code(status: Status) -> int:
    return _EXIT_CODES.get(status, 0)
