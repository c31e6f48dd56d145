import shutil
from contextlib import ExitStack, closing

import pytest

from runglass.config.home import Home
from tests.support.postgres import Link
from tests.support.processes import Fleet


class Host(Fleet):
    """A machine of its own: no file lock of another host can be seen from its home."""

    def __init__(self, name, path, url):
        super().__init__(Home(path))
        self.env = {"RUNGLASS_HOME": str(path), "RUNGLASS_HOST": name, "RUNGLASS_STORE": url}

    def spawn(self, *argv, env=None, **options):
        return super().spawn(*argv, env=self.env | (env or {}), **options)


@pytest.fixture
def host(home, tmp_path, postgres, database):
    """Makes hosts. Unless they are `bare`, they get the pipelines and keys that `home` has now."""
    with ExitStack() as made:

        def make(name, *, bare=False, url=None, lease="3s"):
            url = f"{url or postgres.url(database)}?options=-c%20runglass.lease%3D{lease}"
            if not bare:
                shutil.copytree(home.path, tmp_path / name, ignore=shutil.ignore_patterns("store"))
            return made.enter_context(closing(Host(name, tmp_path / name, url)))

        yield make


@pytest.fixture
def link(postgres, database):
    with closing(Link(postgres.port)) as link:
        link.url = postgres.url(database, port=link.port)
        yield link
