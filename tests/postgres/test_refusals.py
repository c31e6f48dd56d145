"""A database that is down as `serve` starts, or that turns connections away."""

import signal
import threading
from contextlib import ExitStack, aclosing, closing

import pytest

from runglass.actions.starting import queue_run
from runglass.config.catalog import Catalog
from runglass.config.store_address import StoreAddress
from runglass.model.errors import StoreCrowdedError
from runglass.model.status import Status
from runglass.store import upkeep
from runglass.store.database import Store, connect
from tests.support.factories import messages
from tests.support.pipelines import install
from tests.support.postgres import Postgres
from tests.support.processes import PATIENCE
from tests.support.serving import reaches
from tests.support.waiting import until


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


@pytest.mark.parametrize("free", [0, 2], ids=["to start", "to record"])
async def test_a_worker_without_a_connection_says_so_once(store, job, host, limit, free):
    service = await host("near", url=limit.url).serve()
    limit(free)
    run_id = await queue_run(store, job)

    async def notes():
        return [line for line in await messages(store, run_id) if "is waiting" in line]

    [note] = await until(notes, PATIENCE)
    assert note.startswith("Its worker is waiting. Cannot reach the store postgresql://")
    assert "too many connections" in note
    assert "Raise max_connections" in note
    await service.says(f"Run {run_id}: {note}")
    limit(50)
    assert (await reaches(store, run_id, Status.SUCCESS)).attempt == 1
    assert await notes() == [note]
    assert service.said.count("is waiting") == 1


async def test_a_server_past_max_connections_is_known_for_crowded(own_server, home):
    address = StoreAddress(home, own_server.url(own_server.new_database()))
    with ExitStack() as held, pytest.raises(StoreCrowdedError, match="too many clients"):
        while True:
            held.enter_context(closing(connect(address, readonly=False)))


async def test_an_idle_worker_makes_room_for_one_that_waits(store, job, host, limit, server):
    go = threading.Event()
    server.routes["/held"] = lambda _: {"waited": go.wait(PATIENCE)}
    install(store.home, 'steps: [{id: a, http: {url: "{{ vars.api }}/held"}}]', "held", server.url)
    service = await host("near", url=limit.url).serve()
    await queue_run(store, Catalog(store.home).find("held"))
    await until(lambda: server.to("/held"), PATIENCE)
    await until(lambda: store.read(lambda sql: sql.rows("SELECT 1 FROM steps")))
    limit(0)
    waiting = await queue_run(store, job)
    await service.says("is waiting")
    go.set()
    await reaches(store, waiting, Status.SUCCESS)


async def test_a_connection_that_is_turned_away_leaves_the_open_ones_at_work(home, limit):
    async with Store(home, address=StoreAddress(home, limit.url)) as store:
        said = []
        store.report_outage = said.append
        limit(0)
        async with aclosing(store.changes()) as changes:
            for _ in range(2):
                assert await anext(changes) is False
                assert await store.read(upkeep.run_count) == 0
            limit(1)
            assert await anext(changes) is True
    assert [line.split()[-1] for line in said] == ["Reconnecting", "store"]
