import threading

import pytest

from runglass.actions import explaining
from runglass.model.errors import RunglassError
from runglass.model.status import Level, Status
from runglass.store import explanations
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, call, everything_stored
from tests.support.server import HANG_UP, Reply
from tests.support.shop import TOKEN, after_a_good_run

KEY = "model-key-0a1b2c3d"
CHAT = "/v1/chat/completions"


def completion(text):
    return {"choices": [{"message": {"role": "assistant", "content": text}}]}


@pytest.fixture(autouse=True)
def model(home, server, monkeypatch):
    monkeypatch.setenv("MODEL_PASS", KEY)
    home.settings.write_text(
        f'[ai]\nurl = "{server.url}/v1/"\nmodel = "tiny"\nkey_secret = "MODEL_PASS"\n'
    )


async def test_it_is_asked_once_and_is_sent_no_secret(engine, server):
    run = await after_a_good_run(engine, {"/orders": Reply({"error": f"{TOKEN} expired"}, 401)})
    server.routes[CHAT] = completion(f"Renew it.\x1b]52;c;x\a Your key is {KEY}")
    preview = runglass("explain", run.id, "--dry-run").stdout
    runglass("show", run.id)
    assert not server.to(CHAT)
    done = runglass("explain", run.id)
    assert done.stdout.startswith("Renew it.") and "\x1b" not in done.stdout
    assert "language model (tiny)" in done.stderr
    (request,) = server.to(CHAT)
    assert request.header("Authorization") == f"Bearer {KEY}"
    assert request.json["messages"][1]["content"] == preview
    assert "‹SHOP" in preview and TOKEN.encode() not in request.body
    assert KEY.encode() not in everything_stored(engine.home)

    assert runglass("explain", run.id).stdout == done.stdout
    assert runglass_json("show", run.id)[0]["summary"]["explanation"]["model"] == "tiny"
    assert len(server.to(CHAT)) == 1
    server.routes[CHAT] = completion("Second thoughts")
    assert runglass("explain", run.id, "--again").stdout == "Second thoughts\n"
    assert b"Renew it." not in server.to(CHAT)[1].body


async def test_the_question_is_bounded(store):
    def fill(recording):
        recording.transaction(call("POST", status=500, body=b"x" * 15_000))
        for n in range(500):
            recording.log(Level.INFO, f"line {n} " + "y" * 900)

    end = {"error": "It broke", "failed_call": 1}
    run = await add_run(store, status=Status.FAILED, fill=fill, end=end)
    text = (await explaining.question_about(store, run)).text
    assert len(text) <= explaining.MAX_QUESTION_CHARACTERS
    assert "It broke" in text and "line 30 " in text


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply({"error": {"message": f"Bad key {KEY}"}}, 401), "401: Bad key ‹MODEL_PASS›"),
        (Reply(b"", 307, {"Location": "/elsewhere"}), "answered 307"),
        (Reply(b"<html>Hello</html>"), "no chat completion"),
        (completion(None), "no chat completion"),
        (Reply(b" " * 2_000_000), "larger than the limit"),
        (HANG_UP, "Cannot ask"),
    ],
)
async def test_a_bad_answer_is_an_error_and_is_not_asked_for_again(store, server, reply, message):
    run = await add_run(store)
    server.routes[CHAT] = reply
    with pytest.raises(RunglassError, match=message):
        await explaining.ask(store, await explaining.question_about(store, run))
    assert len(server.received) == 1
    assert await store.read(explanations.get, run.id) is None


async def test_a_slow_model_and_no_model(store, server):
    run, released = await add_run(store), threading.Event()
    server.routes[CHAT] = lambda _: released.wait()
    store.home.settings.write_text(store.home.settings.read_text() + 'timeout = "50ms"')
    assert "no answer within 50 ms" in runglass("explain", run.id, expect=1).stderr
    released.set()
    store.home.settings.unlink()
    assert "No language model is set up" in runglass("explain", run.id, expect=2).stderr
