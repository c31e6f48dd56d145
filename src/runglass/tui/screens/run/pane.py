"""What the tabs of an open run share."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from textual.containers import Vertical

from runglass.model.runs import RUN_LEVEL, Run, Step
from runglass.tui.drawing.spans import Line, Span, cell
from runglass.tui.jobs import Lookup
from runglass.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from runglass.tui.app import Explorer
    from runglass.tui.screens.run.screen import RunScreen

_MAX_STEP_NAME = 16


@dataclass(slots=True)
class OpenRun:
    run: Run
    steps: dict[int, Step] = field(default_factory=dict)
    name_width: int = 0
    step: int | None = None
    """The chosen step, which narrows the payloads and the transactions."""
    last_line: int | None = None
    """The chosen log line, after which none shows."""

    def use_steps(self, steps: list[Step]) -> None:
        self.steps = {step.number: step for step in steps}
        longest = max((len(step.name) for step in steps if step.number), default=0)
        self.name_width = min(_MAX_STEP_NAME, longest)

    def step_name(self, number: int) -> str:
        step = self.steps.get(number)
        return step.name if step else "trigger" if number == RUN_LEVEL else f"step {number}"

    def step_column(self, number: int, width: int) -> Line:
        """Left out where there are no steps, or there is no room."""
        size = min(self.name_width, width // 6)
        name = self.step_name(number) if number in self.steps else ""
        return [cell(name, size, "muted"), Span(" ")] if size and width >= 44 else []


class Pane(Vertical):
    TAB: ClassVar[str]
    TELLS_OF_OTHERS: ClassVar[bool] = False
    """Such as a retry or a notification, which change while the run itself does not."""

    app: "Explorer"
    rows: Rows[Any]

    def __init__(self, owner: "RunScreen") -> None:
        super().__init__()
        self.kept = ""
        """Only items that hold this text are listed."""
        self.filtering = Lookup()
        self.owner = owner
        self.open_run = owner.open_run

    @property
    def focus_target(self) -> Rows[Any]:
        return self.rows

    @property
    def wrappable(self) -> Rows[Any] | None:
        return None

    async def prepare(self) -> None:
        """It is about to be shown."""

    async def reload(self) -> None:
        """The run, or what is chosen in it, may have changed."""
        raise NotImplementedError

    async def keep(self, text: str) -> None:
        self.kept = self.rows.needle = text
        await self.reload()

    def clear_filter(self) -> None:
        """It takes effect at the next `reload`."""
        if self.kept:
            self.kept = self.rows.needle = ""

    async def count(self) -> int | None:
        """The number beside the tab's name."""
        return None

    def status(self) -> tuple[Line, Line]:
        """The two ends of the status line."""
        return [], []

    def chosen_call(self) -> int | None:
        return None

    async def close_view(self) -> bool:
        """Close the innermost view, if one is open."""
        return False

    def stop(self) -> None:
        """The screen is closing."""
        self.filtering.cancel()

    def position(self, noun: str) -> Line:
        count = self.rows.source.count
        return [Span(f"{noun} {self.rows.cursor + 1:,} of {count:,}", "muted")] if count else []
