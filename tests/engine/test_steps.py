import json
import sys

import pytest

from runglass.actions.authoring import save_schema
from runglass.config.pipeline import load_definition
from runglass.formats.schema import json_schema
from runglass.insight.summary import summarise
from runglass.model.errors import InputError
from runglass.model.operations import Outcome
from runglass.model.status import Category, Status
from tests.support.factories import everything_stored
from tests.support.server import Reply

ROWS = """
    steps:
      - {id: rows, map: "{{ input }}", items: "{{ body }}"}
"""


async def test_filter_batch_and_from(engine):
    run = await engine.run(
        ROWS
        + """
      - {id: odd, filter: "item % 2"}
      - {id: pairs, batch: 2}
      - {id: doubled, from: rows, map: "{{ item * 2 }}"}
    """,
        input=[1, 2, 3, 5],
    )
    assert await engine.output(run, "pairs") == [[1, 3], [5]]
    assert await engine.output(run, "doubled") == [2, 4, 6, 10]
    assert run.operations == 0


async def test_no_items_is_skipped_and_until_ends_early(engine):
    text = ROWS + "      - {id: broken, map: '{{ item.nothing }}'}"
    assert (await engine.run(text, input=[])).status is Status.SKIPPED
    run = await engine.run(text, input=[{}], until="rows")
    assert (run.status, list(await engine.steps(run))) == (Status.SUCCESS, ["rows"])


async def test_an_undefined_name_is_an_error_with_file_and_line(engine):
    run = await engine.run(
        ROWS + "      - {id: shape, map: '{{ item.totl }}'}", input=[{"total": 1}]
    )
    assert (
        run.error
        == "There is no field 'totl'. Did you mean total? (at job.yaml:6:22, in {{ item.totl }})"
    )
    assert (run.failure_category, run.failed_step) == (Category.SETUP, 2)


async def test_environments_have_their_own_variables_and_secrets(engine):
    (engine.home.secrets / "staging.env").write_text("export KEY='staged-$ecret'\r\n")
    text = """
        environments: {staging: {api: there}}
        steps: [{id: a, map: ["{{ vars.api }}", "{{ secrets.KEY | length }}", "{{ secrets.KEY }}"]}]
    """
    run = await engine.run(text, environment="staging")
    assert await engine.output(run, "a") == [["there", 13, "‹KEY›"]]
    assert "The secret KEY is not set" in (await engine.run()).error
    with pytest.raises(InputError, match=r"no environment 'stageing'\. Did you mean staging"):
        await engine.run(environment="stageing")


async def test_on_error_differs_by_type(engine, server):
    server.routes["/a"] = lambda request: Reply({}, request.json)
    run = await engine.run(
        "kind: sync"
        + dedented(ROWS)
        + """  - id: push
    http: {method: POST, url: "{{ vars.api }}/a", json: "{{ item }}"}
    on_error: {404: continue, 422: review, default: fail}
""",
        input=[200, 404, 422, 400, 200],
    )
    assert (run.status, run.ok_operations, run.failed_operations) == (Status.FAILED, 1, 2)
    assert [(o.outcome, o.error_type) for o in await engine.operations(run)] == [
        (Outcome.PROCESSED, None),
        (Outcome.FAILED, "404"),
        (Outcome.NEEDS_REVIEW, "422"),
        (Outcome.FAILED, "400"),
        (Outcome.WAITING, None),
    ]
    assert (
        "1 row added, 2 failed, 1 to review, 1 waiting"
        in (await engine.store.read(summarise, run)).headline
    )
    assert (await engine.run(input=[200, 404])).status is Status.WARNINGS


def dedented(text):
    return text.replace("\n    ", "\n")


async def test_a_check_is_healthy_or_needs_attention(engine):
    text = (
        ROWS + "      - {id: stock, check: {that: item.left > 0, finding: '{{ item.sku }} is out'}}"
    )
    healthy = await engine.run(text, input=[{"sku": "A", "left": 1}])
    assert "healthy" in (await engine.store.read(summarise, healthy)).headline
    run = await engine.run(input=[{"sku": "A", "left": 0}])
    summary = await engine.store.read(summarise, run)
    assert (run.status, "needs attention, 1 finding" in summary.headline) == (Status.WARNINGS, True)
    assert summary.results == ['stock: A is out. Evidence: {"sku":"A","left":0}']


async def test_a_saved_schema_names_the_field_that_broke_it(engine):
    path = engine.install(ROWS + "      - {id: shape, schema: order, map: '{{ item }}'}")
    save_schema(load_definition(path), "order", json_schema(b'{"lines": [{"price": 1.5}]}'))
    run = await engine.run(input=[{"lines": [{"price": 2.25}]}, {"lines": [{"price": "2"}]}])
    assert run.error == "item.lines[0].price breaks the schema order: '2' is not of type 'number'"


