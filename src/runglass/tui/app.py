"""The explorer: its screens, and its keys and jobs in order."""

import asyncio
import gc
import pkgutil
import sys
from collections.abc import Awaitable, Coroutine, Generator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rich.text import Text
from textual import events
from textual.actions import ActionParseResult
from textual.binding import Binding
from textual.dom import DOMNode
from textual.driver import Driver
from textual.notifications import SeverityLevel

from runglass.formats import crashes
from runglass.model.errors import RunglassError, StoreUnreachableError
from runglass.store import runs
from runglass.store.database import Store
from runglass.tui import keys, read_only
from runglass.tui.drawing.spans import Line, Span
from runglass.tui.jobs import BLINK_SECONDS, Job, imported
from runglass.tui.personal import PersonalApp
from runglass.tui.screens.page import Page
from runglass.tui.tabs import RUN_SCREEN, TABS
from runglass.tui.widgets.canvas import Canvas
from runglass.tui.widgets.field import Field

if TYPE_CHECKING:
    from runglass.actions.runner_state import RunnerState
    from runglass.tui.copying import Copied

_MARKS = {"warning": Span("! ", "warning bold"), "error": Span("✗ ", "error bold")}


def _make_tab(name: str) -> Page:
    page: Page = pkgutil.resolve_name(TABS[name])()
    return page


