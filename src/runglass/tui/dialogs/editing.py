"""Editing a pipeline's file in the user's editor. Text that can't be saved is kept as a draft."""

import re
import signal
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import SuspendNotSupported

from runglass.actions import drafts
from runglass.actions.pipelines import definition_today
from runglass.model.errors import RunglassError
from runglass.model.runs import Run
from runglass.tui.dialogs.question import Button, Question, refusal
from runglass.tui.drawing.spans import Line, Span

if TYPE_CHECKING:
    from runglass.tui.app import Explorer


async def edit_for(app: "Explorer", run: Run) -> None:
    """Today's file of the run's pipeline, at the line that its error names."""
    path = (await definition_today(app.store, run)).path
    named = re.search(rf"{re.escape(path.name)}:(\d{{1,9}})", run.error or "")
    await edit(app, path, int(named[1]) if named else None)


async def edit(app: "Explorer", path: Path, line: int | None = None) -> None:
    if drafts.path_of(path).exists():
        said = [Span("An earlier edit could not be saved. The file may have changed since.")]
        await _ask_about_draft(app, path, said)
    else:
        await _open_editor(app, path, line)


async def _ask_about_draft(app: "Explorer", path: Path, reason: Line) -> None:
    draft = drafts.path_of(path)

    async def go_on() -> None:
        await dialog.close()
        await _open_editor(app, path)

    async def discard() -> None:
        drafts.discard(path)
        await dialog.close()
        app.notify("The draft is discarded.")

    kept = f"{path.name} is as it was. Your text is kept beside it, in {draft.name}."
    buttons = [Button("Go on editing", go_on), Button("Discard my text", discard, risky=True)]
    dialog = Question(f"{path.name} is not saved", [reason, [], [Span(kept, "muted")]], buttons)
    await dialog.open(app)


async def _open_editor(app: "Explorer", path: Path, line: int | None = None) -> None:
    failure = None
    # Ctrl+C in an editor that leaves the terminal as it is must not end the explorer.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with app.suspend():
            # An error that left this block would leave the screen suspended.
            try:
                changed, problem = drafts.edit(path, line)
            except RunglassError as error:
                failure = error
    except SuspendNotSupported:
        raise RunglassError("This terminal can't open an editor", f"Edit {path} itself.") from None
    finally:
        signal.signal(signal.SIGINT, handler)
    if failure:
        raise failure
    await app.page.reload()
    if problem:
        await _ask_about_draft(app, path, refusal(str(problem)))
    else:
        app.notify(f"{path.name} is {'saved' if changed else 'unchanged'}.")