async def test_a_command_gets_data_as_one_argument(engine):
    script = (
        "import sys, json; print('to the log', file=sys.stderr); print(json.dumps(sys.argv[1:]))"
    )
    (engine.home.pipelines / "echo.py").write_text(script)
    text = (
        ROWS + f"      - {{id: run, command: {{run: '{sys.executable} echo.py {{{{ item }}}}',"
        " output: json}}"
    )
    run = await engine.run(text, input=["a b; $(touch x)"])
    assert await engine.output(run, "run") == ["a b; $(touch x)"]
    assert "\nto the log\n" in await engine.log(run)
    assert "would be read as an option" in (await engine.run(input=["--all"])).error


@pytest.mark.parametrize(
    ("options", "status", "unknown"),
    [
        ("", Status.FAILED, 1),
        ("not_applied: [3]", Status.WARNINGS, 0),
        ("idempotent: true", Status.WARNINGS, 0),
    ],
)
async def test_a_failed_command_counts_as_a_write_of_unknown_outcome(
    engine, options, status, unknown
):
    run = await engine.run(
        f"steps: [{{id: a, command: [sh, -c, exit 3], on_error: continue, {options}}}]"
    )
    assert (run.status, run.unknown_writes) == (status, unknown)
    assert "sh exited with 3" in run.error


async def test_python_functions_of_every_kind(engine, server):
    server.routes["/a"] = {"n": 5}
    (engine.home.pipelines / "mine.py").write_text(
        "import json, logging, urllib.request\n"
        "def many(item):\n    yield from (1, 2)\n"
        "async def add(item, amount):\n    print('adding', item)\n    return item + amount\n"
        "def fetch(item, url):\n    logging.warning('asking')\n"
        "    return item + json.load(urllib.request.urlopen(url))['n']\n"
        "def crash(item):\n    return {}['missing']\n"
    )
    run = await engine.run("""
        steps:
          - {id: many, python: "mine.py:many"}
          - {id: add, python: {function: "mine.py:add", args: {amount: 10}}}
          - {id: fetch, python: {function: "mine.py:fetch", args: {url: "{{ vars.api }}/a"}}}
          - {id: crash, python: "mine.py:crash", idempotent: true}
    """)
    assert await engine.output(run, "fetch") == [16, 17]
    assert (run.error, run.failure_category, run.transactions) == (
        "KeyError: 'missing'",
        Category.SETUP,
        2,
    )
    log = await engine.log(run)
    assert "adding 2" in log and "asking" in log and 'mine.py", line 11, in crash' in log


async def test_a_step_that_prints_a_two_line_secret_stores_neither_line(engine, monkeypatch):
    monkeypatch.setenv("PAIR", "upper-half\nlower-half")
    run = await engine.run("""steps: [{id: a, command: [printf, '%s\\n', "{{ secrets.PAIR }}"]}]""")
    assert run.status is Status.SUCCESS
    assert b"-half" not in everything_stored(engine.home)


async def test_a_dry_run_shows_the_writes_and_sends_none(engine, server):
    run = await engine.run(
        ROWS
        + """
      - {id: push, http: {method: POST, url: "{{ vars.api }}/a", json: "{{ item }}"}}
      - {id: save, from: rows, file: {write: out.json}}
      - {id: run, from: rows, command: [touch, ran]}
      - {id: again, from: rows, command: [touch, ran], idempotent: true}
      - {id: look, from: rows, command: {run: [echo, seen], output: text, writes: false}}
    """,
        input=[1, 2],
        dry_run=True,
    )
    assert [(c.method, c.error) for c in await engine.calls(run)] == [
        (method, "not sent in a dry run") for method in ("POST", "POST", "PUT")
    ]
    assert (run.status, server.received) == (Status.SUCCESS, [])
    assert (await engine.steps(run))["look"].items_out == 2
    assert [path.name for path in engine.home.pipelines.iterdir()] == ["job.yaml"]


async def test_the_caps_on_output_and_time_can_be_changed(engine):
    run = await engine.run("limits: {output: 1KB}" + dedented(ROWS), input=["x" * 600] * 2)
    assert "more than its limit of 1.0 KB" in run.error
    run = await engine.run(
        "limits: {time: 50ms}\nsteps: [{id: a, command: [sleep, 600], idempotent: true}]"
    )
    assert (run.status, run.error) == (
        Status.FAILED,
        "The run passed its limit of 50 ms (limits.time)",
    )


async def test_items_outgrow_memory_unchanged(engine):
    rows = [{"n": n, "text": "x" * 500} for n in range(6000)]
    (engine.home.pipelines / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    await engine.run(
        "steps: [{id: read, file: {read: in.jsonl}}, {id: save, file: {write: out.json}}]"
    )
    assert json.loads((engine.home.pipelines / "out.json").read_text()) == rows
