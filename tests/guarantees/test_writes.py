"""No write to another system is repeated or lost. What can't be known is held for a person."""

import asyncio
import json
import random
from collections import Counter

import pytest

from runglass.actions import control, resolving
from runglass.actions.retrying import settle_writes
from runglass.actions.summarising import full_summary
from runglass.config.retention import Retention
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.operations import Outcome
from runglass.model.status import Status
from runglass.model.summary import Safety
from runglass.record.recorder import Recorder
from runglass.runner.inline import run_inline
from runglass.runner.pruning import prune
from runglass.runner.retries import make_retry
from runglass.store import ledger, runs, transactions
from tests.support.file_servers import s3_server, sftp_server
from tests.support.server import HANG_UP, Reply
from tests.support.soak import scale

READ = '{id: fetch, http: {url: "{{ vars.api }}/orders", items: "{{ body }}"}}'
SYNC = """{id: fetch, checkpoint: {cursor: "{{ item }}", start: 0},
    http: {url: "{{ vars.api }}/orders", query: {since: "{{ cursor }}"}, items: "{{ body }}"}}"""
SHAPE = '{id: shape, map: "{{ item if item != 2 else item.nothing }}", on_error: continue}'
MENDED = '{id: shape, map: "{{ item }}"}'
PAIRS = "{id: pairs, batch: 2}"


def steps(*each):
    return f"steps: [{', '.join(filter(None, each))}]"


def push(name="push", to="in", method="POST", more="", json="{{ item }}"):
    request = f'method: {method}, url: "{{{{ vars.api }}}}/{to}", json: "{json}", {more}'
    return f"{{id: {name}, on_error: continue, http: {{{request}}}}}"


def save(path="out/{{ run.id }}.json", name="save", kind="file: %s"):
    return f"{{id: {name}, " + kind % f'{{write: "{path}"}}' + "}"


class World:
    """A source that reads "from" its cursor, and a system that keeps what it accepts."""

    def __init__(self, server):
        self.orders, self.refused, self.applied = [1, 2, 3], [], []
        server.routes["/orders"] = self._give
        server.routes["/in"] = server.routes["/v2/in"] = self._take

    def _give(self, request):
        since = request.query.get("since")
        return [n for n in self.orders if since is None or n >= int(since)]

    def _take(self, request):
        records = request.json if isinstance(request.json, list) else [request.json]
        if any(record in self.refused for record in records):
            return Reply({}, 422)
        self.applied += records
        return {}


@pytest.fixture
def world(server):
    return World(server)


def files(engine):
    found = sorted(engine.home.pipelines.glob("out*/*"))
    return [json.loads(file.read_text()) for file in found]


async def settle(engine, run, *, done):
    unknown = await engine.store.read(ledger.unknown, run.ledger)
    await settle_writes(engine.store, run, unknown, done=done)
    return unknown


@pytest.mark.parametrize("kind", ["file: %s", "publish: {file: %s}"])
@pytest.mark.parametrize(
    ("path", "expected"),
    [("out/{{ run.id }}.json", [[1, 3], [2]]), ("out/{{ run.date }}.json", [[1, 2, 3]])],
)
async def test_a_retry_that_gains_records_puts_each_in_one_file(
    engine, world, kind, path, expected
):
    first = await engine.run(steps(READ, SHAPE, save(path, kind=kind)))
    engine.install(steps(READ, MENDED, save(path, kind=kind)))
    assert ((await engine.retry(first)).status, files(engine)) == (Status.SUCCESS, expected)


@pytest.mark.parametrize("kind", ["file: %s", "publish: {file: %s}"])
async def test_a_sync_never_replaces_records_that_nobody_has_collected(engine, world, kind):
    await engine.run(steps(SYNC, "{on_error: continue, " + save("out/[new].json", kind=kind)[1:]))
    world.orders.append(4)
    assert "holds records of run 1" in (await engine.run()).error
    assert files(engine) == [[1, 2, 3]]
    (engine.home.pipelines / "out/[new].json").unlink()
    assert ((await engine.run()).status, files(engine)) == (Status.SUCCESS, [[4]])


