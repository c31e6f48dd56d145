"""Exporting a run to a file."""

from functools import partial
from typing import TYPE_CHECKING

from runglass.actions.exporting import export, file_name
from runglass.model.runs import Run
from runglass.tui.dialogs.picker import Choice, Picker
from runglass.tui.dialogs.save import SaveDialog

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_FORMATS = {
    "journal": ("Journal", "the whole run, for runglass import"),
    "har": ("HAR", "its calls, for a browser or a proxy"),
    "markdown": ("Markdown", "a report to read"),
}


async def choose_format(app: "Explorer", run: Run) -> None:
    choices = [Choice(name, format, detail) for format, (name, detail) in _FORMATS.items()]
    await Picker(f"Export run {run.id}", choices, partial(save_as, app, run)).open(app)


async def save_as(app: "Explorer", run: Run, format: str) -> None:
    what = f"run {run.id} ({_FORMATS[format][0]}, with secrets masked)"
    await SaveDialog(what, partial(export, app.store, run, format), file_name(run, format)).open(
        app
    )
