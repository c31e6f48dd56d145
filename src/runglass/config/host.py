"""What this machine is called in the history."""

import os


def this_host() -> str:
    """A container's own name changes with each start, so it can be given another."""
    return os.environ.get("RUNGLASS_HOST") or os.uname().nodename