@pytest.mark.parametrize(("option", "name"), [("", 7), ("idempotent: true, ", 8)])
async def test_it_replaces_a_newer_version_of_them_or_when_told_to(engine, server, option, name):
    fetch = SYNC.replace('"{{ item }}"', '"{{ item.at }}"')
    engine.install(steps(fetch, "{" + option + save("out/a.json")[1:]))
    for record in ({"id": 7, "at": 1}, {"id": name, "at": 2}):
        server.routes["/orders"] = [record]
        assert ((await engine.run()).status, files(engine)) == (Status.SUCCESS, [[record]])


async def test_two_spellings_of_a_path_are_one_file(engine, world):
    world.orders = ["a/b", "a//b", "a/././b"]
    await engine.run(steps(READ, save("out{{ item }}.json")))
    assert files(engine) == [world.orders]


async def test_moving_a_file_that_gains_records_is_a_risk(engine, world):
    first = await engine.run(steps(READ, SHAPE, save("out/a.json")))
    engine.install(steps(READ, MENDED, save("out/b.json")))
    assert "its path has changed" in (await engine.plan(first)).risks[0]


async def test_a_file_takes_no_key_that_would_hide_new_records(engine):
    with pytest.raises(InputError, match="takes no key"):
        await engine.run(steps("{id: a, key: x, file: {write: a.json}}"))


@pytest.mark.parametrize("source", [READ, SYNC], ids=["retry", "sync"])
@pytest.mark.parametrize(("done", "keys"), [(True, {"1"}), (False, {"1", "3"})])
async def test_an_upload_of_unknown_outcome_is_not_repeated_under_another_name(
    engine, world, server, source, done, keys
):
    login = "bucket: box, endpoint: '{{ vars.api }}', access_key: a, secret_key: b, region: r"
    server.routes |= {"/box/1.json": HANG_UP, "/box/2.json": b"", "/box/3.json": b""}
    first = await engine.run(
        steps(source, f"{{id: up, s3: {{{login}, write: '{{{{ run.id }}}}.json'}}}}")
    )
    second = await (engine.retry(first) if source == READ else engine.run())
    assert (second.status, second.unknown_writes) == (Status.FAILED, 1)
    assert "another file, so it is held" in second.error
    await settle(engine, second, done=done)
    assert (await engine.retry(second)).status is Status.SUCCESS
    assert {r.path[5:-5] for r in server.received if r.method == "PUT"} == keys


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([push(to="in?{{ run.id }}", method="PUT")], None),
        ([PAIRS, push(more="idempotency_key: true")], ["{id: pairs, batch: 1}"]),
        ([push(more="idempotent: true")], [push(more="idempotency_key: true")]),
    ],
    ids=["url", "batch size", "new key"],
)
async def test_a_repeat_that_is_no_longer_harmless_is_held(engine, world, server, before, after):
    world.orders, server.routes["/in"] = [1, 2], HANG_UP
    first = await engine.run(steps(READ, *before))
    tries = len(server.to("/in"))
    engine.install(steps(READ, *(after or []), *before[len(after or []) :]))
    second = await engine.retry(first)
    assert (second.unknown_writes, len(server.to("/in"))) == (2, tries)


@pytest.mark.parametrize("between", ["", PAIRS], ids=["single", "batched"])
@pytest.mark.parametrize(("done", "applied"), [(True, [1, 2, 3, 4]), (False, [1, 2, 3, 4, 3])])
async def test_a_step_with_a_new_name_and_destination_holds_what_was_sent_before(
    engine, world, between, done, applied
):
    await engine.run(steps(SYNC, between, push()))
    world.orders.append(4)
    run = await engine.run(steps(SYNC, between, push("send", "v2/in")))
    assert (run.status, world.applied) == (Status.FAILED, [1, 2, 3, 4])
    [held] = await settle(engine, run, done=done)
    assert "Step push sent it" in held.note
    assert ((await engine.run()).status, world.applied) == (Status.SUCCESS, applied)


@pytest.mark.parametrize(("done", "later"), [(True, [[4]]), (False, [[4], [3]])])
async def test_so_does_a_step_that_writes_files(engine, world, done, later):
    await engine.run(steps(SYNC, save()))
    world.orders.append(4)
    run = await engine.run(steps(SYNC, save("out2/{{ run.id }}.json", "keep")))
    assert (run.unknown_writes, files(engine)) == (1, [[1, 2, 3], [4]])
    await settle(engine, run, done=done)
    assert ((await engine.run()).status, files(engine)[1:]) == (Status.SUCCESS, later)


