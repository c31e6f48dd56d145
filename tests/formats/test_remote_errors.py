import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.remote_errors import remote_message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"message": "Slow\n\x1b[31mdown", "path": "/x"}, "Slow down"),
        ({"error": {"message": "No card", "param": "card"}}, "card: No card"),
        ({"error": "invalid_grant", "error_description": "Expired"}, "Expired"),
        ({"title": "Bad", "detail": "Out of credit"}, "Out of credit"),
        ({"title": "Bad.", "invalid-params": [{"name": "age", "reason": "low"}]}, "Bad: age: low"),
        ({"detail": [{"loc": ["body", "qty"], "msg": "Required"}]}, "body.qty: Required"),
        ({"errors": [{"message": "Denied", "path": ["a", 0]}], "data": None}, "a.0: Denied"),
        ({"errors": [{"detail": "Short", "source": {"pointer": "/n"}}]}, "/n: Short"),
        ({"errors": {"title": ["is blank"], "sku": "is taken"}}, "title: is blank; sku: is taken"),
        ({"message": "Bad", "errors": [{"field": "a", "code": "missing"}]}, "Bad: a: missing"),
        ({"errors": list("abcdefg")}, "a; b; c; d; e (and 2 more)"),
        ({"errors": "Not found"}, "Not found"),
        ([{"message": "Ended", "errorCode": "X"}], "Ended"),
        ({"orders": [{"id": 1}]}, None),
        (b'{"message":"Cut \\u00e9","trace":"aaa', "Cut é"),
        (b"<Error><Code>NoSuchKey</Code><Message>A &amp; B</Message></Error>", "NoSuchKey: A & B"),
        (b"<s:Fault><faultstring><![CDATA[Bad <id>]]></faultstring></s:Fault>", "Bad <id>"),
        (b"<html><title>502 Bad Gateway</title><h1><b>Bad Gateway</b></h1>", "Bad Gateway"),
        (b"upstream timed out\n", "upstream timed out"),
        (b"word " * 1000, None),
        (b"\0\1\2", None),
        (b"", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_usual_layouts(body, message):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    assert remote_message(data, None) == message


KEYS = st.sampled_from(["message", "error", "errors", "detail", "field", "loc", "source", "code"])


@given(
    st.recursive(
        st.none() | st.integers() | st.text() | st.just("long " * 100),
        lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
        max_leaves=10,
    )
)
def test_any_json_gives_one_short_line(value):
    message = remote_message(json.dumps(value).encode(), "application/json")
    assert message is None or (len(message) <= 300 and len(message.splitlines()) == 1)
