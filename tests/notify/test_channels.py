"""Where apprise's defaults or a URL's options could lose a message, or hide an attempt."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from runglass.model.notifications import Event
from runglass.notify import channels
from runglass.notify.receivers import Address
from runglass.record.masking import Masker
from tests.support.notifying import hook
from tests.support.server import Reply


def send(url, body="It failed"):
    return channels.send(Address(url, Masker({})), Event.FAILED, "job", body)


@pytest.mark.parametrize("option", ["optional=yes", "retry=2&wait=0"])
def test_a_refusal_is_one_failed_attempt_whatever_the_url_asks(server, option):
    server.routes["/alerts"] = Reply(b"", 500)
    assert "500" in send(f"{hook(server)}?{option}").error
    assert len(server.received) == 1


def test_a_redirect_that_drops_the_message_is_no_delivery(server):
    server.routes["/alerts"] = Reply(b"", 302, {"Location": "/login"})
    server.routes["/login"] = {}
    assert "302" in send(hook(server)).error
    assert not server.to("/login")
    assert send(f"{hook(server)}?redirect=yes").error is None


def test_a_message_is_cut_to_what_its_channel_takes(server):
    url = hook(server, "/hooks/token").replace("json", "mmost").replace("/hooks", "")
    assert send(url, "word " * 2000).error is None
    assert 3000 < len(server.received[0].json["text"]) <= 4000


def test_an_attempt_without_an_answer_says_that_it_may_have_arrived(server):
    over = threading.Event()
    server.routes["/alerts"] = lambda _: over.wait(60)
    error = send(f"{hook(server)}?rto=0.05").error
    over.set()
    assert error.endswith("It may have arrived")


def test_many_slow_receivers_do_not_wait_for_each_other(server):
    together = threading.Barrier(40, timeout=50)
    server.routes["/alerts"] = lambda _: {"place": together.wait()}
    with ThreadPoolExecutor(40) as threads:
        outcomes = list(threads.map(send, [f"{hook(server)}?rto=55"] * 40))
    assert [outcome.error for outcome in outcomes] == [None] * 40
