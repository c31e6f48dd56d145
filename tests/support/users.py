"""Other Unix users. They are bare numeric ids, so no account is made."""

import os
import shutil
import stat
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def _open_to_all(path):
    folders = (path.resolve(), *path.resolve().parents)
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)


_PYTHONS = (Path(sys.executable).resolve(), Path(f"/usr/bin/python3.{sys.version_info.minor}"))
PYTHON = next((path for path in _PYTHONS if path.exists() and _open_to_all(path)), None)

needs_other_users = pytest.mark.skipif(
    os.geteuid() != 0 or PYTHON is None,
    reason="acting as other users needs root, and a Python of this version that they can run",
)


def python_path(scratch):
    """The project and its packages: where they are, or copies if others can't get there."""
    packages, project = Path(sysconfig.get_path("purelib")), ROOT
    if not _open_to_all(packages):
        unused = shutil.ignore_patterns("moto", "botocore", "mypy*", "cfnlint", "sympy", "PIL")
        packages = shutil.copytree(packages, scratch / "packages", ignore=unused)
    if not _open_to_all(project / "src"):
        project = scratch / "project"
        for part in ("src", "themes"):
            shutil.copytree(ROOT / part, project / part)
    return f"{project / 'src'}:{packages}"


@dataclass
class UnixUser:
    uid: int
    groups: list
    folder: Path
    python_path: str

    def __post_init__(self):
        self.folder.mkdir(0o700)
        os.chown(self.folder, self.uid, self.uid)

    def options(self):
        """For `subprocess`. The strictest umask, which sharing must not depend on."""
        env = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "PYTHONPATH": self.python_path}
        env |= {"RUNGLASS_HOME": os.environ["RUNGLASS_HOME"], "LANG": "C.UTF-8", "TERM": "xterm"}
        ids = {"user": self.uid, "group": self.uid, "extra_groups": self.groups}
        return ids | {"env": env, "cwd": self.folder, "umask": 0o077}

    def run(self, *command, expect=0):
        done = subprocess.run(
            [*map(str, command)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            **self.options(),
        )
        assert expect in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        assert "Traceback" not in done.stderr and "Unexpected" not in done.stderr, done.stderr
        return done

    def runglass(self, *arguments, expect=0):
        return self.run(PYTHON, "-m", "runglass", *arguments, expect=expect)

    def start(self, *arguments, **options):
        command = [PYTHON, "-m", "runglass", *map(str, arguments)]
        return subprocess.Popen(command, **self.options(), **options)

    def may(self, test, paths):
        """Those of the paths that pass `test -r` or `test -w`, as the kernel judges it."""
        script = f'for path; do if test {test} "$path"; then echo "$path"; fi; done'
        return set(map(Path, self.run("sh", "-c", script, "sh", *paths).stdout.splitlines()))
