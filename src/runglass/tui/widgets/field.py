"""One line of input."""

from collections.abc import Awaitable, Callable, Collection

from textual.geometry import Size
from textual.reactive import Reactive
from textual.widgets import Input

from runglass.formats.display import plain

_MAX_CHARACTERS = 2000


class Field(Input):
    DEFAULT_CSS = """
    Field, Field:focus {
        height: 1;
        width: 1fr;
        padding: 0;
        border: none;
        background: transparent;
        background-tint: transparent;
    }
    Field > .input--placeholder { color: $muted; }
    Field > .input--cursor, Field > .input--selection {
        color: $foreground;
        background: transparent;
        text-style: reverse;
    }
    """

    virtual_size = Reactive(Size(0, 0), repaint=False)
    """Its place never depends on its text, so a key needs no new layout."""

    def __init__(
        self, submitted: Callable[[], Awaitable[object]], placeholder: str = "", value: str = ""
    ) -> None:
        super().__init__(plain(value), placeholder, select_on_focus=False)
        # A blinking cursor would send bytes for as long as the explorer is open.
        self.cursor_blink = False
        self._submitted = submitted

    @property
    def own_keys(self) -> Collection[str]:
        """Those that edit the text, which no remapped key takes away."""
        return self._bindings.key_to_bindings.keys()

    def validate_value(self, value: str) -> str:
        return plain(value[:_MAX_CHARACTERS])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # Up, down and the page keys belong to the list that the field narrows.
        return not action.startswith(("scroll_", "page_"))

    def put(self, value: str) -> None:
        self.value = value
        self.cursor_position = len(self.value)

    async def action_submit(self) -> None:
        await self._submitted()
