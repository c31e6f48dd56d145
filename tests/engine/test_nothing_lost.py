"""No item goes missing without a word, and none is delivered twice, in the less usual shapes."""

import json

import pytest

from runglass.model.errors import InputError
from runglass.model.status import Category, Status
from runglass.store import queue, runs
from tests.support.factories import everything_stored
from tests.support.server import HANG_UP, Reply

ROWS = '{id: rows, map: "{{ input }}", items: "{{ body }}"}'
FETCH = """{id: fetch, checkpoint: {cursor: "{{ item }}", start: 0},
    http: {url: "{{ vars.api }}/orders", query: {since: "{{ cursor }}"}, items: "{{ body }}"}}"""


def steps(*each):
    return f"steps: [{', '.join(each)}]"


def push(options="", name="push"):
    request = f'method: POST, url: "{{{{ vars.api }}}}/{name}", json: "{{{{ item }}}}"'
    return f"{{id: {name}, http: {{{request}}}, {options}}}"


def sent(server, name="push"):
    return [request.json for request in server.to(f"/{name}")]


@pytest.fixture
def orders(server):
    """What a source holds. It reads "from" its cursor, so the last record comes again."""
    held = [1, 2, 3]
    server.routes["/orders"] = lambda r: [n for n in held if n >= int(r.query["since"])]
    server.routes["/push"] = server.routes["/tell"] = lambda request: request.json
    return held


@pytest.mark.parametrize(("second", "status"), [(5, Status.SUCCESS), (7, Status.WARNINGS)])
async def test_a_different_item_under_a_used_key_needs_review(
    engine, server, orders, second, status
):
    rows = [{"id": 1, "total": 5}, {"id": 1, "total": second}]
    run = await engine.run(steps(ROWS, push('key: "{{ item.id }}"')), input=rows)
    assert (run.status, sent(server)) == (status, rows[:1])


async def test_a_done_write_whose_result_was_unusable_is_not_passed_over(engine, server, orders):
    first = await engine.run(
        steps(ROWS, push('items: "{{ body.x }}"'), push("", "tell")), input=[1]
    )
    engine.install(steps(ROWS, push(), push("", "tell")))
    second = await engine.retry(first, accept_risks=True)
    assert (second.status, sent(server)) == (Status.WARNINGS, [1])
    assert "later steps don't get its result" in second.error


async def test_a_failure_before_the_checkpoint_holds_the_cursor(engine, server, orders):
    shops = '{id: shops, map: [1, 0], items: "{{ body }}"}'
    await engine.run(steps(shops, '{id: open, map: "{{ 1 / item }}", on_error: continue}', FETCH))
    await engine.run()
    assert [request.query["since"] for request in server.to("/orders")] == ["0", "0"]


SHAPE = '{id: shape, map: "{{ item if item != 2 else item.nothing }}", on_error: continue}'


async def test_a_rerun_keeps_the_failures_of_the_steps_that_it_takes_over(engine, server, orders):
    first = await engine.run(steps(FETCH, SHAPE, push()))
    second = await engine.retry(first, from_step="push")
    original = await engine.store.read(runs.get, first.id)
    assert (second.status, second.error, original.resolved_at) == (first.status, first.error, None)
    assert (await engine.plan(second)).starts_at == "shape"


async def test_a_resumed_run_does_not_read_again_what_it_has_sent(engine, server, orders, home):
    (home.pipelines / "all.json").mkdir()
    server.routes["/stock"] = lambda r: (
        [{"seen": len(server.received)}] if r.query["n"] == "1" else Reply({}, 404)
    )
    read = """{id: read, on_error: continue, items: "{{ body }}",
        http: {url: "{{ vars.api }}/stock?n={{ item }}"}}"""
    issue = "{id: issue, publish: {file: {write: all.json}}}"
    run = await engine.run(steps(ROWS, read, push(), issue), input=[1, 2])
    (home.pipelines / "all.json").rmdir()
    await engine.store.write(queue.resume, run.id, "ops")
    run = await engine.execute(run.id)
    assert (run.status, sent(server)) == (Status.WARNINGS, [{"seen": 1}])


async def test_a_sync_puts_each_record_in_one_file(engine, orders, home):
    await engine.run(steps(FETCH, '{id: save, file: {write: "out/{{ run.id }}.json"}}'))
    await engine.run()
    orders.append(4)
    await engine.run()
    files = sorted((home.pipelines / "out").iterdir())
    assert [json.loads(file.read_text()) for file in files] == [[1, 2, 3], [4]]


