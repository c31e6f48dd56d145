"""Processes that do a chore on the store. Nobody waits for them."""

import fcntl
import os
import sys
import threading
from pathlib import Path

from runglass.config.home import open_flag


def start_once(lock_path: Path, module: str, *arguments: str) -> bool:
    """Run a module, unless the last one started with this lock is alive. Its stdin is the lock."""
    lock = open_flag(lock_path)
    try:
        # The process inherits the lock, so a burst of runs starts one and not one each.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        import subprocess

        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=lock,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=_unrecorded_environment(),
            start_new_session=True,
        )
    except BlockingIOError:
        return False
    finally:
        os.close(lock)
    threading.Thread(target=process.wait, daemon=True).start()
    return True


def _unrecorded_environment() -> dict[str, str]:
    """Inside a recorded job, a chore's calls would be recorded too, with their tokens."""
    variables = {name: value for name, value in os.environ.items() if name != "RUNGLASS_CHANNEL"}
    if proxy := variables.pop("RUNGLASS_PROXY", None):
        its_own = (f"@{proxy}", variables.get("SSL_CERT_FILE") or f"@{proxy}")
        return {name: value for name, value in variables.items() if not value.endswith(its_own)}
    return variables
