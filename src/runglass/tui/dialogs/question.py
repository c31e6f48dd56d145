"""A dialog that says what would happen, and has a button for each answer."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.widget import Widget

from runglass.model.errors import RunglassError
from runglass.tui.dialogs.base import GROUND, ROOMY_ROWS, Dialog
from runglass.tui.drawing.spans import Line, Span, flowed, hint, text_of, width_of, wrapped
from runglass.tui.sources.base import Held
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.rows import Lines

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_WIDTH = 92
_MARGINS = 5
_FRAME_ROWS = 3
_SIGNS = ("! ", "✗ ", "✓ ", "· ")


@dataclass(slots=True)
class Button:
    label: str
    pressed: Callable[[], Awaitable[object]]
    risky: bool = False
    """It is never the default."""


def warning(text: str) -> Line:
    return [Span("! ", "warning bold"), Span(text, "warning")]


def refusal(text: str) -> Line:
    return [Span("✗ ", "error bold"), Span(text)]


def option(key: str, label: str, value: str) -> Line:
    """A setting that a key, or a click, changes."""
    action = f"app.press({key!r})"
    return [*hint(key, f"{label:<12} ", action), Span(value, "", action)]


def _hanging(line: Line, width: int) -> int:
    if len(line) == 2 and line[0].text.endswith("  "):
        column = width_of(line[:1])
        return column if column <= width // 2 else 4
    text = text_of(line[:3])
    return 2 if text.startswith(_SIGNS) else len(text) - len(text.lstrip())


class Prose(Lines):
    """Wrapped text that scrolls, with no cursor."""

    def __init__(self, ground: str = GROUND) -> None:
        super().__init__(ground=ground)
        self.wrap, self.copies = True, False

    def indent(self, line: Line) -> int:
        return _hanging(line, self.text_width)

    def edge(self, item: Line) -> Span:
        return Span(" ")

    def shows_cursor(self) -> bool:
        return False

    async def action_step(self, direction: int) -> None:
        await self.action_wheel(direction)

    async def action_page(self, direction: int) -> None:
        await self.action_wheel(direction * max(1, self.view.height - 1))


class Question(Dialog):
    """Use it as it is, or give `present` and call `update` whenever that may differ."""

    DEFAULT_CSS = f"Question > Vertical {{ width: {_WIDTH}; }}"
    BINDINGS = [
        Binding("enter", "answer", "press", priority=True),
        Binding("tab,right", "next_button(1)", "next button"),
        Binding("shift+tab,left", "next_button(-1)", show=False),
    ]

    def __init__(
        self, heading: str, lines: Sequence[Line] = (), buttons: Sequence[Button] = ()
    ) -> None:
        super().__init__(heading)
        self.lines, self.buttons = list(lines), list(buttons)
        self.pinned: list[Line] = []
        """Lines above the buttons, which never scroll out of sight."""
        self.prose = Prose()
        self._problem = ""
        self._chosen = 0

    def body(self) -> Iterable[Widget]:
        return self.prose, *self.extras(), Bar(self._draw_answers, ground=GROUND)

    def extras(self) -> Iterable[Widget]:
        return ()

    def fit_extras(self, rows: int) -> int:
        """Size the extras to the rows that the text leaves, and say how many they take."""
        return 0

    def present(self) -> None:
        """Set `lines`, `pinned` and `buttons`."""

    def way_out(self) -> str:
        return "Cancel" if self.buttons else "Close"

    async def enter(self) -> None:
        await self.update()

    async def update(self, problem: str = "") -> None:
        """The default button is chosen again, since the others may now mean something else."""
        self._problem = problem
        self.present()
        self._chosen = next(n for n, button in enumerate(self._answers) if not button.risky)
        self.on_resize()
        await self.prose.show(Held([*self._gap, *self.app.respelled(self.lines, self)]), None)
        self.redraw()

    def on_resize(self) -> None:
        width = max(1, min(_WIDTH, self.app.size.width) - _MARGINS)
        needed = self.spare_rows + sum(
            len(wrapped(line, width, _hanging(line, width))) for line in self.lines
        )
        room = (
            self.app.size.height
            - _FRAME_ROWS
            - self.spare_rows
            - len(self._draw_answers(width + 1))
        )
        self.prose.styles.height = max(1, min(needed, room - self.fit_extras(room - needed)))

    @property
    def spare_rows(self) -> int:
        return self.app.size.height >= ROOMY_ROWS

    @property
    def _gap(self) -> list[Line]:
        return [[]] * self.spare_rows

    @property
    def _answers(self) -> list[Button]:
        return [*self.buttons, Button(self.way_out(), self.action_dismiss)]

    def _draw_answers(self, width: int) -> list[Line]:
        buttons: list[Line] = []
        for number, button in enumerate(self._answers):
            colour, action = "warning" if button.risky else "accent", f"screen.answer({number})"
            if number == self._chosen:
                buttons.append([Span(f"[ {button.label} ]", f"{colour} inverse bold", action)])
            else:
                buttons.append([Span(f"  {button.label}  ", f"{colour} on-raised", action)])
        said = [*self.pinned, *([refusal(self._problem)] if self._problem else [])]
        rows = [row for line in said for row in wrapped(line, width, _hanging(line, width))]
        return [*self._gap, *rows, *self._gap * bool(rows), *flowed(buttons, width, "  ")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self.buttons) if action == "next_button" else True

    def action_next_button(self, direction: int) -> None:
        self._chosen = (self._chosen + direction) % len(self._answers)
        self.redraw()

    async def action_answer(self, number: int | None = None) -> None:
        for button in self._answers[self._chosen if number is None else number :][:1]:
            try:
                await button.pressed()
            except RunglassError as error:
                if self.app.screen is not self:
                    raise
                await self.update(str(error))


async def ask_consent(
    app: "Explorer", heading: str, lines: Sequence[Line], verb: str, agreed: Callable[[], object]
) -> None:
    """A question with one answer, which starts some work after the dialog has closed."""

    async def pressed() -> None:
        await dialog.close()
        agreed()

    dialog = Question(heading, lines, [Button(verb, pressed)])
    await dialog.open(app)
