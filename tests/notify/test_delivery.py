import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.actions import notifying
from runglass.config.settings import load_settings
from runglass.model import filters, times
from runglass.model.notifications import FILTER_CHOICES, NotificationFilter
from runglass.model.status import Status
from runglass.notify.receivers import public_name
from runglass.store import deliveries, notifications
from tests.support.factories import add_run, everything_stored
from tests.support.notifying import configure, hook, listed, statuses_become
from tests.support.server import Reply
from tests.support.waiting import until


async def fail(store, error="It broke", name="job"):
    return await add_run(store, name, Status.FAILED, end={"error": error})


async def test_mail_arrives_and_recorded_text_stays_text(store, post, mailbox):
    configure(store.home, mailbox.url)
    await fail(store, "<img src=x> & Zoë\x1b[2J", "a\r\nBcc: other@example.com")
    (told,) = await post.turn()
    assert (told.status, told.channel, told.receiver) == ("success", "email", "ops@example.com")
    (mail,) = mailbox.messages
    assert mail["Bcc"] is None and mail["Subject"].endswith("(production) failed")
    body = mail.get_body(("html", "plain"))
    wanted = "&lt;img" if body.get_content_subtype() == "html" else "<img src=x> & Zoë"
    assert wanted in body.get_content() and "\x1b" not in body.get_content()


async def test_a_mail_server_s_refusal_is_in_the_log(store, post, mailbox):
    configure(store.home, mailbox.url, more="system_attempts = 0")
    mailbox.refusal = "552 Mailbox is full"
    await fail(store)
    (told,) = await post.turn()
    (attempt,) = await store.read(notifications.attempts, told.id)
    assert told.status == "failed" and "Mailbox is full" in attempt.response


async def test_recorded_text_calls_nobody_in_a_chat(store, server, post):
    server.routes["/hooks/abc123"] = {}
    configure(store.home, server.url.replace("http", "mmost") + "/abc123")
    await fail(store, "<!channel> @all")
    await post.turn()
    text = server.received[0].json["text"]
    assert "channel" in text and "<!channel" not in text and "@all" not in text


async def test_a_channel_that_fails_twice_and_then_recovers(store, server, post):
    configure(store.home, hook(server))
    replies = iter([Reply(b"try later", 503), Reply(b"not yet", 500), Reply()])
    server.routes["/alerts"] = lambda _: next(replies)
    run = await fail(store)
    sent = []
    for wait in (0, 0, 10, 10, 30):
        await post.turn(wait * times.SECOND)
        sent.append(len(server.received))
    assert sent == [1, 1, 2, 2, 3]
    (told,) = await listed(store)
    assert (told.status, told.system_attempts, told.reason) == ("success", 2, None)
    log = await store.read(notifications.attempts, told.id)
    assert [a.response for a in log[:2]] == ["try later", "not yet"] and "503" in log[0].error
    assert f"runglass open {run.id}" in server.received[-1].json["message"]


async def test_a_channel_that_stays_down_and_the_limits(store, server, post):
    more = "manual_attempts = 1\nsystem_attempts = {failed = 1}"
    configure(store.home, hook(server), more=more)
    server.routes["/alerts"] = Reply(b"down", 500)
    await fail(store)
    for _ in range(4):
        await post.turn(times.HOUR)
    (told,) = await listed(store)
    limits = load_settings(store.home).notifications
    assert (told.status, len(server.received)) == ("failed", 2)
    assert limits.attempts_used(told) == ("1 of 1", "0 of 1")
    assert (await notifying.resend(store, [told.id])).done == [told.id]
    await post.turn()
    refused = await notifying.resend(store, [told.id])
    assert "no manual re-attempts left" in refused.refused[told.id]
    assert len(server.received) == 3


async def test_bulk_retry_takes_the_failed_and_bulk_resend_takes_all(store, server, post):
    configure(store.home, hook(server), hook(server, "/down"), more="system_attempts = 0")
    server.routes["/down"] = Reply(b"", 500)
    await fail(store)
    fine, broken = (item.id for item in await post.turn())
    retried = await notifying.resend(store, [fine, broken], only_failed=True)
    assert (retried.done, retried.refused) == ([broken], {fine: "not failed"})
    await post.turn()
    assert (await notifying.resend(store, [fine, broken])).done == [fine, broken]
    await post.turn()
    assert (len(server.to("/alerts")), len(server.to("/down"))) == (2, 3)


async def test_only_a_pending_one_is_revoked_and_then_it_is_not_sent(store, server, post):
    configure(store.home, hook(server), hook(server, "/down"))
    server.routes["/down"] = Reply(b"", 500)
    await fail(store)
    fine, waiting = (item.id for item in await post.turn())
    assert (await notifying.revoke(store, [fine, waiting])).refused == {fine: "not pending"}
    await post.turn(times.HOUR)
    assert [n.status for n in await listed(store)] == ["success", "revoked"]
    assert len(server.to("/down")) == 1


@pytest.mark.parametrize(
    ("switch", "mailed"),
    [("events = 'failed'", 0), ("channels = 'JSON'", 1), ("on_channel.json = ['failed']", 1)],
)
async def test_a_switch_skips_and_is_named(store, server, post, mailbox, switch, mailed):
    configure(store.home, hook(server), mailbox.url, more=f"disabled.{switch}")
    await fail(store)
    told, _ = await post.turn()
    assert told.status == "skipped" and f"disabled.{switch.split()[0]}" in told.reason
    assert (await notifying.resend(store, [told.id])).refused == {told.id: told.reason}
    assert (server.received, len(mailbox.messages)) == ([], mailed)


