"""What is said of an exception that nobody expected."""

import os
import traceback

from runglass.formats.display import plain

_PLACES = 4


def report(error: BaseException) -> str:
    """Its type and where it arose. Its message and the locals may hold an unsealed secret."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    places = [
        f"{frame.f_globals.get('__name__')}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    own = [place for place in places[:-1] if place.startswith("runglass.")]
    where = " < ".join([*own, *places[-1:]][::-1][:_PLACES]) or "an unknown place"
    what = type(error).__name__
    if isinstance(error, OSError) and error.errno:
        what += f" ({os.strerror(error.errno)})"
    return plain(f"Unexpected {what} at {where}. This is a fault in runglass; please report it.")
