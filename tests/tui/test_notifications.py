import pytest

from runglass.config.retention import Retention
from runglass.model.payloads import Payload
from runglass.model.status import Status
from runglass.notify import wake
from runglass.runner.pruning import prune
from runglass.store import notifications, runs
from tests.support.factories import add_run, call
from tests.support.notifying import Post, configure, hook, listed
from tests.support.server import Reply
from tests.tui.driving import exploring


@pytest.fixture
async def post(store, server, monkeypatch):
    """Two failures, each told to a receiver that works and to one that is down."""
    monkeypatch.setattr(wake, "_start", lambda *_: None)
    more = "manual_attempts = 1\nsystem_attempts = 1"
    configure(store.home, hook(server), hook(server, "/down"), more=more)
    server.routes["/down"] = Reply(b"bad path [/ \x1b[2J", 503)
    post = Post(store)
    async with post.notifier:
        for name in ("stock", "orders [/x]"):
            await add_run(store, name, Status.FAILED, end={"error": "It broke"})
        await post.turn()
        yield post


async def open_tab(user):
    await user.press("4")
    await user.sees("Pipeline events", "Global events")
    await user.loses("counting…")


async def test_an_empty_screen_says_what_to_do(store):
    async with exploring(store) as user:
        await open_tab(user)
        await user.sees("No notifications yet", "[notifications.groups]")
        await user.press("r", "x", "o", "enter", "m")
        await user.sees("There is no group to test")


async def test_the_delivery_log_follows_attempts_and_leads_to_the_run(store, post):
    async with exploring(store) as user:
        await open_tab(user)
        await user.sees("pending", "orders [/x]", "0 of 1  0 of 1", selected=True)
        await user.press("enter")
        await user.sees("First attempt", "Response: bad path [/", "Why: It broke")
        await post.turn(60_000)
        await user.sees("System re-attempt 1", "✗ not sent", "system re-attempts 1 of 1")
        await user.press("o")
        await user.sees("Logs", "Summary")
        await user.press("4")
        await user.sees("Notified  Told json://", "Could not tell json://")


async def test_a_key_has_its_row_while_the_list_is_read_again(store, post, monkeypatch):
    read, chosen = notifications.get_many, []
    async with exploring(store) as user:
        await open_tab(user)
        await user.sees("4 notifications")
        page = user.app.page

        def watched(sql, ids):
            chosen.append(page.current())
            return read(sql, ids)

        monkeypatch.setattr(notifications, "get_many", watched)
        await add_run(store, "late", Status.FAILED, end={"error": "It broke"})
        await post.turn()
        await user.sees("6 notifications", "late")
    assert chosen
    assert None not in chosen


async def test_filters_by_typing_and_by_picker(store, post):
    async with exploring(store) as user:
        await open_tab(user)
        await user.press("/", *"status:success", "enter")
        await user.sees("2 notifications")
        await user.press("f", *"pipe", "enter", *"stock", "enter")
        await user.sees("1 notification", "pipeline:stock")
        await user.press("escape")
        await user.sees("4 notifications")


async def test_a_delivery_has_other_words_than_the_news_it_carries(store, post):
    await post.turn(60_000)
    async with exploring(store, size=(140, 24)) as user:
        await open_tab(user)
        await user.sees("✓ sent      stock        failed", "✗ not sent  stock        failed")
        assert "Failed to send" not in user.selected and "error=503" in user.text
        await user.press("t", *"not", "enter")
        await user.sees("status:failed", "status not sent ▾", "2 notifications")
        await user.press("escape", "/", *"status:sent", "enter")
        await user.sees("status sent ▾", "2 notifications")
        await user.loses("✗ not sent")


async def test_bulk_retry_then_bulk_resend_which_refuses_the_spent(store, server, post):
    await post.turn(60_000)
    async with exploring(store) as user:
        await open_tab(user)
        await user.press("a", "r")
        await user.sees("2 sent, 2 not sent", "Retry 2 not sent", "Resend 4")
        assert not any(item.manual_attempts for item in await listed(store))
        await user.press("enter")
        await user.sees("Sending 2 notifications again")
        await post.turn()
        await user.press("a", "r")
        await user.sees("Refused 2 notifications: no manual re-attempts left")
        await user.click("Resend 2")
        await user.sees("Sending 2 notifications again")
        await post.turn()
    assert (len(server.to("/alerts")), len(server.to("/down"))) == (4, 6)


async def test_revoking_and_a_test_message(store, server, post):
    async with exploring(store) as user:
        await open_tab(user)
        await user.press("x")
        await user.click("Revoke 1 pending")
        await user.sees("revoked", selected=True)
        await user.press("m")
        await user.sees("Send a test message to oncall")
        await user.press("enter")
        await user.sees("A test from runglass", "2 notifications")
        await post.turn()
        await user.sees("✓ sent", "✗ not sent")
        await user.click("Pipeline events")
        await user.sees("4 notifications")


async def test_the_cursor_stays_on_its_row_as_more_arrive(store, post):
    async with exploring(store) as user:
        await open_tab(user)
        await user.press("G")
        await add_run(store, "newest", Status.FAILED)
        await post.turn()
        await user.sees("6 notifications")
        await user.sees("stock", "✓ sent", selected=True)


async def test_an_open_run_says_what_has_expired(store):
    def fill(recording):
        recording.payload(Payload(b'{"a": 1}'))
        recording.transaction(call("POST", body=b"{}", reply=b"{}"))

    run = await add_run(store, at=1000, fill=fill)
    await prune(store, Retention(bodies="7d"))
    async with exploring(store, await store.read(runs.get, run.id), size=(140, 30)) as user:
        for tab in "23":
            await user.press("1")
            await user.loses("expired")
            await user.press(tab)
            await user.sees("expired")
