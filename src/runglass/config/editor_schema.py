"""The JSON Schema of a file that people write, with the short forms that validation accepts."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from runglass.config.steps import STEP_KEYS_INSIDE

_SHORT_FORMS = {
    "Command": ["string", "array"],
    "Python": ["string"],
    "Check": ["string"],
    "Checkpoint": ["string"],
    "TriggerDefinition": ["string"],
    "Part": ["string", "number"],
}


class _Generator(GenerateJsonSchema):
    # Compiled expressions, as defaults, have no JSON form.
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Generator)
    parts = schema["$defs"]
    step = parts["StepDefinition"]["properties"]
    for name in ("Http", "Command", "Python"):
        parts[name]["properties"] |= {key: step[key] for key in STEP_KEYS_INSIDE}
    parts["Command"]["properties"]["run"] = {"type": ["string", "array"]}
    parts["TriggerDefinition"]["properties"]["on"]["type"] = ["array", "string"]
    for name, types in _SHORT_FORMS.items():
        parts[name]["type"] = ["object", *types]
    return {"$schema": _Generator.schema_dialect, **schema}
