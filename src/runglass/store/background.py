"""Processes that do a chore on the store. Nobody waits for them."""

import fcntl
import os
import sys
import threading
from pathlib import Path


def start_once(lock_path: Path, module: str, *arguments: str) -> bool:
    """Run a module, unless the last one started with this lock is alive. Its stdin is the lock."""
    lock = os.open(lock_path, os.O_CREAT | os.O_RDONLY, 0o644)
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
            start_new_session=True,
        )
    except BlockingIOError:
        return False
    finally:
        os.close(lock)
    threading.Thread(target=process.wait, daemon=True).start()
    return True
