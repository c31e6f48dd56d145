"""Keys that act on a run, whether it is under the cursor or open."""

from collections.abc import Callable

from textual.binding import Binding

from runglass.model.runs import Run
from runglass.model.status import RETRYABLE, Status
from runglass.tui.jobs import imported
from runglass.tui.screens.page import Page

RUN_KEYS = [
    Binding("c", "on_run('curl')", "curl", tooltip="Copy as curl, with secrets as variables"),
    Binding("C", "on_run('secret_curl')", tooltip="Copy as curl, secrets included", show=False),
    Binding("r", "on_run('retry')", "retry", tooltip="Retry, after seeing what that would do"),
    Binding("r,x", "on_run('paused')", "resume", tooltip="Resume or abandon the run"),
    Binding("r", "on_run('rerun')", tooltip="Rerun from a chosen step", show=False),
    Binding("x", "on_run('stop')", "stop", tooltip="Stop the run"),
    Binding("x", "on_run('cancel')", "cancel retry", tooltip="Cancel the scheduled retry"),
    Binding("d", "on_run('compare')", "compare", tooltip="Compare with the last good run"),
    Binding("I", "on_run('note')", tooltip="Copy a Markdown incident note", show=False),
    Binding("M", "on_run('resolve')", tooltip="Mark as resolved, with a note", show=False),
    Binding("v", "on_run('definition')", tooltip="See its definition, and changes", show=False),
    Binding("F", "on_run('edit')", tooltip="Edit its pipeline's file in $EDITOR", show=False),
    Binding("J", "on_run('journal')", tooltip="Read the journal, step by step", show=False),
    Binding("s", "on_run('export')", "export", tooltip="Export as a journal, HAR or Markdown"),
    Binding("o", "on_run('related')", "related run", tooltip="Open the retry or the original run"),
]
"""`on_run('NAME')` awaits `run_NAME(run)` below. Put these in the screen's own BINDINGS."""

_APPLIES: dict[str, Callable[[Run], bool]] = {
    "retry": lambda run: run.status in RETRYABLE,
    "paused": lambda run: run.status is Status.PAUSED,
    "rerun": lambda run: run.status not in RETRYABLE and run.status is not Status.PAUSED,
    "edit": lambda run: run.is_pipeline,
    "stop": lambda run: run.status in (Status.PENDING, Status.RUNNING),
    "cancel": lambda run: run.next_retry_at is not None and run.status in RETRYABLE,
}


class RunPage(Page):
    def chosen_run(self) -> Run | None:
        raise NotImplementedError

    def chosen_call(self) -> int | None:
        return None

    def offers(self, name: str, run: Run) -> bool:
        """Whether a key applies to this run. One that does not is left out of the footer."""
        if name == "resolve":
            return run.status in RETRYABLE and not run.resolved_at
        if name in _APPLIES:
            return _APPLIES[name](run)
        return bool(_related(run)) if name == "related" else True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "on_run":
            run = self.chosen_run()
            return run is not None and self.offers(str(parameters[0]), run)
        return super().check_action(action, parameters)

    async def action_on_run(self, name: str) -> None:
        if run := self.chosen_run():
            await getattr(self, f"run_{name}")(run)

    async def run_curl(self, run: Run, *, with_secrets: bool = False) -> None:
        from runglass.tui import copying

        await copying.copy_curl(self.app, run, self.chosen_call(), with_secrets=with_secrets)

    async def run_secret_curl(self, run: Run) -> None:
        await self.run_curl(run, with_secrets=True)

    async def run_retry(self, run: Run) -> None:
        await self.app.action_retry(run.id)

    async def run_rerun(self, run: Run) -> None:
        await self.app.action_retry(run.id)

    async def run_paused(self, run: Run) -> None:
        from runglass.tui.dialogs import control

        await control.ask_about_paused(self.app, run)

    async def run_stop(self, run: Run) -> None:
        from runglass.tui.dialogs import control

        await control.ask_to_stop(self.app, run)

    async def run_cancel(self, run: Run) -> None:
        await self.run_stop(run)

    async def run_compare(self, run: Run) -> None:
        from runglass.tui.screens.comparison import ComparisonScreen

        await self.app.open(ComparisonScreen(run))

    async def run_note(self, run: Run) -> None:
        from runglass.actions.summarising import incident_note

        note = await incident_note(self.app.store, run)
        await self.app.copy(note, "the incident note", f"run-{run.id}.md")

    async def run_resolve(self, run: Run) -> None:
        from runglass.tui.dialogs.resolve import ResolveDialog

        await ResolveDialog([run.id], run.error).open(self.app)

    async def run_definition(self, run: Run) -> None:
        await self.app.action_definition(run.id)

    async def run_edit(self, run: Run) -> None:
        await (await imported("runglass.tui.dialogs.editing")).edit_for(self.app, run)

    async def run_journal(self, run: Run) -> None:
        journal = await imported("runglass.tui.screens.journal")
        await self.app.open(journal.JournalScreen(run))

    async def run_export(self, run: Run) -> None:
        await (await imported("runglass.tui.dialogs.exporting")).choose_format(self.app, run)

    async def run_related(self, run: Run) -> None:
        from runglass.tui.dialogs.picker import Choice, Picker

        related = _related(run)
        if len(related) == 1:
            await self.app.action_open_run(*related)
        else:
            choices = [Choice(f"{label} {other}", other) for other, label in related.items()]
            await Picker("Related runs", choices, self.app.action_open_run).open(self.app)


def _related(run: Run) -> dict[int, str]:
    links = ((run.retried_in, "Retried in"), (run.retry_of, "Retry of"), (run.rerun_of, "Rerun of"))
    return {other: label for other, label in links if other is not None}
