"""The explorer's actions that change something. One who may only read is offered none of them."""

import os

from runglass.store.database import Store

_CHANGING = frozenset(
    {
        *("retry", "rerun", "paused", "stop", "cancel", "resolve", "explain", "keep_schema"),
        *("retry_selected", "retry_matching", "retry_all", "resolve_all"),
        *("run_now", "edit", "pause", "starter", "resend", "revoke", "test"),
    }
)


def is_withheld(store: Store, action: str, parameters: tuple[object, ...]) -> bool:
    """In a store that is open for reading only."""
    name = parameters[0] if action == "on_run" else action
    if name == "secret_curl":
        return store.home.readonly or not os.access(store.home.secret_key, os.R_OK)
    return name in _CHANGING