async def test_a_slow_channel_delays_no_other(store, server, post):
    configure(store.home, hook(server, "/slow"), hook(server))
    release = threading.Event()
    server.routes["/slow"] = lambda _: Reply(status=200 if release.wait(60) else 500)
    await fail(store), await fail(store)

    async def both_arrived():
        await post.notifier.tick(load_settings(store.home))
        return len(server.to("/alerts")) == 2

    try:
        await until(both_arrived)
        await statuses_become(store, "running", "success", "pending", "success")
    finally:
        release.set()


async def test_one_that_was_being_sent_by_a_dead_process_is_sent_again(store, server, post):
    configure(store.home, hook(server), more="system_attempts = 0")
    (number,) = await notifying.send_test(store, "oncall")
    await store.write(deliveries.claim, "notifier-gone", times.now())
    (told,) = await post.turn()
    first, _ = await store.read(notifications.attempts, number)
    assert told.status == "success" and "ended" in first.error


async def test_tokens_are_never_stored_even_when_echoed(store, server, post):
    (store.home.secrets / "production.env").write_text("PASS=pa/ss@word-77")
    address = server.url.removeprefix("http://")
    login = "bot:{{ secrets.PASS | urlencode }}"
    configure(store.home, f"json://{login}@{address}/T0KENinPath?+X-Key=headerT0KEN")
    server.routes["/T0KENinPath"] = lambda r: Reply([r.target, r.headers, "pa/ss@word-77"], 403)
    await fail(store)
    (told,) = await post.turn()
    log = await store.read(notifications.attempts, told.id)
    assert told.receiver == f"json://{address}" and "‹receiver›" in log[0].response
    sent = server.received[0]
    stored = repr([told, log]) + everything_stored(store.home).decode(errors="replace")
    assert sent.header("X-Key") == "headerT0KEN"
    for secret in ("T0KEN", "word-77", sent.header("Authorization").split()[1]):
        assert secret not in stored


async def test_the_store_cannot_choose_an_address_or_a_secret(store, server, post):
    (store.home.secrets / "production.env").write_text("HOOK=real-path")
    (store.home.secrets / "other.env").write_text("HOOK=other-path")
    server.routes["/real-path"] = {}
    configure(store.home, hook(server, "/{{ secrets.HOOK }}"))
    await add_run(store, status=Status.FAILED, environment="other")
    (real,) = await post.turn()
    forged = replace(real, receiver=hook(server, "/elsewhere"), status="pending", due_at=0)
    await store.write(notifications.add, [forged])
    assert (await post.turn())[0].status == "skipped"
    assert [request.path for request in server.received] == ["/real-path"]


async def test_a_missing_secret_fails_and_a_resend_finds_it_once_set(store, server, post):
    configure(store.home, "{{ secrets.ALERTS }}", more="system_attempts = 0")
    await fail(store)
    (told,) = await post.turn()
    assert told.status == "failed" and "ALERTS is not set" in told.reason
    (store.home.secrets / "production.env").write_text(f"ALERTS={hook(server)}")
    await notifying.resend(store, [told.id])
    await post.turn()
    assert [(n.status, n.channel) for n in await listed(store)] == [("success", "json")]


@given(
    st.sampled_from(
        [
            "slack://{0}/{0}/{0}/#ops",
            "https://hooks.slack.com/services/{0}",
            "json://user:{0}@example.com/{0}?key={0}",
            "json://{0}@example.com",
            "json://user:12/{0}@example.com",
            "mailto://user:{0}@example.com",
            "mailto://user:x/{0}@example.com",
            "mailto://user:12/{0}@example.com",
            "mailto://example.com?pass={0}@x.y&to=a@example.com",
            "ntfy://{0}",
            "pagerduty://{0}@{0}",
        ]
    ),
    st.text("abcXYZ019_-", max_size=12),
)
def test_a_receiver_s_name_holds_no_token(pattern, tail):
    assert "T0K" not in public_name(pattern.format(f"T0K{tail}"))


async def test_a_run_that_cannot_be_summarised_is_still_told(store, server, post, monkeypatch):
    configure(store.home, hook(server))
    monkeypatch.setattr("runglass.notify.messages.summarise", lambda *_: 1 / 0)
    await fail(store)
    assert "Why: It broke" in (await post.turn())[0].body


async def test_filters(store, server, post, mailbox):
    configure(store.home, hook(server), mailbox.url, more="disabled.channels = 'email'")
    await fail(store, name="order sync"), await fail(store, name="stock")
    await post.turn()
    for text, ids in {
        "status:skipped": [4, 2],
        "channel:JSON pipeline:stock": [3],
        'pipeline:"order sync" receiver:ops@': [2],
        "event:success,failed rule:oncall run:2": [4, 3],
        "ORDER": [2, 1],
        "100%": [],
        "channel!=json since:1h": [4, 2],
        f"receiver:{hook(server, '')}": [3, 1],
    }.items():
        wanted = NotificationFilter(filters.parse(text, choices=FILTER_CHOICES))
        assert await store.read(notifications.matching_ids, wanted) == ids
