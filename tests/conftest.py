import os
import signal
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from runglass.config.home import Home
from runglass.config.keys import create_key_pair
from runglass.config.store_address import StoreAddress
from runglass.store.database import Store, connect
from tests.support.postgres import Postgres
from tests.support.server import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep each test's store in PostgreSQL")


def pytest_configure():
    # Under `nohup` or `&`, the programs that tests signal would inherit "ignore".
    # A handler that does nothing keeps the suite as deaf, and is not inherited.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "postgres" and not config.getoption("postgres")) or None


def pytest_collection_modifyitems(config, items):
    if config.getoption("postgres"):
        items[:] = [item for item in items if not item.get_closest_marker("sqlite_only")]


@pytest.fixture(scope="session")
def postgres():
    """Its database `prepared` is an empty store."""
    with closing(Postgres()) as server:
        server.execute("postgres", "CREATE DATABASE prepared")
        connect(StoreAddress(Home(server.folder), server.url("prepared")), readonly=False).close()
        yield server


@pytest.fixture(autouse=True)
def database(request, monkeypatch):
    """With --postgres, the name of this test's own."""
    monkeypatch.delenv("RUNGLASS_STORE", raising=False)
    if not request.config.getoption("postgres"):
        yield None
        return
    server = request.getfixturevalue("postgres")
    name = server.new_database(like="prepared")
    monkeypatch.setenv("RUNGLASS_STORE", server.url(name))
    yield name
    server.execute("postgres", f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    """No test may reach the developer's own home, clipboard or proxy."""
    monkeypatch.setenv("RUNGLASS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RUNGLASS_TRACEBACK", "1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("TMUX", "STY", "DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.delenv(name)
    for name in ("COLUMNS", "LINES"):
        # They would override a pty's size, and `readline` sets them behind `os.environ`'s back.
        monkeypatch.delenv(name, raising=False)
        os.unsetenv(name)


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    home.create()
    create_key_pair(home.secret_key, home.public_key)
    return home


@pytest.fixture
async def store(home):
    async with Store(home) as store:
        yield store


@pytest.fixture
async def elsewhere(tmp_path, request, database):
    """Another team's store, of the same kind."""
    home = Home(tmp_path / "elsewhere")
    home.create()
    create_key_pair(home.secret_key, home.public_key)
    server = database and request.getfixturevalue("postgres")
    url = server and server.url(server.new_database(like="prepared"))
    async with Store(home, address=StoreAddress(home, url)) as store:
        yield store


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def engine(store, server):
    from runglass.record.recorder import Recorder
    from tests.support.pipelines import Engine

    with Recorder(store.home) as recorder:
        yield Engine(store, recorder, server)


@pytest.fixture
def fleet(home):
    from tests.support.processes import Fleet

    with closing(Fleet(home)) as fleet:
        yield fleet


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("RUNGLASS_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and RUNGLASS_NO_SKIPS allows none.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
