"""Captures `logging` without adding a handler, which would change what the job prints."""

import logging
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps

from runglass.capture.hook.scope import Scope, exact_text
from runglass.capture.receiver import Receiver
from runglass.model.status import Level

# The recorder's own database driver, and clients whose only news is a call that is recorded.
_CHATTER = frozenset({"aiosqlite", "httpx", "httpx2"})
_formatter = logging.Formatter()


def install(active: ContextVar[Scope | None]) -> None:
    is_enabled_for, call_handlers = logging.Logger.isEnabledFor, logging.Logger.callHandlers

    def is_wanted(logger: logging.Logger, level: int) -> bool:
        """Python's default level hides info lines from the screen. The record keeps them."""
        scope = active.get()
        return bool(scope and scope.logs and _hidden_by_default(logger, level))

    @wraps(is_enabled_for)
    def enabled_for(self: logging.Logger, level: int) -> bool:
        return is_enabled_for(self, level) or (level >= logging.INFO and is_wanted(self, level))

    @wraps(call_handlers)
    def handle(self: logging.Logger, record: logging.LogRecord) -> None:
        scope = active.get()
        if not (scope and scope.logs):
            return call_handlers(self, record)
        hidden = _hidden_by_default(self, record.levelno)
        chatter = record.name in _CHATTER and record.levelno < logging.WARNING
        # A parent reads what is printed, and would record it a second time.
        read_by_parent = not isinstance(scope.sink, Receiver) and _is_printed(self, record.levelno)
        if not chatter and (hidden or not read_by_parent):
            with suppress(Exception):
                scope.send("log", level=int(_level(record.levelno)), message=_message(record))
        return None if hidden else call_handlers(self, record)

    logging.Logger.isEnabledFor = enabled_for  # type: ignore[method-assign]
    logging.Logger.callHandlers = handle  # type: ignore[method-assign]


def _lineage(logger: logging.Logger) -> list[logging.Logger]:
    return [logger, *_lineage(logger.parent)] if logger.parent else [logger]


def _hidden_by_default(logger: logging.Logger, level: int) -> bool:
    if not logging.INFO <= level < logging.WARNING or logger.manager.disable >= level:
        return False
    *own, root = _lineage(logger)
    return root.level == logging.WARNING and not any(each.level for each in own)


def _is_printed(logger: logging.Logger, level: int) -> bool:
    handlers: list[logging.Handler] = []
    for each in _lineage(logger):
        handlers += each.handlers
        if not each.propagate:
            break
    for handler in handlers or filter(None, [logging.lastResort]):
        with suppress(AttributeError, OSError, ValueError):
            stream = getattr(handler, "stream", None) or handler.console.file  # type: ignore[attr-defined]
            if level >= handler.level and stream.fileno() in (1, 2):
                return True
    return False


def _level(number: int) -> Level:
    return Level(min(max(number // 10 - 1, Level.DEBUG), Level.ERROR))


def _message(record: logging.LogRecord) -> str:
    message = exact_text(record.getMessage())
    if record.name not in ("root", "__main__"):
        message = f"{record.name}: {message}"
    if record.exc_info and record.exc_info[1]:
        message += f"\n{_formatter.formatException(record.exc_info)}"
    return f"{message}\n{record.stack_info}" if record.stack_info else message
