import base64
import gzip
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.model.errors import RunglassError
from runglass.model.masks import Spelling
from runglass.model.payloads import Payload
from runglass.model.status import Level, Status
from runglass.record.masking import Masker, Redaction, restore
from runglass.record.scrubbing import Scrubber
from runglass.record.sealing import unseal_payload, unseal_transaction
from runglass.record.usage import tokens_in
from runglass.store import payloads, transactions
from tests.support.factories import add_run, call, everything_stored, messages


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('{"password": "a b\\"c", "n": 1}', '{"password": "‹password›", "n": 1}'),
        ('{"password": 123456}', '{"password": "‹password›"}'),
        ('{"accessToken":"abc"}', '{"accessToken":"‹accessToken›"}'),
        ('"{\\"api_key\\":\\"abc\\"}"', '"{\\"api_key\\":\\"‹api_key›\\"}"'),
        ("{'client_secret': 'abc'}", "{'client_secret': '‹client_secret›'}"),
        ("/a?x=1&access_token=abc&y=2", "/a?x=1&access_token=‹access_token›&y=2"),
        ("user%5Bpassword%5D=abc&b=1", "user%5Bpassword%5D=‹password›&b=1"),
        ("postgres://app:s3cr:et@db/x", "postgres://app:‹password›@db/x"),
        ("> Authorization: Bearer abc123def", "> Authorization: Bearer ‹Authorization›"),
        ("Cookie: a=1; b=2", "Cookie: ‹Cookie›"),
        ("tool --password hunter2 --all", "tool --password ‹password› --all"),
        ("<Password>abc</Password>", "<Password>‹Password›</Password>"),
        ('name="password"\r\n\r\nabc\r\n--x', 'name="password"\r\n\r\n‹password›\r\n--x'),
        ('tool --password "a b" --all', 'tool --password "‹password›" --all'),
        ('["tool --password a\\"b","x"]', '["tool --password ‹password›","x"]'),
        ('{"m":"password: abc","n":1}', '{"m":"password: ‹password›","n":1}'),
        ('{"m":"Cookie: a=1; b=2"}', '{"m":"Cookie: ‹Cookie›"}'),
        ('{"m":"password=\\"a b\\" n=1"}', '{"m":"password=\\"‹password›\\" n=1"}'),
        ('"href=\\"/a?token=abc\\""', '"href=\\"/a?token=‹token›\\""'),
        ('password: a"b,c}d a=1', "password: ‹password› a=1"),
        ("DB_PASSWORD=abc A=1", "DB_PASSWORD=‹DB_PASSWORD› A=1"),
    ],
)
def test_recognised_secrets_are_masked(text, masked):
    assert Masker({}).text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        '{"next_page_token": "abc123def", "sort_key": "name", "key": "ORD-1"}',
        '{"total_tokens": 1234, "token_type": "Bearer", "has_password": "maybe"}',
        '{"password": null, "auth": true, "author": "someone", "design": "x"}',
        "Invalid token: expired",
        "the password was wrong",
        "http://example.com:8080/a@b",
        "Idempotency-Key: 123456789",
        'auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}',
    ],
)
def test_ordinary_data_stays_readable(text):
    assert Masker({"USE_TOKEN": "true", "PWD": "/example"}).text(text) == text


@given(
    st.text(min_size=8, max_size=30).filter(lambda s: len(s.strip()) >= 8), st.binary(max_size=9)
)
def test_a_declared_secret_is_found_in_every_spelling(secret, noise):
    masker = Masker({})
    masker.declare("S", secret)
    raw = secret.encode()
    for spelled in (raw, quote(raw, safe="").encode(), json.dumps(secret)[1:-1].encode()):
        data = b"<" + spelled + b">"
        assert spelled not in Redaction().apply("body", data, masker.find(data))
    assert masker.find(base64.b64encode(noise + raw + noise))


