"""A sync's cursor passes no record for good: on retries, with odd values, and set by hand."""

import pytest

from runglass.actions import cursors
from runglass.actions.starting import queue_run
from runglass.config.pipeline import load_definition
from runglass.config.retention import Retention
from runglass.model import times
from runglass.model.errors import RunglassError
from runglass.model.status import Category, Status
from runglass.runner.pruning import prune
from runglass.store import ledger, runs
from runglass.store.cursors import STRETCH
from tests.support.cli import runglass, runglass_json
from tests.support.server import Reply

BOOK = "sync/job/production"
DAY_1, DAY_2 = "2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z"


def sync(fetch="", start="0", push="key: '{{ item.id }}'"):
    return f"""
    steps:
      - id: fetch
        checkpoint: {{cursor: "{{{{ item.at }}}}", start: {start}}}
        http: {{url: "{{{{ vars.api }}}}/orders", query: {{since: "{{{{ cursor }}}}"}},
               items: "{{{{ body }}}}", {fetch}}}
      - {{id: push, on_error: review, {push},
         http: {{method: POST, url: "{{{{ vars.api }}}}/push", json: "{{{{ item }}}}"}}}}
    """


class World:
    def __init__(self, server):
        self.orders, self.refused, self.applied, self.extra = [1, 2, 3], set(), [], {}
        server.routes.update({"/orders": self.read, "/push": self.write})

    def read(self, request):
        since = int(request.query["since"])
        return [{"id": n, "at": n, **self.extra} for n in self.orders if n >= since]

    def write(self, request):
        if request.json["id"] in self.refused:
            return Reply({}, 422)
        self.applied.append(request.json["id"])
        return {}


@pytest.fixture
def world(server):
    return World(server)


async def held(engine, world, *refused, text=None):
    world.refused = set(refused)
    run = await engine.run(text or sync())
    world.refused = set()
    assert run.status is Status.WARNINGS
    return run


async def saved(engine):
    return await engine.store.read(ledger.cursor, BOOK)


async def place(engine, value):
    await cursors.place(engine.store, cursors.find_sync(engine.store, "job", None), value)


@pytest.mark.parametrize("later", [[], [4, 5]])
@pytest.mark.parametrize("why", ["edited", "chosen", "expired"])
async def test_a_retry_that_reads_again_meets_the_held_item(engine, world, why, later):
    first = await held(engine, world, 2)
    world.orders += later
    await engine.run()
    if why == "edited":
        engine.install(sync("timeout: 60s"))
    if why == "expired":
        await prune(engine.store, Retention(bodies="1d"), times.now() + 9 * times.DAY)
    retry = await engine.retry(first, from_step="fetch" if why == "chosen" else None)
    assert (retry.status, world.applied) == (Status.SUCCESS, [1, 3, *later, 2])
    assert await saved(engine) == str(world.orders[-1])


async def test_a_retry_of_a_retry_goes_back_as_far(engine, world):
    first = await held(engine, world, 2)
    world.orders, world.refused = [1, 2, 3, 4], {2}
    second = await engine.retry(first, from_step="fetch")
    world.refused = set()
    await engine.retry(second, from_step="fetch")
    assert (world.applied, await saved(engine)) == ([1, 3, 4, 2], "4")


async def test_a_run_that_left_the_cursor_alone_is_retried_from_there(engine, world):
    await held(engine, world, 3)
    second = await held(engine, world, 3)
    world.orders.append(4)
    await held(engine, world, 3)
    await engine.retry(second, from_step="fetch")
    assert world.applied == [1, 2, 4, 3]


@pytest.mark.parametrize("repeat", [False, True])
async def test_a_retry_leaves_the_records_of_later_runs_alone(engine, world, repeat):
    first = await held(engine, world, 1, 2, 3, text=sync(push="from: fetch"))
    world.orders = [1, 2, 4, 5]
    await engine.run()
    world.extra = {"note": "a new field"}
    await engine.retry(first, from_step="fetch", repeat_writes=repeat)
    assert world.applied == [4, 5, 1, 2]


@pytest.mark.parametrize("lost", ["item", "cursor"])
async def test_a_retry_that_misses_the_held_item_is_no_success(engine, world, lost):
    first = await held(engine, world, 2)
    if lost == "item":
        world.orders.remove(2)
    else:
        await engine.store.write(runs.set_details, first.id, **{STRETCH: None})
    retry = await engine.retry(first, from_step="fetch")
    assert retry.status is Status.WARNINGS
    assert ("such as 2" if lost == "item" else "pipelines cursor job") in retry.error
    assert (await engine.store.read(runs.get, first.id)).resolved_at is None