async def test_a_file_that_is_written_again_keeps_its_records(engine, orders, home):
    save = "{id: save, file: {write: all.json}}"
    first = await engine.run(steps(FETCH, SHAPE, save))
    engine.install(steps(FETCH, '{id: shape, map: "{{ item }}"}', save))
    await engine.retry(first)
    assert json.loads((home.pipelines / "all.json").read_text()) == [1, 2, 3]


async def test_a_retry_does_not_write_a_file_again_under_its_own_id(engine, home):
    (home.pipelines / "out/b").parent.mkdir()
    (home.pipelines / "out/b").touch()
    save = '{id: save, file: {write: "out/{{ item }}/{{ run.id }}.json"}}'
    first = await engine.run(steps(ROWS, save), input=["a", "b"])
    (home.pipelines / "out/b").unlink()
    await engine.retry(first)
    assert len(list(home.pipelines.glob("out/*/*.json"))) == 2


@pytest.mark.parametrize("step", ["file: %s", "publish: {file: %s}"])
async def test_an_item_without_a_path_fails_alone(engine, home, step):
    save = step % '{write: "out/{{ item.name }}.json"}'
    run = await engine.run(
        steps(ROWS, f"{{id: save, {save}, on_error: continue}}"), input=[{}, {"name": "a"}]
    )
    assert (run.status, run.ok_operations, run.failed_operations) == (Status.WARNINGS, 1, 1)
    assert "no field 'name'" in run.error


async def test_two_files_are_never_copied_to_one_name(engine, home):
    for name in "ab":
        (home.pipelines / f"{name}.txt").write_text(name)
    run = await engine.run(
        steps('{id: found, file: {list: "*.txt"}}', "{id: keep, file: {copy: out/one}}")
    )
    again = await engine.retry(run)
    assert (run.status, again.status) == (Status.FAILED, Status.FAILED)
    assert (home.pipelines / "out/one").read_text() == "a"


async def test_a_publication_can_be_repeated_on_request(engine, home):
    run = await engine.run(steps("{id: issue, publish: {file: {write: all.json}}}"), input=[1])
    (home.pipelines / "all.json").unlink()
    again = await engine.retry(run, True, from_step="issue", repeat_writes=True)
    assert (again.status, (home.pipelines / "all.json").exists()) == (Status.SUCCESS, True)


@pytest.mark.parametrize(
    "later",
    [
        [push('key: "{{ item[0] }}"')],
        ['{id: split, map: "{{ item }}", items: "{{ body }}"}', push()],
    ],
)
async def test_a_sync_whose_writes_could_not_be_recognised_is_refused(engine, orders, later):
    with pytest.raises(InputError, match="batches form differently"):
        await engine.run(steps(FETCH, "{id: pairs, batch: 2}", *later))


async def test_a_keyed_batch_that_is_read_again_is_a_risk(engine, orders):
    fetch = '{id: fetch, http: {url: "{{ vars.api }}/orders?since=0", items: "{{ body }}"}}'
    run = await engine.run(steps(fetch, "{id: pairs, batch: 2}", push('key: "{{ item[0] }}"')))
    assert (await engine.plan(run, from_step="push")).risks == []
    assert "form differently" in (await engine.plan(run, from_step="fetch")).risks[0]


async def test_an_unknown_write_is_held_once_its_step_is_no_longer_idempotent(
    engine, server, orders
):
    server.routes["/push"] = HANG_UP
    first = await engine.run(steps(ROWS, push("idempotent: true")), input=[1])
    engine.install(steps(ROWS, push()))
    second = await engine.retry(first)
    assert (len(sent(server)), second.unknown_writes) == (3, 1)


async def test_a_refusal_does_not_undo_the_doubt_about_an_earlier_try(engine, server, orders):
    pipeline = steps(FETCH, "{id: all, batch: 9}", push("idempotent: true, on_error: continue"))
    for reply in (HANG_UP, Reply({}, 429)):
        server.routes["/push"] = reply
        await engine.run(pipeline)
    server.routes["/push"] = {}
    orders.append(4)
    await engine.run()
    assert sent(server)[-2:] == [[1, 2, 3], [4]]


@pytest.mark.parametrize(
    "option", ['auth: {bearer: "{{ item.token }}"}', "query: {q: \"{{ 'x' * 70000 }}\"}"]
)
async def test_a_request_that_cannot_be_made_is_a_setup_failure_and_not_unknown(engine, option):
    request = f'{{method: POST, url: "{{{{ vars.api }}}}/push", {option}}}'
    run = await engine.run(steps(f"{{id: push, http: {request}, on_error: continue}}"))
    assert (run.status, run.failure_category) == (Status.WARNINGS, Category.SETUP)
    assert run.unknown_writes == 0


