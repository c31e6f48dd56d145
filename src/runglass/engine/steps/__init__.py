"""A file for each type of step. Each is imported only when a pipeline uses it."""

from functools import cache
from importlib import import_module

from runglass.engine.step_context import StepContext
from runglass.engine.steps.base import Handler

_HANDLERS = {
    "http": "http.HttpStep",
    "map": "mapping.MapStep",
    "filter": "filtering.FilterStep",
    "batch": "batching.BatchStep",
    "check": "check.CheckStep",
    "command": "command.CommandStep",
    "python": "function.FunctionStep",
    "file": "files.FilesStep",
    "sftp": "files.FilesStep",
    "s3": "files.FilesStep",
    "publish": "publish.PublishStep",
}


def handler_for(context: StepContext) -> Handler:
    return _handler_type(context.definition.type)(context)


@cache
def _handler_type(step_type: str) -> type[Handler]:
    module, _, name = _HANDLERS[step_type].partition(".")
    found: type[Handler] = getattr(import_module(f"{__name__}.{module}"), name)
    return found
