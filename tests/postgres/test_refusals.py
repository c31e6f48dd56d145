"""A database that is down as `serve` starts, or that turns connections away."""

import signal
from contextlib import closing

import pytest

from runglass.config.catalog import Catalog
from tests.support.pipelines import install
from tests.support.postgres import Postgres


@pytest.fixture(scope="module")
def own_server():
    """One that may be stopped, in which `guarded` needs a password and `barred` has no way in."""
    with closing(Postgres()) as server:
        server.execute("postgres", "CREATE ROLE guarded LOGIN PASSWORD 'right'")
        server.execute("postgres", "CREATE ROLE asleep NOLOGIN")
        (server.folder / "data/pg_hba.conf").write_text(
            "host all guarded 127.0.0.1/32 scram-sha-256\n"
            "host all owner,asleep,nobody 127.0.0.1/32 trust\n"
        )
        server.crash()
        server.start()
        yield server


@pytest.fixture
def job(home):
    install(home, "steps: [{id: make, map: {a: 1}}]", "job", "http://127.0.0.1:9")
    return Catalog(home).find("job")


async def test_serve_waits_for_a_database_that_is_down(own_server, host, job):
    near = host("near", url=own_server.url(own_server.new_database()))
    own_server.crash()
    try:
        service = near.start("serve")
        await service.says("Connection refused. Reconnecting")
    finally:
        own_server.start()
    await service.says("Serving")
    assert await near.start("run", "job").ends() == 0
    assert [service.said.count(words) for words in ("Reconnecting", "Reconnected")] == [1, 1]


async def test_serve_can_be_ended_while_it_waits(host, link):
    link.cut()
    service = host("far", url=link.url).start("serve")
    await service.says("Reconnecting")
    service.popen.send_signal(signal.SIGINT)
    assert await service.ends() == 130
    assert "Traceback" not in service.said


@pytest.mark.parametrize(
    ("user", "place", "said"),
    [
        ("guarded:wrong", "postgres", "password authentication failed"),
        ("guarded", "postgres", "no password supplied"),
        ("owner", "absent", 'database "absent" does not exist'),
        ("nobody", "postgres", 'role "nobody" does not exist'),
        ("asleep", "postgres", "not permitted to log in"),
        ("barred", "postgres", "no pg_hba.conf entry"),
        ("owner", "postgres?sslmode=require", "does not support SSL"),
        ("owner", "postgres?sslmode=nonsense", "invalid sslmode value"),
        ("owner", "postgres?connect_timeout=soon", "bad value for connect_timeout"),
        ("owner", "postgres?options=-c%20nonsense%3D1", "unrecognized configuration parameter"),
    ],
)
async def test_serve_does_not_wait_for_what_a_person_must_mend(
    own_server, fleet, user, place, said
):
    service = fleet.start("serve", env={"RUNGLASS_STORE": own_server.url(place, user=user)})
    assert await service.ends() == 1
    assert said in service.said
    assert "Reconnecting" not in service.said


@pytest.fixture
def limit(postgres, database, store):
    """Sets how many connections the role at `limit.url` may have, beyond those that it has."""
    role = f"limited_{database}"
    postgres.execute(database, f"CREATE ROLE {role} LOGIN IN ROLE owner")

    def limit(more):
        held = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{role}'"
        number = postgres.execute(database, held)[0][0] + more
        postgres.execute(database, f"ALTER ROLE {role} CONNECTION LIMIT {number}")

    limit.url = postgres.url(database, user=role)
    return limit


async def test_serve_waits_for_a_free_connection(host, limit):
    limit(0)
    service = host("near", url=limit.url).start("serve")
    await service.says("too many connections")
    limit(50)
    await service.says("Serving")