async def test_going_back_to_the_old_step_holds_what_the_new_one_has_sent(engine, world):
    world.refused = [3]
    await engine.run(steps(SYNC, push()))
    world.orders, world.refused = [3], []
    await engine.run(steps(SYNC, push("send", "v2/in")))
    run = await engine.run(steps(SYNC, push()))
    assert (run.unknown_writes, world.applied) == (1, [1, 2, 3])


async def test_a_name_that_passes_to_another_step_takes_no_writes_along(engine, world, server):
    server.routes["/audit"] = lambda request: request.json
    await engine.run(steps(SYNC, push()))
    run = await engine.run(steps(SYNC, push(to="audit"), push("send")))
    assert (run.status, world.applied, len(server.to("/audit"))) == (Status.SUCCESS, [1, 2, 3], 1)


async def test_removing_one_of_two_steps_holds_nothing(engine, world, server):
    server.routes["/audit"] = lambda request: request.json if request.json < 3 else Reply({}, 422)
    await engine.run(steps(SYNC, push(), push("audit", "audit").replace("{id", "{from: fetch, id")))
    server.routes["/audit"] = {}
    assert (await engine.run(steps(SYNC, push("audit", "audit")))).status is Status.SUCCESS


async def test_a_later_run_is_found_however_many_lie_around_it(engine, world):
    world.refused = [2]
    first = await engine.run(steps(READ, push()))
    world.refused = []
    for n in range(scale(31, 200) * 2 + 1):
        world.orders = [9, 8, 2] if n == scale(31, 200) else [100 + n, 200 + n]
        later = await engine.run()
        if n == 0:  # Its second item has the same label, and is another record.
            assert (await engine.plan(first)).risks == []
        if 2 in world.orders:
            rival = later
    assert (await engine.plan(first)).risks[0].startswith(f"Run {rival.id} has since written")


@pytest.mark.parametrize(
    ("now", "shape"),
    [({"id": 2, "seen": True}, "{{ item }}"), ({"id": 2}, "{{ {'id': item.id ~ '-' ~ run.id} }}")],
    ids=["changed", "renamed"],
)
async def test_a_record_is_known_by_its_content_or_its_name(engine, world, server, now, shape):
    accept, world.orders = server.routes["/in"], [{"id": 2}]
    server.routes["/in"] = Reply({}, 422)
    first = await engine.run(steps(READ, f'{{id: shape, map: "{shape}"}}', push()))
    server.routes["/in"], world.orders = accept, [now]
    await engine.run()
    assert "has since written" in (await engine.plan(first)).risks[0]


@pytest.mark.parametrize("between", ["", PAIRS], ids=["single", "batched"])
async def test_a_retry_holds_back_what_it_had_not_reached_and_a_later_run_has_sent(
    engine, world, between
):
    world.orders, world.refused = [1, 2, 3, 4], [1]
    first = await engine.run(steps(READ, between, push().replace("continue", "fail")))
    world.orders, world.refused = [3, 4], []
    await engine.run()
    second = await engine.retry(first)
    assert (second.status, sorted(world.applied)) == (Status.WARNINGS, [1, 2, 3, 4])
    assert "Run 2 has since written" in second.error
    assert (await engine.retry(second, accept_risks=True)).status is Status.SUCCESS
    assert world.applied[4:] == [3, 4]


async def test_a_retry_holds_back_a_file_whose_records_a_later_run_has_written(engine, world):
    (blocker := engine.home.pipelines / "out").touch()
    first = await engine.run(steps(READ, save()))
    blocker.unlink()
    world.orders.append(4)
    await engine.run()
    assert "Run 2 has since written" in (await engine.plan(first)).risks[0]


@pytest.mark.parametrize("method", ["PUT", "POST"])
async def test_a_retry_in_a_sync_does_not_send_an_old_version_after_a_new_one(
    engine, server, method
):
    fetch = SYNC.replace('"{{ item }}"', '"{{ item.at }}"')
    server.routes |= {"/orders": [{"id": 7, "at": 1}], "/in": Reply({}, 422)}
    first = await engine.run(steps(fetch, push(method=method).replace("continue", "review")))
    server.routes |= {"/orders": [{"id": 7, "at": 2}], "/in": {}}
    await engine.run()
    assert (await engine.plan(first)).risks == ["Run 2 has since written an item named 7."]


