import base64
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from runglass.formats import needle, searchable
from runglass.formats.needle import Needle
from runglass.model.errors import InputError
from runglass.model.search import Mode


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ("ord-4821", "Sent ORD-4821."),
        ("4821937", "ref=ORD4821937X"),
        ("  connection   refused\n", "Connection refused"),
        ("ann@example.com", "GET /users?email=ann%40example.com"),
        ("ann%40example.com", "GET /users?email=ann%40example.com"),
        ("Ann Lee", "name=Ann+Lee&x=1"),
        ("müller", '{"name": "M\\u00fcller"}'),
        ("Müller", "MU\u0308LLER"),
        ("😀", '"\\ud83d\\ude00"'),
        ("ORD-7", '{"note": "first\\nORD-7"}'),
        ("C:\\new", '{"path": "C:\\\\new"}'),
        ('"id": "ORD-7"', '{"id":"ORD-7"}'),
        ('{"id":"ORD-7","n":2', '{ "id": "ORD-7", "n": 2 }'),
        ('{\n  "id": 7,\n  "tags": [\n "a"\n ]\n}', '{"id":7,"tags":["a"]}'),
        ("a/b", '"a\\/b"'),
        ("Smith & Sons", "<name>Smith &amp; Sons</name>"),
        ("disk full", "\x1b[31mdisk\x1b[0m full"),
        ("東京", "住所は東京都です"),
        ("иванов", "Заказ ИВАНОВ"),
        ("ΟΔΟΣ", "οδος"),
        ("order", "İİİ order_id"),
        ('"AND" OR (x*', 'say "and" or (x*)'),
        ("[/", "bad path [/"),
    ],
)
def test_text_is_found_as_a_person_would_type_it(wanted, text):
    found = Needle(wanted)
    assert found.first(text)
    assert list(found.lines(f"above\n{text}\nbelow")) == [1]
    assert set(found.words) <= set(searchable.index_entry(text).split())


@pytest.mark.parametrize(
    ("wanted", "text"),
    [("4821", "ORD4821"), ("48219", "1482193"), ("time", "timeout"), ("ller", "Müller")],
)
def test_part_of_a_word_needs_that_mode(wanted, text):
    assert Needle(wanted).first(text) is None
    assert Needle(wanted, Mode.PARTS).first(text).text == wanted


PIECES = [*"aB 7-_+/@\n\u00a0üİς東", "12345", "%40", "%C3%BC", "\\n", "\\u00fc", "&amp;", "x" * 256]


@given(st.lists(st.sampled_from(PIECES), max_size=14), st.integers(0, 13), st.integers(1, 4))
@example(["a", "12345", "B"], 1, 1)
def test_the_index_never_rules_out_a_match(pieces, start, length):
    text, wanted = "".join(pieces), "".join(pieces[start : start + length])
    if wanted.strip() and (found := Needle(wanted)).first(text):
        assert set(found.words) <= set(searchable.index_entry(text).split())


def test_base64_stays_out_of_the_index_and_can_still_be_found():
    encoded = base64.b64encode(random.Random(1).randbytes(3000)).decode()
    text = f'{{"file": "{encoded}"}}'
    assert searchable.index_entry(text) == b"file"
    assert Needle(encoded[100:120], Mode.PARTS).first(text)
    assert Needle(encoded[:600]).first(text)


def test_a_match_never_spans_two_log_lines():
    assert Needle("order 7").lines("an order\n7 left, order 7\norder\n7").keys() == {1}
    assert Needle(r"^b.*$", Mode.REGEX).lines("ab\nba\n\nb").keys() == {1, 3}


def test_an_excerpt_is_short_and_keeps_to_its_line():
    match = Needle("here").first("above\n" + "a " * 500 + "HERE" + " b" * 500 + "\nbelow")
    assert match.text == "HERE"
    assert match.excerpt[0] == match.excerpt[-1] == "…"
    assert len(match.excerpt) < 220


@pytest.mark.parametrize(
    ("text", "mode", "said"),
    [
        (" ", Mode.WORDS, "nothing to search for"),
        ("x" * 1001, Mode.WORDS, "at most 1,000"),
        ("(a", Mode.REGEX, "not a regular expression"),
        ("a{99999999}", Mode.REGEX, "at most 100,000"),
        ("((a{999}){999}){999}", Mode.REGEX, "at most 100,000"),
    ],
)
def test_bad_searches_are_refused(text, mode, said):
    with pytest.raises(InputError, match=said):
        Needle(text, mode)


def test_an_expression_that_would_never_end_is_stopped(monkeypatch):
    monkeypatch.setattr(needle, "_REGEX_SECONDS", 0.05)
    with pytest.raises(InputError, match="more specific"):
        Needle(r"^(a|aa)+$", Mode.REGEX).first("a" * 80 + "!")