class Explorer(PersonalApp, inherit_bindings=False):
    TITLE = "runglass"
    CSS_PATH = "app.tcss"
    MODES = {name: partial(_make_tab, name) for name in TABS}
    DEFAULT_MODE = next(iter(TABS))
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None
    BINDINGS = [
        Binding("ctrl+c,ctrl+q", "quit", tooltip="Quit at once", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", tooltip="Suspend, until fg", show=False),
    ]

    def __init__(
        self,
        store: Store,
        run_id: int | None = None,
        driver_class: type[Driver] | None = None,
        *,
        ascii_only: bool = False,
    ) -> None:
        super().__init__(store.home, driver_class, ascii_only=ascii_only)
        self.store = store
        self.runner: RunnerState | None = None
        self.copied: Copied | None = None
        self.updating = Job()
        """The page's answer to a change in the store, which ends when its screen closes."""
        self._first_run = run_id
        self._jobs: set[asyncio.Task[None]] = set()
        self._painted = False

    @property
    def page(self) -> Page:
        """The screen on show, or the one beneath a dialog."""
        return next(screen for screen in reversed(self.screen_stack) if isinstance(screen, Page))

    def delay_update(self, delay: float = 0.05) -> None:
        """Textual holds a new tab back for a fixed time. `action_tab` shows it once it is ready."""

    def on_load(self) -> None:
        # From Python 3.12 Textual starts tasks eagerly, but not under its own test pilot. One
        # order of events everywhere means that the tested order is the one that users get.
        asyncio.get_running_loop().set_task_factory(None)

    async def on_mount(self) -> None:
        await self.guarded(self.action_tab(self.DEFAULT_MODE))
        if self._first_run is not None:
            await self.guarded(self.action_open_run(self._first_run))
        if self.faults:
            self.tell([[_MARKS["warning"], Span(str(fault))] for fault in self.faults])
        self.call_after_refresh(self._after_first_paint)

    async def on_unmount(self) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)

    def _after_first_paint(self) -> None:
        self._painted = True
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        from runglass.tui import watching

        self.spawn(watching.watch_store(self))
        self.spawn(watching.index_soon(self))

    async def on_event(self, event: events.Event) -> None:
        """Finish each key before the next, so that keys typed ahead meet the right screen."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            self.page.tell([])
            self.screen._clear_tooltip()
            if isinstance(field := self.focused, Field) and event.is_printable:
                field.replace(event.character or "", *field.selection)
                return
            # Passed on, an unused key would come back out of turn, when it may mean something.
            keeps_unused = self.focused is None or isinstance(self.focused, Canvas | Field)
            for key in self.meant_by(event.key):
                for lookup in self.page.lookups():
                    if lookup.is_pending and keys.acts_on_rows(self.screen, key):
                        await lookup.until_found()
                if await self.action_press(key):
                    return
            if keeps_unused:
                return
        await super().on_event(event)

    async def action_press(self, key: str) -> bool:
        if found := self.active_bindings.get(key):
            return await self.run_action(found.binding.action, found.node)
        for node, bindings in self.screen._modal_binding_chain if self.store.readonly else ():
            for binding in bindings.key_to_bindings.get(key, ()):
                if self._is_withheld(binding.action, node):
                    return await self.run_action(binding.action, node)  # It says why not.
        return False

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        try:
            if self._is_withheld(action, default_namespace or self, namespaces):
                self.store.require_writable()
            return await super().run_action(action, default_namespace, namespaces)
        except RunglassError as error:
            self.notify(str(error), severity="error")
            return True
        finally:
            if self.is_running and self.screen_stack:
                self.page.redraw()

    def _check_action_state(self, action: str, default_namespace: DOMNode) -> bool | None:
        if self._is_withheld(action, default_namespace):
            return False
        return super()._check_action_state(action, default_namespace)

    def _is_withheld(
        self,
        action: "str | ActionParseResult",
        node: DOMNode,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        return self.store.readonly and read_only.is_withheld(
            self.store, *self._parse_action(action, node, namespaces)[1:]
        )

    def perform(self, action: str, node: DOMNode, *, by_user: bool = True) -> None:
        """Run a click's action in its turn among the keys."""

        async def if_still_shown() -> None:
            if node.is_attached and node.screen is self.screen:
                if by_user:
                    self.page.tell([])
                await self.run_action(action, node)

        self.call_later(if_still_shown)

    async def guarded(self, work: Awaitable[object]) -> None:
        """An error that is meant for people becomes a notice."""
        try:
            await work
        except StoreUnreachableError:
            pass  # The header says so, and the page is loaded again afterwards.
        except RunglassError as error:
            self.notify(str(error), severity="error")

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """Work that keys should not wait for. It ends with the app, and a fault in it is raised."""

        def ended(job: asyncio.Task[None]) -> None:
            self._jobs.discard(job)
            work.close()
            if not job.cancelled() and self.is_running and self.screen_stack:
                self.page.redraw()
            if not job.cancelled() and isinstance(fault := job.exception(), Exception):
                self.call_later(raise_fault, fault)

        def raise_fault(fault: Exception) -> None:
            raise fault

        job = asyncio.create_task(self.guarded(work))
        self._jobs.add(job)
        job.add_done_callback(ended)
        return job

    def _fatal_error(self) -> None:
        # Textual's own report lists local variables, which may hold unsealed secrets.
        self.panic(Text(f"runglass: {crashes.report(sys.exception() or Exception())}"))

    def tell(self, lines: list[Line]) -> None:
        """A notice above the footer, until the next key."""
        self.page.tell(lines)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        mark = [_MARKS[severity]] if severity in _MARKS else []
        self.tell([[*mark, Span(f"{title}: " if title else "", "bold"), Span(message)]])

    async def copy(self, text: str, what: str, filename: str = "", *notes: str) -> None:
        """`what` names the text in the notice, as in "the selection"."""
        from runglass.tui import copying

        await copying.copy(self, copying.Copied(text, what, filename or "runglass.txt", notes))

    def copy_to_clipboard(self, text: str) -> None:
        self._clipboard = text
        self.call_later(self.copy, text, "the selection")

    def write_to_terminal(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    async def action_tab(self, name: str) -> None:
        if name not in self._screen_stacks:
            await self.page.announce_tab(name)
        with self.batch_update():
            while len(self.screen_stack) > 1:
                self.updating.cancel()
                await self.pop_screen()
            await self.switch_mode(name)
            entering = asyncio.ensure_future(self._enter(self.page))
            # Keys wait for it longer than the screen does. The launch has no key to answer.
            await asyncio.wait([entering], timeout=BLINK_SECONDS / 2 if self._painted else None)
        await entering

    async def _enter(self, page: Page) -> None:
        try:
            await page.enter()
        finally:
            page.ready.set()

    @contextmanager
    def batch_update(self) -> Generator[None]:
        try:
            with super().batch_update():
                yield
        finally:
            # A screen that went idle during the batch would not paint until its next message.
            for screen in self.screen_stack[-1:]:
                screen.check_idle()

    async def open(self, page: Page) -> None:
        """Show a screen above this one, which is kept as it is for the way back."""
        with self.batch_update():
            await self.push_screen(page)
            await self._enter(page)

    async def action_open_run(self, run_id: int) -> None:
        run_screen = await imported(RUN_SCREEN) if self._painted else import_module(RUN_SCREEN)
        await self.open(run_screen.RunScreen(await self.store.read(runs.get, run_id)))

    async def action_search(self) -> None:
        from runglass.tui.screens.search import SearchScreen

        await self.open(SearchScreen())

    async def open_history(self, terms: str) -> None:
        """The history with this filter, above the screen that asked for it."""
        from runglass.tui.screens.history import NarrowedHistory

        await self.open(NarrowedHistory(terms))

    async def action_retry(self, run_id: int) -> None:
        retry = await imported("runglass.tui.dialogs.retry")
        await retry.RetryDialog(await self.store.read(runs.get, run_id)).open(self)

    async def action_definition(self, run_id: int) -> None:
        definition = await imported("runglass.tui.screens.definition")
        await definition.show(self, await self.store.read(runs.get, run_id))

    async def action_back(self) -> None:
        if len(self.screen_stack) > 1:
            self.updating.cancel()
            with self.batch_update():
                await self.pop_screen()
            await self.page.reload()