VERSIONS = SYNC.replace('"{{ item }}"', '"{{ item.at }}"')
KEYED = push().replace("{id", "{key: '{{ item.id }}', id")


async def test_it_holds_back_an_old_version_that_other_runs_have_tried_too(engine, server):
    server.routes |= {"/orders": [{"id": 7, "at": 1}], "/in": Reply({}, 422)}
    first, _ = await engine.run(steps(VERSIONS, push())), await engine.run()
    server.routes |= {"/orders": [{"id": 7, "at": 2}], "/in": {}}
    await engine.run()
    assert "Run 3 has since written" in (await engine.retry(first)).error
    assert server.to("/in")[-1].json["at"] == 2


@pytest.mark.parametrize("done", [True, False])
@pytest.mark.parametrize(
    ("before", "after"),
    [([push()], None), ([KEYED], None), ([PAIRS, push()], None), ([push()], [push("send")])],
    ids=["named", "keyed", "batched", "renamed step"],
)
async def test_an_unknown_write_holds_a_later_version_of_its_record(
    engine, server, before, after, done
):
    server.routes |= {"/orders": [{"id": 7, "at": 1}], "/in": Reply({}, 500)}
    await engine.run(steps(VERSIONS, *before))
    server.routes |= {"/orders": [{"id": 7, "at": 2}], "/in": {}}
    engine.install(steps(VERSIONS, *(after or before)))
    for run in (await engine.run(dry_run=True), await engine.run()):
        assert "Run 1 may have sent another version of 7" in run.error
    assert (run.status, run.unknown_writes, len(server.to("/in"))) == (Status.FAILED, 1, 1)
    await settle(engine, run, done=done)
    assert ((await engine.run()).status, len(server.to("/in"))) == (Status.SUCCESS, 2)


@pytest.mark.parametrize(("method", "sent"), [("POST", {1, 3}), ("PUT", {1, 2, 3})])
async def test_also_within_a_run_but_no_other_record_and_no_harmless_write(
    engine, server, method, sent
):
    server.routes["/orders"] = [{"id": 7, "at": 1}, {"id": 7, "at": 2}, {"id": 8, "at": 3}]
    server.routes["/in"] = lambda request: Reply({}, 500) if request.json["at"] == 1 else {}
    await engine.run(steps(VERSIONS, push(method=method)))
    assert {request.json["at"] for request in server.to("/in")} == sent


async def test_a_file_of_unknown_outcome_holds_later_versions_of_its_records(engine, server):
    login = "bucket: box, endpoint: '{{ vars.api }}', access_key: a, secret_key: b, region: r"
    upload = f"{{id: up, idempotent: false, s3: {{{login}, write: '{{{{ run.id }}}}.json'}}}}"
    server.routes |= {"/orders": [{"id": 7, "at": 1}], "/box/1.json": HANG_UP, "/box/2.json": b""}
    await engine.run(steps(VERSIONS, upload))
    server.routes["/orders"] = [{"id": 7, "at": 2}]
    assert ((await engine.run()).status, server.to("/box/2.json")) == (Status.FAILED, [])


async def test_retries_that_run_at_once_send_a_record_that_they_share_once(engine, world):
    world.orders = world.refused = list(range(scale(12, 300)))
    failed = [await engine.run(steps(READ, push())) for _ in range(3)]
    world.refused, plans = [], [await engine.plan(run) for run in failed]
    assert not any(plan.risks for plan in plans)

    async def execute(plan):
        with Recorder(engine.home) as recorder:
            retry = await make_retry(engine.store, plan, "Retried")
            await run_inline(engine.store, recorder, retry, engine.clock.pace)

    await asyncio.gather(*map(execute, plans))
    assert sorted(world.applied) == world.orders


async def entries(engine):
    return await engine.store.read(lambda sql: sql.value("SELECT count(*) FROM writes"))


async def prune_all(engine):
    await prune(engine.store, Retention(default="1d"), times.now() + 9 * times.DAY)


