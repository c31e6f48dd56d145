"""The Pipelines tab: how each is doing, and running, pausing and editing them."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.widget import Widget

from runglass.actions.pipeline_views import PipelineView, by_file_name, overview, with_history
from runglass.config.home import Home
from runglass.formats import words
from runglass.model import filters, times
from runglass.model.errors import RunglassError
from runglass.store import definitions, history
from runglass.tui.dialogs.question import Button, Question
from runglass.tui.drawing import pipelines as drawing
from runglass.tui.drawing.frames import rule
from runglass.tui.drawing.spans import Line, Span, fit, hint, joined, wrapped
from runglass.tui.jobs import Job, imported
from runglass.tui.screens.tab_page import TabPage
from runglass.tui.sources.base import Held
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from runglass.config.catalog import Catalog

_DETAIL_ROWS = 2
_NONE: list[Line] = [
    [Span("No pipelines yet", "bold")],
    [Span("A pipeline is a YAML file in the home's pipelines folder.", "muted")],
    [],
    hint("n", "write a working starter, to run and to edit", "screen.starter"),
]


def _read_files(home: Home) -> "Catalog":
    from runglass.config.catalog import Catalog

    return Catalog(home)


class _PipelineList(Rows[PipelineView]):
    BINDINGS = [Binding("enter", "open", "runs", tooltip="List its runs in the history")]

    views: list[PipelineView]
    columns: drawing.Layout

    async def repaint(self) -> None:
        self.columns = drawing.Layout.of(self.views, self.text_width)
        await super().repaint()

    def draw(self, item: PipelineView, index: int, width: int) -> list[Line]:
        return drawing.rows(item, self.columns, width)


class PipelinesScreen(TabPage):
    BINDINGS = [
        Binding("r", "run_now", "run now", tooltip="Run the pipeline now"),
        Binding("e", "edit", "edit", tooltip="Edit its file in $EDITOR"),
        Binding("p", "pause(True)", "pause", tooltip="Pause the pipeline"),
        Binding("p", "pause(False)", "unpause", tooltip="Unpause the pipeline"),
        Binding("slash", "jump", "find", tooltip="Go to a pipeline by name"),
        Binding("n", "starter", "starter", tooltip="Write a starter pipeline"),
    ]
    GLOSSARY = [
        ("Recent", "The last ten runs, oldest first. A click opens one"),
        ("Score", "The share of run time, over 100 runs, not spent on failures or repeats"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._details = Bar(self._draw_details)
        self._titles = Bar(self._draw_titles)
        self.rows = _PipelineList(opened=self._show_runs, moved=self._follow_cursor)
        self.rows.views = []
        self._catalog: Catalog | None = None
        self._seen: object = None
        self._reloading = asyncio.Lock()
        self._opening = Job()

    def body(self) -> Iterable[Widget]:
        return self._titles, self.rows, self._details

    async def enter(self) -> None:
        self.set_focus(self.rows)
        if self._catalog or self._opening.busy:
            await self.reload()
        else:
            await self._opening.run(self.app, self._open())

    async def _open(self) -> None:
        """Names at once, then their runs, and last what the files say, which takes longest."""
        store = self.app.store
        self.rows.empty = _NONE[: 2 if store.readonly else None]
        await self._show(by_file_name(store.home))
        await self._show(await store.scan(with_history, by_file_name(store.home)))
        if self.rows.views:
            self._catalog = await asyncio.to_thread(_read_files, store.home)
            await self._update(self._catalog)

    async def _chosen(self) -> PipelineView | None:
        """The row under the cursor, once its file has been read."""
        if self._opening.busy and (before := self.rows.current):
            await self._opening.wait()
            await self.rows.go(self._place_of(before, self.rows.views))
        return self.rows.current

    async def tick(self) -> None:
        await self.reload()

    async def reload(self) -> None:
        if self._opening.busy:
            return
        if self._catalog:
            await self._update(self._catalog)
        elif self.app.store.home.pipeline_files():
            await self._opening.run(self.app, self._open())

    async def _update(self, catalog: "Catalog") -> None:
        store, rows = self.app.store, self.rows
        async with self._reloading:
            edited = await asyncio.to_thread(catalog.refresh)
            seen = await store.read(history.fingerprint), await store.read(definitions.paused)
            passed = any(view.next_run and view.next_run <= times.now() for view in rows.views)
            if edited or passed or seen != self._seen:
                self._seen = None
                await self._show(await store.scan(overview, catalog))
                self._seen = seen

    async def _show(self, views: list[PipelineView]) -> None:
        rows = self.rows
        # At the top it stays there, if the files give other names than their own.
        if rows.current and (rows.cursor or not self._opening.busy):
            rows.view.cursor = self._place_of(rows.current, views), 0
        rows.views = views
        await rows.show(Held(views), None)

    def _place_of(self, view: PipelineView, views: list[PipelineView]) -> int:
        return next((n for n, each in enumerate(views) if each.path == view.path), self.rows.cursor)

    async def _follow_cursor(self) -> None:
        self._titles.redraw()
        self._details.redraw()

    async def _show_runs(self, view: PipelineView) -> None:
        view = await self._chosen() or view
        await self.app.open_history(f"pipeline:{filters.quote(view.name)} ")

    def _draw_titles(self, width: int) -> list[Line]:
        return [drawing.titles(self.rows.columns)] if self.rows.views else []

    def _draw_details(self, width: int) -> list[Line]:
        if not (view := self.rows.current) or self.app.size.height < 14:
            return []
        said = [Span(drawing.problem(view), "error")]
        described: Line = []
        if self._opening.busy and not (view.definition or view.problem):
            said = [Span("Reading the files…", "muted")]
        elif view.definition and not view.problem:
            pipeline = view.definition.pipeline
            facts = [view.path.name, *view.triggers]
            facts.append(" → ".join(step.id for step in pipeline.steps))
            said = joined([Span(fact, "muted")] for fact in facts)
            if self.rows.columns.is_one_row and pipeline.description:
                # In the list it may be cut short.
                described = fit([Span(" ".join(pipeline.description.split()))], width)
        count = [Span(words.count(len(self.rows.views), "pipeline"), "muted")]
        return [
            rule(width, count),
            *[*filter(None, [described]), *wrapped(said, width), []][:_DETAIL_ROWS],
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        view = self.rows.current
        if action == "pause":
            return view is not None and parameters != (view.paused,)
        if action in ("run_now", "edit", "jump"):
            return view is not None
        return view is None if action == "starter" else super().check_action(action, parameters)

    async def action_jump(self) -> None:
        from runglass.tui.dialogs.picker import Choice, Picker

        async def chosen(name: str) -> None:
            await self.rows.go(
                next((n for n, v in enumerate(self.rows.views) if v.name == name), 0)
            )

        await self._chosen()
        choices = [Choice(view.name, view.name) for view in self.rows.views]
        await Picker("Pipeline", choices, chosen).open(self.app)

    async def action_run_now(self) -> None:
        run_now = await imported("runglass.tui.dialogs.run_now")
        await self._chosen()
        await self.reload()
        if view := self.rows.current:
            if view.problem or not view.definition:
                raise RunglassError(
                    f"It can't run until its file is mended. {drawing.problem(view)}"
                )
            await run_now.RunNowDialog(view.definition, paused=view.paused).open(self.app)

    async def action_edit(self) -> None:
        if view := self.rows.current:
            await (await imported("runglass.tui.dialogs.editing")).edit(self.app, view.path)

    async def action_pause(self, _offered: bool) -> None:
        async def confirmed() -> None:
            said = await pipelines.set_paused(self.app.store, name, paused)
            await dialog.close()
            await self.reload()
            self.app.notify(f"{said}.")

        if not (view := await self._chosen()):
            return
        pipelines = await imported("runglass.actions.pipelines")
        # Its state may have become known only since the key was pressed.
        name, paused = view.name, not view.paused
        verb = "Pause" if paused else "Unpause"
        effect = "No new run or retry starts until it is unpaused. Active runs will finish."
        said = effect if paused else "Its triggers and retries will start runs again."
        dialog = Question(f"{verb} {name}", [[Span(said)]], [Button(verb, confirmed)])
        await dialog.open(self.app)

    async def action_starter(self) -> None:
        from runglass.actions.authoring import write_starter

        async def confirmed() -> None:
            try:
                write_starter(self.app.store.home)
            except OSError as error:
                raise RunglassError(f"Cannot write {error.filename}: {error.strerror}") from None
            await dialog.close()
            await self.reload()

        said = "This writes pipelines/starter.yaml, and a schema that gives editors completion."
        dialog = Question("Write a starter", [[Span(said)]], [Button("Write it", confirmed)])
        await dialog.open(self.app)
