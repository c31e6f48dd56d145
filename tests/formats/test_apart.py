import pytest

from runglass.formats import apart
from runglass.model.errors import InputError


def outcome(*arguments):
    try:
        return apart.reformatted(*arguments)
    except InputError as error:
        return error.message, error.hint


@pytest.mark.parametrize(
    ("work", "data", "media_type", "holds"),
    [
        ("pretty", b"[" + b'{"a":1.10},' * 20_000 + b'"\xe9"]', "text/x; charset=latin-1", b"\xe9"),
        ("schema", b'{"a": [1]}', None, b'"integer"'),
        ("pretty", b'{"a" 1}', None, None),
    ],
    ids=["pretty", "schema", "refused"],
)
def test_another_process_gives_the_same_answer(monkeypatch, work, data, media_type, holds):
    here = outcome(work, data, media_type)
    assert holds in here if holds else "JSON" in here[0]
    monkeypatch.setattr(apart, "LARGE_BYTES", 1)
    monkeypatch.setattr(apart, "_do", None)
    assert outcome(work, data, media_type) == here
