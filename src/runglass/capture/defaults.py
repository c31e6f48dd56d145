"""The one setting that a recorded job needs."""

from runglass.capture import losses
from runglass.config.home import Home
from runglass.model.errors import RunglassError
from runglass.model.runs import DEFAULT_ENVIRONMENT


def environment(home: Home) -> str:
    try:
        if home.settings.exists():
            from runglass.config.settings import load_settings

            return load_settings(home).environment
    except (RunglassError, OSError) as error:
        losses.say(f"The settings were ignored. {error}")
    return DEFAULT_ENVIRONMENT