@pytest.mark.parametrize("start", [f"'{DAY_1}'", "null"])
@pytest.mark.parametrize(
    ("odd", "said"),
    [("n/a", '"n/a"'), ("", '""'), (None, "null"), (7, "7"), ("2026-03-02 10:00:00 UTC", '"2026')],
)
async def test_an_odd_cursor_value_is_never_saved(engine, world, server, start, odd, said):
    server.routes["/orders"] = [{"id": 1, "at": DAY_2}, {"id": 2, "at": odd}]
    run = await engine.run(sync(start=start))
    assert (run.status, run.failure_category) == (Status.FAILED, Category.SETUP)
    assert f"gave {said}" in run.error
    assert await saved(engine) is None


@pytest.mark.parametrize("start", [f"'{DAY_1}'", "null"])
async def test_an_odd_saved_cursor_names_the_way_out(engine, world, server, start):
    server.routes["/orders"] = [{"id": 1, "at": DAY_2}]
    await engine.store.write(ledger.save_cursor, BOOK, 0, '"n/a"')
    assert "runglass pipelines cursor job" in (await engine.run(sync(start=start))).error
    await place(engine, DAY_1)
    assert (await engine.run()).status is Status.SUCCESS


@pytest.mark.parametrize("from_step", [None, "fetch"])
async def test_a_retry_does_not_undo_a_reset(engine, world, from_step):
    world.orders = [2, 3]
    await engine.run(sync())
    world.orders = [1, 2, 3, 4]
    second = await held(engine, world, 4)
    await place(engine, None)
    await engine.retry(second, from_step=from_step)
    await engine.run()
    assert world.applied == [2, 3, 4, 1]


async def test_the_cursor_stays_while_a_run_is_active(engine, world):
    await queue_run(engine.store, load_definition(engine.install(sync())))
    with pytest.raises(RunglassError, match="has not ended"):
        await place(engine, "1")


async def test_the_command_shows_and_sets_the_cursor(engine, world):
    await engine.run(sync(start="-1"))
    command = ("pipelines", "cursor", "job")
    assert "is at 3" in runglass(*command).stdout
    assert "but start" in runglass(*command, "--set", "soon", expect=2).stderr
    runglass(*command, "--reset", "--readonly", expect=1)
    assert "pruning" in runglass(*command, "--set", "1").stderr
    assert runglass_json(*command)[0]["cursor"] == 1
    await engine.run()
    assert (world.applied, await saved(engine)) == ([1, 2, 3], "3")


def paged(paging):
    return f'steps: [{{id: get, http: {{url: "{{{{ vars.api }}}}/a", {paging}}}}}]'


@pytest.mark.parametrize(
    "paging",
    [
        'next: "{{ body.nextPage }}"',
        'next: "/a?page={{ body.next_pgae }}"',
        'cursor: {param: page, value: "{{ body.nxt_page }}"}',
    ],
)
async def test_a_misspelt_next_page_fails(engine, server, paging):
    server.routes["/a"] = {"next_page": 2}
    run = await engine.run(paged(paging))
    assert (run.status, run.failure_category) == (Status.FAILED, Category.SETUP)
    assert "'next_page'" in run.error


@pytest.mark.parametrize("field", ["next", "nextPage", "page"])
async def test_a_last_page_may_lack_the_field(engine, server, field):
    others = ("text", "next_count", "prev", "net", "nest", "pages", "text_page", "age")
    server.routes["/a"] = dict.fromkeys(others, "x") | {"next_page": None}
    assert (await engine.run(paged(f'next: "{{{{ body.{field} }}}}"'))).status is Status.SUCCESS


async def test_an_object_id_that_reads_as_a_number_is_text(engine, server, world):
    ids = ["650000000000000000000001", "6500000000000000000000e2", "6500000000000000000000ff"]
    server.routes["/orders"] = [{"id": n, "at": at} for n, at in enumerate(ids)]
    run = await engine.run(sync(start=f"'{'0' * 24}'"))
    assert (run.status, world.applied) == (Status.SUCCESS, [0, 1, 2])
    assert await saved(engine) == f'"{ids[-1]}"'
