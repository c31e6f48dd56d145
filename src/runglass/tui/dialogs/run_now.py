"""Starting a pipeline by hand."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from textual.binding import Binding

from runglass.actions.starting import have_run, queue_run
from runglass.config.files import read_text
from runglass.config.pipeline import Definition
from runglass.config.settings import load_settings
from runglass.formats import jsonvalues, words
from runglass.tui.dialogs.picker import Choice, Picker
from runglass.tui.dialogs.prompt import Prompt
from runglass.tui.dialogs.question import Button, Question, option, refusal
from runglass.tui.drawing.spans import Span

if TYPE_CHECKING:
    from runglass.tui.app import Explorer


class RunNowDialog(Question):
    place = "run dialog"
    BINDINGS = [
        Binding("e", "choose_environment", show=False),
        Binding("i", "ask_input", show=False),
        Binding("d", "switch_dry_run", show=False),
        Binding("u", "choose_step", show=False),
    ]

    def __init__(self, definition: Definition, *, paused: bool) -> None:
        super().__init__(f"Run {definition.pipeline.name} now")
        self._definition, self._paused = definition, paused
        self._default = self._environment = self._typed = ""
        self._input: bytes | None = None
        self._dry_run = False
        self._until: str | None = None

    async def open(self, app: "Explorer") -> None:
        self._default = self._environment = load_settings(app.store.home).environment
        await super().open(app)

    def present(self) -> None:
        pipeline = self._definition.pipeline
        steps = pipeline.steps[: pipeline.index_of(self._until) + 1 if self._until else None]
        writers = ", ".join(step.id for step in steps if step.is_write)
        said = f"It writes to other systems in: {writers}." if writers else "No step writes."
        if writers and self._dry_run:
            said = f"It shows the writes of {writers}, and sends none."
        self.lines = [
            option("e", "Environment", f"{self._environment} ▾"),
            option("i", "Input", words.shorten(self._typed, 56) or "none"),
            option("d", "Dry run", "yes" if self._dry_run else "no"),
            option("u", "Until", f"{self._until or 'the end'} ▾"),
            [],
            [Span(said, "muted")],
        ]
        self.pinned, self.buttons = [], []
        if self._paused and not self._dry_run:
            self.pinned = [refusal(f"{pipeline.name} is paused, and allows only a dry run.")]
        else:
            label = f"{'Dry run' if self._dry_run else 'Run'} in {self._environment}"
            self.buttons = [Button(label, self._start)]

    async def action_choose_environment(self) -> None:
        async def chosen(name: str) -> None:
            self._environment = name
            await self.update()

        names = dict.fromkeys([self._default, *self._definition.pipeline.environments])
        choices = [Choice(name, name, current=name == self._environment) for name in names]
        await Picker("Environment", choices, chosen).open(self.app)

    async def action_choose_step(self) -> None:
        async def chosen(step: str | None) -> None:
            self._until = step
            await self.update()

        choices: list[Choice[str | None]] = [Choice("the end", None, current=not self._until)]
        for step in self._definition.pipeline.steps:
            choices.append(Choice(step.id, step.id, step.type, step.id == self._until))
        await Picker("Until step", choices, chosen).open(self.app)

    async def action_switch_dry_run(self) -> None:
        self._dry_run = not self._dry_run
        await self.update()

    async def action_ask_input(self) -> None:
        async def answered(typed: str) -> None:
            self._input = await asyncio.to_thread(_input, typed.strip())
            self._typed = typed.strip()
            await self.update()

        advice = 'JSON, such as {"order": 7}, or @FILE for a long one. Empty is no input.'
        await Prompt("Input", advice, answered, self._typed).open(self.app)

    async def _start(self) -> None:
        store, definition = self.app.store, self._definition
        run_id = await queue_run(
            store,
            definition,
            self._environment,
            self._input,
            dry_run=self._dry_run,
            until=self._until,
        )
        have_run(store, [run_id])
        await self.close()
        await self.app.action_open_run(run_id)


def _input(typed: str) -> bytes | None:
    if not typed:
        return None
    data = (read_text(Path(typed[1:]).expanduser()) if typed[0] == "@" else typed).encode()
    jsonvalues.loads(data)
    return data
