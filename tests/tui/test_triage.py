from runglass.model.status import Status
from runglass.store import failures
from tests.support.factories import add_run
from tests.support.server import Reply
from tests.support.shop import ORDERS, TOKEN, after_a_good_run, open_shop
from tests.support.waiting import until
from tests.tui.driving import exploring

RENAMED = {"/orders": {"orders": [{"id": order["id"], "amount": 1} for order in ORDERS]}}
EXPIRED = {"/orders": Reply({"error": "The token has expired"}, 401)}


async def test_the_summary_leads_to_the_comparison_and_on_to_the_call(engine):
    async with exploring(engine.store, await after_a_good_run(engine, RENAMED), (120, 40)) as user:
        await user.press("4")
        await user.sees("orders[].total is gone", "Safe?", "Yes.", "tried once")
        await user.click("against run 1")
        await user.sees("from ✓ 1 success", "success → failed")
        await user.sees("orders[].total is gone", selected=True)
        await user.press("y")
        await user.waits(lambda: "- In the response to GET /orders" in user.clipboard)
        await user.press("enter")
        await user.sees("call 1 of 1")
        await user.press("q", "w")
        await user.sees("from ✗ 2 failed", "orders[].amount is gone")


async def test_every_link_of_a_claim_is_reached_by_keys(engine):
    async with exploring(engine.store, await after_a_good_run(engine, EXPIRED)) as user:
        await user.press("4", "j", "j", "enter")
        await user.sees("Go to")
        await user.press("down", "enter")
        await user.sees("Run failed", selected=True)


async def test_one_key_copies_the_incident_note(engine):
    await after_a_good_run(engine, EXPIRED)
    async with exploring(engine.store) as user:
        await user.press("I")
        await user.waits(lambda: "## What to try" in user.clipboard)
        assert "${SHOP_TOKEN:?}" in user.clipboard and TOKEN not in user.clipboard


async def test_without_a_good_run_another_can_be_chosen(store):
    for error in ("First [/", "Second"):
        await add_run(store, status=Status.FAILED, end={"error": error})
    async with exploring(store) as user:
        await user.press("d")
        await user.sees("no good run")
        await user.press("d")
        await user.sees("First [/")
        await user.press("enter")
        await user.sees("from ✗ 1 failed", "Nothing differs")


async def test_the_model_is_asked_only_after_consent(engine, server):
    run = await after_a_good_run(engine, EXPIRED)
    server.routes["/v1/chat/completions"] = {"choices": [{"message": {"content": "See [/b]"}}]}
    async with exploring(engine.store, run) as user:
        await user.press("4", "A")
        await user.sees("No language model is set up")
        engine.home.settings.write_text(f'[ai]\nurl = "{server.url}/v1"\nmodel = "tiny"')
        await user.press("A")
        await user.sees("Ask tiny")
        await user.press("escape", "A", "enter")
        await user.sees("See [/b]", "language model (tiny)")
        await user.press("1", "4")
        await user.sees("See [/b]")
    assert len(server.to("/v1/chat/completions")) == 1


async def test_problems_follow_the_store_and_are_resolved_with_a_note(store):
    async with exploring(store) as user:
        await user.press("2")
        await user.sees("No problems")
        for n in range(3):
            await add_run(store, "rows", Status.FAILED, end={"error": f"Bad row {n} in [/var]"})
        await user.sees("3 runs", "Bad row 2 in [/var]", "ongoing", selected=True)
        await add_run(store, "other", Status.FAILED, end={"error": "Out of paper"})
        await user.sees("2 problems")
        await user.sees("Bad row", selected=True)
        await user.press("M")
        await user.sees("Mark 3 runs as resolved")
        await user.press(*"Fixed it", "enter")
        await user.sees("Bad row", "resolved", selected=True)
        assert (await store.read(failures.resolution, 1)).note == "Fixed it"
        await user.press("enter")
        await user.sees("problem:1", "3 of 4")


async def test_a_problem_s_only_run_gets_its_own_retry_dialog(engine):
    await after_a_good_run(engine, EXPIRED)
    async with exploring(engine.store) as user:
        await user.press("2")
        await user.sees("SHOP_TOKEN has expired")
        await user.press("r")
        await user.sees("Retry run 2", "picks up at step")


async def test_a_host_s_runs_are_retried_together(engine, server):
    await after_a_good_run(engine, EXPIRED)
    await engine.run()
    open_shop(engine)
    async with exploring(engine.store) as user:
        await user.press("2")
        await user.sees("SHOP_TOKEN has expired")
        await user.press("b")
        await user.sees("2 runs", server.url.removeprefix("http://"), "1 host")
        await user.press("r")
        await user.sees("Retry 2 runs")
        await user.press("enter")
        await until(lambda: "2 retries succeeded" in user.text)
        await user.sees("resolved", selected=True)
