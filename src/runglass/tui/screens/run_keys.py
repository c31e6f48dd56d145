"""Keys that act on a run, whether it is under the cursor or open."""

from textual.binding import Binding

from runglass.model.runs import Run
from runglass.tui.screens.page import Page

RUN_KEYS = [
    Binding("c", "on_run('curl')", "curl", tooltip="Copy as curl, with secrets as variables"),
    Binding("C", "on_run('secret_curl')", tooltip="Copy as curl, secrets included", show=False),
    Binding("o", "on_run('related')", "related run", tooltip="Open the retry or the original run"),
]
"""`on_run('NAME')` awaits `run_NAME(run)` below. Put these in the screen's own BINDINGS."""


class RunPage(Page):
    def chosen_run(self) -> Run | None:
        raise NotImplementedError

    def chosen_call(self) -> int | None:
        return None

    def offers(self, name: str, run: Run) -> bool:
        """Whether a key applies to this run. One that does not is left out of the footer."""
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