@given(st.lists(st.sampled_from([b"password", b"=", b'"', b":", b" ", b"hunter22", b"\xff", b"&"])))
def test_masking_is_undone_exactly(pieces):
    data, redaction = b"".join(pieces), Redaction()
    masked = redaction.apply("body", data, Masker({"A_TOKEN": "hunter22"}).find(data))
    assert b"hunter22" not in masked
    assert restore("body", masked, redaction.masks, redaction.originals) == data


async def test_a_secret_is_stored_nowhere_and_comes_back_only_with_the_key(store, home):
    sent = call(
        "POST",
        "http://127.0.0.1:9/a?k=fake%2Fkey%2B1",
        headers=[("Authorization", "Bearer undeclared-77"), ("Cookie", "a=cookie-value; b=2")],
        body=b'{"k": "fake/key+1"}',
        reply=b'{"access_token": "fresh-token-1"}',
        error="refused fake/key+1",
    )

    def fill(recording):
        recording.masker.declare("KEY", "fake/key+1")
        recording.masker.declare("PAIR", "first line\nsecond line")
        recording.transaction(sent)
        recording.payload(Payload(b'["fake\\/key+1"]'))
        for line in ("first line", "second line", "got fresh-token-1"):
            recording.log(Level.INFO, line)
        recording.log(Level.INFO, "\x1b[36mpassword\x1b[0m=\x1b[35mcoloured-1\x1b[0m")

    run = await add_run(store, status=Status.FAILED, fill=fill, end={"error": "fake%2Fkey%2B1"})

    stored = everything_stored(home)
    for secret in (b"fake", b"undeclared", b"cookie-value", b"fresh-", b" line", b"coloured"):
        assert secret not in stored
    assert (await messages(store, run.id))[1:4] == ["‹PAIR›", "‹PAIR›", "got ‹access_token›"]
    masked = await store.read(transactions.get, run.id, 1)
    assert masked.request.url == "http://127.0.0.1:9/a?k=‹KEY›"
    exact = unseal_transaction(home, masked)
    assert (exact.request.url, exact.request.headers) == (sent.request.url, sent.request.headers)
    assert exact.request.body.data == sent.request.body.data
    assert (
        unseal_payload(home, await store.read(payloads.get, run.id, 1), run.owner)
        == b'["fake\\/key+1"]'
    )
    home.secret_key.unlink()
    with pytest.raises(RunglassError, match="Cannot read the key"):
        unseal_transaction(home, masked)


def test_basic_authentication_keeps_the_user_and_names_the_secret():
    value = b"Basic " + base64.b64encode(b"shop:hunter22")
    (found,) = Masker({"ERP_PASSWORD": "hunter22"}).find_in_header("Authorization", value)
    assert (found.name, found.spelling, found.prefix) == ("ERP_PASSWORD", Spelling.BASE64, "shop:")


def test_a_compressed_request_that_holds_a_secret_is_masked_whole(home):
    body = gzip.compress(b'{"password": "hunter22"}')
    sent = call("POST", headers=[("Content-Encoding", "gzip")], body=body)
    (masked,) = Scrubber(home, Masker({})).scrub([sent])
    assert masked.request.body.data.decode() == "‹compressed_body›"
    assert unseal_transaction(home, masked).request.body.data == body


@pytest.mark.parametrize(
    ("body", "tokens"),
    [
        (b'{"usage": {"prompt_tokens": 3, "details": {"a": 1}, "total_tokens": 8}}', 8),
        (b'{"usage":{"input_tokens":3,"output_tokens":1}} {"usage":{"output_tokens":9}}', 12),
        (b'{"usage": {"cpu": 3}, "total_tokens": 5}', None),
    ],
)
def test_tokens_come_from_usage(body, tokens):
    assert tokens_in(body) == tokens


async def test_one_secret_among_many_small_records_is_masked_wherever_it_stands(store, home):
    def fill(recording):
        for n in range(400):
            record = {"password": f"hunter-{n}"} if n % 131 == 0 else {"n": n}
            recording.payload(Payload(json.dumps(record).encode()))

    await add_run(store, fill=fill)
    assert b"hunter" not in everything_stored(home)
