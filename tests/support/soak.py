"""The same tests run briefly in `make test`, and at length in `make soak`."""

import os


def scale(quick, long):
    return long if os.environ.get("RUNGLASS_SOAK") else quick