@pytest.mark.parametrize("document", [[{"id": 1}], [[1, 2]], []])
async def test_items_sees_the_whole_of_a_json_file(engine, home, document):
    (home.pipelines / "in.json").write_text(json.dumps(document))
    run = await engine.run(steps('{id: rows, file: {read: in.json}, items: "{{ body }}"}'))
    assert (run.failure_category, await engine.output(run, "rows")) == (None, document)


async def test_a_secret_is_masked_however_a_command_line_quotes_it(engine, home):
    (home.secrets / "production.env").write_text('WORD="first-half\'second-half"\n')
    await engine.run(steps('{id: a, command: ["true", "{{ secrets.WORD }}"]}'))
    log = await engine.log(await engine.store.read(runs.get, 1))
    assert "Running true" in log
    assert b"second-half" not in everything_stored(home) + log.encode()


async def test_items_sees_all_the_rows_of_a_csv_file(engine, home):
    (home.pipelines / "in.csv").write_text("id\n1\n2\n")
    run = await engine.run(steps('{id: rows, file: {read: in.csv}, items: "{{ body[1:] }}"}'))
    assert await engine.output(run, "rows") == [{"id": "2"}]


async def test_the_next_run_of_a_sync_finishes_what_follows_a_file(engine, server, orders, home):
    server.routes["/tell"] = Reply({}, 422)
    save = '{id: save, file: {write: "out/{{ run.id }}.json"}}'
    await engine.run(steps(FETCH, save, push("", "tell")))
    server.routes["/tell"] = {}
    for _ in range(2):
        assert (await engine.run()).status is Status.SUCCESS
    assert [file["name"] for file in sent(server, "tell")] == ["1.json", "1.json"]
    assert [file.name for file in (home.pipelines / "out").iterdir()] == ["1.json"]


async def test_the_log_says_why_there_was_no_next_page(engine, server):
    server.routes["/page"] = {"next": "/more"}
    run = await engine.run(
        steps('{id: a, http: {url: "{{ vars.api }}/page", next: "{{ body.nxt }}"}}')
    )
    assert "There is no field 'nxt'. Did you mean next?" in await engine.log(run)


@pytest.mark.parametrize("step", ['filter: "true", items: []', "batch: 2, key: x"])
async def test_an_option_that_would_do_nothing_is_refused(engine, step):
    with pytest.raises(InputError, match=r"no result to split|belongs on the step that writes"):
        await engine.run(steps(f"{{id: a, {step}}}"))


async def test_each_page_is_a_record_of_its_own(engine, server):
    server.routes.update({"/a": {"next": "/b"}, "/b": {"last": True}})
    server.routes["/push"] = lambda request: Reply({}, 422 if "last" in request.json else 200)
    pages = '{id: pages, http: {url: "{{ vars.api }}/a", next: "{{ body.next }}"}}'
    keyed = push().replace("method: POST", "method: POST, idempotency_key: true")
    first = await engine.run(steps(pages, keyed))
    server.routes["/push"] = {}
    assert (await engine.retry(first)).status is Status.SUCCESS
    one, two, again = (request.header("Idempotency-Key") for request in server.to("/push"))
    assert one != two == again


KEY = 'key: "{{ item }}"'


@pytest.mark.parametrize("source", [ROWS, FETCH])
@pytest.mark.parametrize(
    ("before", "after", "shape"),
    [
        (KEY, KEY, "item * 10"),
        (KEY, "", "item"),
        ("", KEY, "item"),
        ('key: "{{ run.id }}-{{ item }}"', 'key: "{{ run.id }}-{{ item }}"', "item"),
    ],
)
async def test_a_write_is_recognised_when_its_key_has_changed(
    engine, server, orders, source, before, after, shape
):
    server.routes["/push"] = lambda request: Reply({}, 422 if request.json == 3 else 200)
    text = steps(source, '{id: shape, map: "{{ %s }}"}', push("%s"))
    first = await engine.run(text % ("item", before), input=orders)
    server.routes["/push"] = {}
    engine.install(text % (shape, after))
    second = await (engine.run() if source == FETCH else engine.retry(first))
    assert (second.status, len(sent(server))) == (Status.SUCCESS, 4)
