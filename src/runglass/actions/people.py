"""Who is asking, for the log."""

import os
import pwd
from functools import cache


def current_user() -> str:
    return _name_of(os.geteuid())


@cache
def _name_of(user: int) -> str:
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return f"user {user}"
