"""Keeping a schema with the pipeline whose payload it was made from."""

from typing import TYPE_CHECKING

from runglass.actions.authoring import save_schema
from runglass.actions.pipelines import definition_today
from runglass.model.runs import Run
from runglass.tui.dialogs.prompt import Prompt
from runglass.tui.drawing.spans import Span

if TYPE_CHECKING:
    from runglass.tui.app import Explorer


async def save_to_pipeline(app: "Explorer", run: Run, schema: str) -> None:
    definition = await definition_today(app.store, run)

    async def named(name: str) -> None:
        path = save_schema(definition, name.strip(), schema).relative_to(definition.folder)
        use = [Span("  To check a map step's input, add "), Span(f"schema: {path.stem}", "accent")]
        app.tell([[Span("✓ ", "success"), Span(f"Saved as {path}")], use])

    advice = "A name, such as order. A map step can then check its input against it."
    await Prompt(f"Save the schema to {definition.pipeline.name}", advice, named).open(app)
