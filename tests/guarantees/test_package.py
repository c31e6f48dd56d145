"""The wheel works with nothing but its own files and the dependencies that it declares."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.installed import ROOT, check_installation

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        yield wheel


def dependencies(package, extras=(), found=None):
    found = {} if found is None else found
    for needed in map(Requirement, package.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in ("", *extras)):
            dependency = distribution(needed.name)
            if dependency.name not in found or needed.extras:
                found[dependency.name] = dependency
                dependencies(dependency, needed.extras, found)
    return found


def test_it_holds_every_source_file_and_theme(wheel):
    wanted = {
        f"runglass/{path.relative_to(base)}"
        for base, folder in [(ROOT / "src/runglass", "."), (ROOT, "themes")]
        for path in (base / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted


async def test_a_bare_install_works(wheel, tmp_path):
    """The dependencies are links to the ones installed here, so no network is needed."""
    for name in ("bare", "job"):
        venv.create(tmp_path / name, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "bare"}))
    wheel.extractall(packages)
    needed = dependencies(Distribution.at(next(packages.glob("*.dist-info"))))
    assert not needed.keys() & {"mcp", "aiobotocore", "asyncssh", "psycopg", "procrastinate"}
    for package in needed.values():
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(package.locate_file(top))
    command = [tmp_path / "bare/bin/python", "-m", "runglass"]
    await check_installation(command, tmp_path / "job/bin/python", tmp_path)
