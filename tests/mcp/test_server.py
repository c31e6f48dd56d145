"""The official client, against `runglass mcp` in a process of its own."""

import json
import os
import sys
from contextlib import asynccontextmanager

import pytest

from runglass.model.payloads import Payload
from runglass.model.status import Level
from tests.support.cli import runglass_json
from tests.support.factories import add_run, call, everything_stored
from tests.support.orders import TOKEN, order_run
from tests.support.server import Reply

mcp = pytest.importorskip("mcp", reason="needs the mcp extra")


class Assistant:
    def __init__(self, client):
        self.client, self.heard = client, []

    async def ask(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        self.heard.append(text := result.content[0].text)
        assert len(text) < 60_000
        return text if result.is_error else json.loads(text)

    async def all_of(self, tool, name, **arguments):
        items, cursor = [], None
        while True:
            answer = await self.ask(tool, cursor=cursor, **arguments)
            items += answer[name]
            if not (cursor := answer["next"]):
                return items


@asynccontextmanager
async def connected(home):
    arguments = ["-m", "runglass", "mcp", "--home", str(home.path)]
    command = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=dict(os.environ)
    )
    async with mcp.Client(command) as client:
        yield Assistant(client)


async def test_every_tool_reads_and_none_changes_anything_or_tells_a_secret(store):
    await order_run(store, "ORD-1")
    await order_run(store, "ORD-2", failed=True)
    before = everything_stored(store.home)
    async with connected(store.home) as model:
        ask, last = model.ask, {"run": "last-failed"}
        tools = (await model.client.list_tools()).tools
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
        assert [r["id"] for r in (await ask("list_runs", filter="status:failed"))["runs"]] == [2]
        assert [s["name"] for s in (await ask("get_run", run=2))["steps"]] == ["fetch", "push"]
        assert "ORD-2 was refused" in (await ask("get_summary", **last))["cause"]
        lines = (await ask("get_logs", step="push", level="error", **last))["lines"]
        assert [(line["n"], line["call"]) for line in lines] == [(4, 2)]
        calls = (await ask("list_transactions", failed_only=True, **last))["transactions"]
        assert [made["n"] for made in calls] == [2]
        made = await ask("get_transaction", n=2, **last)
        assert "was refused" in made["response"]["body"]["text"]
        assert "Bearer ‹" in made["request"]["headers"][0] and "${" in made["curl"]
        assert (
            "ORD-2" in (await ask("list_payloads", step="fetch", **last))["payloads"][1]["begins"]
        )
        assert json.loads((await ask("get_payload", n=2, **last))["text"])["ref"] == "ORD-2"
        changes = await ask("diff_runs", **last)
        assert changes["other"] == 1 and "422" in json.dumps(changes["changes"])
        assert {hit["run"] for hit in (await ask("search", text="ord-1"))["hits"]} == {1}
        assert (await ask("list_problems"))["problems"][0]["last_run"] == 2
        failed = (await ask("list_operations", filter="status:failed"))["operations"]
        assert [operation["item"] for operation in failed] == ["ORD-2"]
        assert (await ask("get_stats"))["success_rate"] == 0.5
        assert len(model.heard) == len(tools)
        assert (await ask("search", text=TOKEN, mode="parts"))["hits"] == []
    assert TOKEN not in "".join(model.heard)
    assert everything_stored(store.home) == before


async def test_pages_and_windows_add_up_to_the_whole(store):
    text = "añ😀" * 5000

    def fill(recording):
        for number in range(120):
            recording.log(Level.INFO, f"{number} {'long ' * 2000}")
        recording.payload(Payload(text.encode(), media_type="text/plain"))
        recording.payload(Payload(text.encode("utf-16"), media_type="text/plain; charset=utf-16"))
        headers = [(f"X-{n}", "\udcff" * 3000) for n in range(300)]
        recording.transaction(call("PUT", headers=headers, body=b"\0" * 10**5), logged=False)

    for number in range(5):
        await order_run(store, f"ORD-{number}", f"job-{number}", at=1000, failed=number % 2 == 1)
    await add_run(store, fill=fill)
    async with connected(store.home) as model:
        for tool, name, arguments in (
            ("list_runs", "runs", {}),
            ("list_operations", "operations", {}),
            ("list_problems", "problems", {}),
            ("search", "hits", {"text": "ord"}),
            ("list_transactions", "transactions", {"run": 1}),
            ("list_payloads", "payloads", {"run": 1}),
            ("get_logs", "lines", {"run": 1}),
        ):
            whole = (await model.ask(tool, **arguments))[name]
            assert whole and await model.all_of(tool, name, limit=1, **arguments) == whole
        lines = await model.all_of("get_logs", "lines", run="last", limit=500)
        assert [line["n"] for line in lines] == list(range(1, 121))
        assert lines[0]["message"].endswith("more characters)")
        assert len((await model.ask("get_logs", run="last", from_line=-2))["lines"]) == 2
        for n in (1, 2):
            read, offset = "", 0
            while offset is not None:
                window = await model.ask("get_payload", run="last", n=n, offset=offset)
                read, offset = read + window["text"], window["next_offset"]
            assert read == text
        made = await model.ask("get_transaction", run="last", n=1)
        assert made["request"]["headers_left_out"] and made["request"]["body"]["binary"]
        assert made["curl"] is None


async def test_mistakes_are_explained_and_the_server_goes_on(store):
    async with connected(store.home) as model:
        assert "no runs yet" in await model.ask("get_run", run="last")
        await order_run(store, "ORD-1")
        for said, tool, arguments in (
            ("There is no run 9", "get_summary", {"run": 9}),
            ("has no call 9", "get_transaction", {"run": 1, "n": 9}),
            ("Did you mean push?", "get_logs", {"run": 1, "step": "psh"}),
            ("Did you mean failed?", "list_runs", {"filter": "status:faild"}),
            ("not a cursor", "list_runs", {"cursor": "next"}),
            ("less than or equal to 500", "list_runs", {"limit": 10**6}),
            ("not a regular expression", "search", {"text": "(", "mode": "regex"}),
        ):
            assert said in await model.ask(tool, **arguments)
        assert (await model.ask("list_runs"))["total"] == 1
        await add_run(store, fill=lambda recording: recording.transaction(call(url="/no/host")))
        made = await model.ask("get_transaction", run=2, n=1)
        assert (made["url"], made["curl"]) == ("/no/host", None)


async def test_the_retry_verdict_is_the_command_lines(engine, server):
    server.routes.update({"/first": {}, "/second": Reply({}, 422)})
    run = await engine.run("""
        steps:
          - {id: first, http: {method: POST, url: "{{ vars.api }}/first"}}
          - {id: second, http: {method: POST, url: "{{ vars.api }}/second"}}
    """)
    [shown] = runglass_json("show", run.id)
    assert shown["summary"]["safety"] == "safe"
    async with connected(engine.home) as model:
        assert await model.ask("get_summary", run=run.id) == shown["summary"]
        assert (await model.ask("get_run", run=run.id))["summary"] == shown["summary"]
