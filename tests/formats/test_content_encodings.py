import gzip
import time

import pytest

from runglass.formats.content_encodings import decoded

PACKED = gzip.compress(b"text")


@pytest.mark.parametrize(
    ("data", "limit", "content"),
    [
        (PACKED * 2, 9, b"texttext"),
        (PACKED * 2, 6, b"textte"),
        (PACKED[:-5], 9, b"text"),
        (PACKED + b"\r\n", 9, b"text"),
        (b"text", 9, None),
    ],
    ids=["members", "limit", "cut", "trailing", "not gzip"],
)
def test_gzip(data, limit, content):
    assert decoded(data, "gzip", limit) == content


def test_many_gzip_members_take_linear_time():
    """It takes a tenth of the limit, and in quadratic time many times the limit."""
    data, began = gzip.compress(bytes(1000), 0) * 20_000, time.thread_time()
    assert len(decoded(data, "gzip", 10**8)) == 20_000_000
    assert time.thread_time() - began < 5
