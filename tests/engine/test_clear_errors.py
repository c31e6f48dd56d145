"""What an item or an author can get wrong is a setup failure that names its cause."""

import pytest

from runglass.model.status import Category, Status
from tests.support.server import Reply

API = 'url: "{{ vars.api }}/x"'
FUNCTIONS = """
import asyncio
def empty(item): return next(iter([]))
def interrupted(item): raise KeyboardInterrupt
def cancelled(item): raise asyncio.CancelledError
async def awaits_cancelled(item):
    (helper := asyncio.ensure_future(asyncio.sleep(60))).cancel()
    await helper
"""


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ('http: {url: "http://127.0.0.1:99999/"}', "99999 is not a port"),
        (f"http: {{{API}, method: PUT, body: abc, headers: {{Content-Length: 1}}}}", "Length"),
        (f'http: {{{API}, items: "{{{{ body }}}}"}}', "nested too deeply"),
        (f'http: {{{API}, query: {{q: "{{{{ item.half }}}}"}}}}', "broken character"),
        ('file: {write: "{{ item.half }}.json"}', "broken character"),
        ('command: {run: [cat], stdin: "{{ item.half }}"}', "broken character"),
        ("map: 1, schema: outer.json", "refers to inner.json"),
        ('python: "code.py:empty"', "StopIteration"),
        ('python: "code.py:interrupted"', "KeyboardInterrupt"),
        ('python: "code.py:cancelled"', "CancelledError"),
        ('python: "code.py:awaits_cancelled"', "CancelledError"),
    ],
)
async def test_the_cause_is_named(engine, server, home, step, cause):
    server.routes["/x"] = Reply(b"[" * 900 + b"]" * 900, 200, {"Content-Type": "application/json"})
    (home.pipelines / "outer.json").write_text('{"$ref": "inner.json"}')
    (home.pipelines / "code.py").write_text(FUNCTIONS)
    run = await engine.run(f"steps: [{{id: a, {step}}}]", input={"half": "\ud83d"})
    assert (run.status, run.failure_category) == (Status.FAILED, Category.SETUP)
    assert cause in run.error
