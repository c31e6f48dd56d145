"""Asking before a run is stopped, resumed or abandoned."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from runglass.actions import control
from runglass.formats import words
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.store import runs
from runglass.store.database import Store
from runglass.tui.dialogs.question import Button, Question
from runglass.tui.drawing.spans import Line, Span

if TYPE_CHECKING:
    from runglass.tui.app import Explorer


class _Control(Question):
    def __init__(self, verb: str, run: Run, *sentences: str, way_out: str = "Cancel") -> None:
        lines: list[Line] = [[Span(sentence)] for sentence in sentences if sentence]
        super().__init__(f"{verb} run {run.id} · {run.title} · {run.environment}", lines)
        self._run_id, self._way_out = run.id, way_out

    def way_out(self) -> str:
        return self._way_out

    def offer(
        self, label: str, act: Callable[[Store, Run], Awaitable[str]], *, risky: bool = False
    ) -> None:
        async def pressed() -> None:
            store = self.app.store
            said = await act(store, await store.read(runs.get, self._run_id))
            await self.close()
            self.app.notify(f"{said}.")

        self.buttons.append(Button(label, pressed, risky))


async def ask_to_stop(app: "Explorer", run: Run) -> None:
    """Or to cancel its scheduled retry, if it has ended."""
    if not run.active and run.next_retry_at is not None:
        due = f"Retry {run.retry_number + 1} of {run.retry_limit} is due at"
        said = f"{due} {words.moment(run.next_retry_at)}. Without it, no later one is made either."
        dialog = _Control("Cancel the retry of", run, said, way_out="Keep the retry")
        dialog.offer("Do not retry", control.stop)
    elif run.status is Status.PENDING:
        dialog = _Control("Stop", run, "It has not started, and will leave the queue.")
        dialog.offer("Stop", control.stop)
    else:
        said = "Its processes are ended. A write that is on its way may be left unknown."
        dialog = _Control("Stop", run, said)
        dialog.offer("Stop", control.stop, risky=True)
    await dialog.open(app)


async def ask_about_paused(app: "Explorer", run: Run) -> None:
    dialog = _Control(
        "Resume or abandon",
        run,
        run.error or "",
        "Resuming finishes the publication. Abandoning ends the run as stopped, and takes back"
        " nothing that is already published.",
    )
    dialog.offer("Resume", control.resume)
    dialog.offer("Abandon", control.abandon, risky=True)
    await dialog.open(app)
