"""`map`: a new item from each item, after checking it against a schema if one is named."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from runglass.config.files import read_text
from runglass.engine.failures import StepError
from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task
from runglass.formats import jsonvalues
from runglass.model.errors import InputError

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


class MapStep(Handler):
    _validator: "Validator | None" = None

    async def open(self, resources: AsyncExitStack) -> None:
        if name := self.context.definition.schema_:
            from jsonschema import SchemaError, validators
            from referencing import Registry

            path = self.context.run.definition.schema_path(name)
            try:
                schema = jsonvalues.loads(read_text(path))
                kind = validators.validator_for(schema if isinstance(schema, dict) else {})
                kind.check_schema(schema)
            except (InputError, SchemaError) as error:
                raise StepError(
                    f"Cannot use the schema {name}: {error.message}", "schema"
                ) from None
            # An empty registry, so that a $ref never fetches anything.
            self._validator = kind(schema, registry=Registry())

    async def handle(self, task: Task) -> None:
        if self._validator:
            self._check(self._validator, task.item.value)
        task.result(given(self.context.definition.map).value(task.scope))

    def _check(self, validator: "Validator", value: Any) -> None:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        name = self.context.definition.schema_
        try:
            broken = best_match(validator.iter_errors(value))
        except Unresolvable as error:
            message = f"The schema {name} refers to {error.ref}, which is not in its own file"
            raise StepError(message, "schema", fatal=True) from None
        if broken:
            field = broken.json_path.replace("$", "item", 1)
            raise StepError(f"{field} breaks the schema {name}: {broken.message}", "schema")