@pytest.mark.parametrize("write", [push(), push(more="key: '{{ item }}'"), save()])
@pytest.mark.parametrize("looks_back", [0, 7])
async def test_a_pruned_sync_keeps_only_the_writes_that_it_may_meet_again(
    engine, world, write, looks_back
):
    engine.install(steps(SYNC.replace("{{ cursor }}", f"{{{{ cursor - {looks_back} }}}}"), write))
    sizes = []
    for last in range(5, 45, 5):
        world.orders = list(range(1, last + 1))
        assert (await engine.run()).status is Status.SUCCESS
        if last % 10 == 0:
            await prune_all(engine)
            sizes.append(await entries(engine))
    assert (world.applied or [n for file in files(engine) for n in file]) == world.orders
    assert sizes[-1] == sizes[-2]


async def test_a_later_run_that_was_pruned_makes_a_retry_a_risk(engine, world):
    world.refused = [1]
    first = await engine.run(
        "retry: {every: 1h}\n" + steps(READ, push().replace("continue", "fail"))
    )
    await engine.run(steps(READ, push().replace("continue", "fail")))
    await prune_all(engine)
    assert (await engine.plan(first)).risks == []  # That one wrote nothing.
    world.refused = []
    await engine.run()
    await prune_all(engine)
    [risk] = (await engine.plan(first)).risks
    assert risk == "Run 3 may since have written the same items, and is no longer stored."
    assert (await full_summary(engine.store, first)).safety is Safety.CHECK
    assert (await engine.retry(first, accept_risks=True)).status is Status.SUCCESS


async def test_a_retry_sends_nothing_if_a_later_run_is_pruned_while_it_waits(engine, world):
    world.refused = [2]
    first = await engine.run(steps(READ, push()))
    world.refused, plan = [], await engine.plan(first)
    await engine.run()
    retry = await make_retry(engine.store, plan, "Retried")
    await prune_all(engine)
    assert "no longer stored" in (await engine.execute(retry)).error
    assert world.applied == [1, 3, 1, 2, 3]


async def is_kept(engine, world, run):
    for _ in range(2):  # A sync's latest runs stay in any case.
        world.orders.append(world.orders[-1] + 1)
        assert (await engine.run()).status is Status.SUCCESS
    await prune_all(engine)
    return bool(await engine.store.read(runs.get_many, [run.id]))


@pytest.mark.parametrize("fails_in", ["shape", "push"])
@pytest.mark.parametrize("ending", ["retry", "resolve"])
async def test_pruning_spares_items_that_await_review(engine, world, fails_in, ending):
    world.refused, shape = [2], SHAPE if fails_in == "shape" else MENDED
    first = await engine.run(steps(SYNC, shape, push()).replace("continue", "review"))
    assert await is_kept(engine, world, first)
    engine.install(steps(SYNC, MENDED, push().replace("continue", "fail")))
    second = await engine.retry(first)  # It fails, with nothing of its own to review.
    assert await is_kept(engine, world, second)
    if ending == "retry":
        world.refused = []
        await engine.retry(second)
        assert sorted(world.applied) == world.orders
    else:
        await resolving.resolve(engine.store, [second.id], "")
    assert not await is_kept(engine, world, first)


@pytest.fixture
async def places(tmp_path, engine):
    async with sftp_server(tmp_path / "sftp") as sftp:
        yield {
            "file": ("", engine.home.pipelines),
            "sftp": (f"{sftp},", tmp_path / "sftp/files"),
        }


ROWS = '{id: rows, map: [a, b, c], items: "{{ body }}"}'


def hidden(folder):
    return [path.name for path in folder.rglob(".*")]


@pytest.mark.parametrize("kind", ["file", "sftp"])
async def test_abandoning_removes_the_run_s_staged_files_and_no_others(engine, places, kind):
    login, folder = places[kind]
    (folder / "site/b/x.json").mkdir(parents=True)
    issue = f'{{id: issue, publish: {{{kind}: {{{login} write: "site/{{{{ item }}}}/x.json"}}}}}}'
    run, other = await engine.run(steps(ROWS, issue)), await engine.run()
    assert (run.status, len(hidden(folder / "site"))) == (Status.PAUSED, 4)
    assert "Removed 2 staged files" in await control.abandon(engine.store, run)
    assert len(hidden(folder / "site")) == 2
    await control.abandon(engine.store, other)
    assert (hidden(folder / "site"), (folder / "site/a/x.json").exists()) == ([], True)


async def test_abandoning_works_when_the_server_is_gone(engine, tmp_path):
    async with sftp_server(tmp_path / "sftp") as sftp:
        (tmp_path / "sftp/files/x.json").mkdir()
        run = await engine.run(
            steps(f"{{id: issue, publish: {{sftp: {{{sftp}, write: x.json}}}}}}")
        )
    assert "may remain: connection refused" in await control.abandon(engine.store, run)
    assert (await engine.store.read(runs.get, run.id)).status is Status.STOPPED


async def test_a_publication_that_fails_for_good_leaves_nothing_in_the_bucket(engine):
    with s3_server() as (client, login):
        issue = '{id: issue, publish: {s3: {%s, write: "{{ item }}.txt", encoding: ascii}}}'
        run = await engine.run(steps(ROWS.replace("c]", "é]"), issue % login))
        methods = [call.method for call in await engine.calls(run)]
        assert (run.status, methods) == (Status.FAILED, ["PUT", "PUT", "DELETE"])
        assert client.list_objects_v2(Bucket="archive")["KeyCount"] == 0


async def test_a_dry_run_shows_what_follows_a_write_and_sends_nothing(engine, world, server):
    run = await engine.run(
        steps(
            READ,
            "{id: mark, command: [touch, marked]}",
            save("out/all.json"),
            push(json="{{ item.path }}"),
            push("needs", json="{{ item.invoice }}"),
            '{id: look, http: {url: "{{ vars.api }}/orders/{{ item }}"}}',
            push("tell", json="done"),
        ),
        dry_run=True,
    )
    assert (run.status, len(server.received), files(engine)) == (Status.SUCCESS, 1, [])
    shown = [await engine.store.read(transactions.get, run.id, n) for n in (2, 3, 4)]
    bodies = [json.loads(call.request.body.data) for call in shown]
    assert bodies == [[1, 2, 3], "out/all.json", "done"]
    operations = await engine.operations(run)
    assert {operation.outcome for operation in operations} == {Outcome.WAITING}
    assert sum("needs the result" in operation.detail for operation in operations) == 2


@pytest.mark.parametrize("seed", range(scale(6, 300)))
async def test_a_sync_applies_each_record_once_whatever_happens(engine, server, seed):
    """Faults, edits, retries and pruning at random. The person who settles tells the truth."""
    chance, world, trouble = random.Random(seed), World(server), 0.3
    accept = server.routes["/in"]

    def flaky(request):
        fault = chance.choice(["refuse", "before", "after"]) if chance.random() < trouble else ""
        if fault in ("", "after"):
            accept(request)
        return {"": {}, "refuse": Reply({}, 422)}.get(fault, HANG_UP)

    def give(request):
        return [{"id": n} for n in world.orders if n >= int(request.query["since"])]

    server.routes |= {"/in": flaky, "/v2/in": flaky, "/orders": give}
    fetch, failed = SYNC.replace('"{{ item }}"', '"{{ item.id }}"'), []
    for turn in range(10):
        trouble = trouble if turn < 7 else 0
        world.orders += range(world.orders[-1] + 1, world.orders[-1] + chance.randint(1, 4))
        batches = chance.choice(["", PAIRS, "{id: pairs, batch: 3}"])
        write = push(chance.choice(["push", "send"]), chance.choice(["in", "v2/in"]))
        engine.install(
            steps(fetch, batches, write.replace("continue", chance.choice(["continue", "fail"])))
        )
        plan = await engine.plan(failed.pop()) if failed and trouble and turn % 2 else None
        if plan and not (plan.refusal or plan.risks):
            run = await engine.retry(plan.run)
        else:
            run = await engine.run()
        failed += [run] if run.status in (Status.FAILED, Status.WARNINGS) else []
        for held in await engine.store.read(ledger.unknown, run.ledger):
            done = {"id": int(held.item.split()[0])} in world.applied
            await settle_writes(engine.store, run, [held], done=done)
        if chance.random() < 0.2:
            await prune_all(engine)
            failed = []
    assert Counter(record["id"] for record in world.applied) == Counter(world.orders)
