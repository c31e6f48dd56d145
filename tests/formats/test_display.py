import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.colours import styled
from runglass.formats.display import plain, plain_block, settle, strip_colour

NOISE = st.lists(
    st.sampled_from([*"\x1b\x1b[]m;:0138\r\n\t\b\a\\ a\x9b\u202e\udcff", "\x1b[31m", "\x1b[38;5;"])
    | st.characters()
).map("".join)


@pytest.mark.parametrize("text", ["bad path [/", "sent [/var/out]", '{"flags": [true, false]}'])
def test_brackets_are_shown_as_typed(text):
    assert plain(text) == styled(text).plain == styled(f"\x1b[1m{text}").plain == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("a\x1b]52;c;eA==\ab\x1b]8;;http://x\x1b\\c", "abc"),
        ("\x1b]0;never ended", "␛]0;never ended"),
        ("a\tb\nc\0\x7f", "a       b␊c␀␡"),
        ("\x9b\u202e\u2028\ud800\udcff", "\\u009b\\u202e\\u2028\\ud800\\xff"),
        ("é\u00a0日本 👩\u200d💻", "é\u00a0日本 👩\u200d💻"),
    ],
)
def test_plain(text, shown):
    assert plain(text) == shown


def test_a_block_keeps_its_layout():
    assert plain_block("a\tb\r\nc\rd\n") == "a\tb\nc␍d\n"


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("\x1b[2K\x1b[1A10%\r100%\r", "100%"),
        ("token=abcdefgh\rok", "ok"),
        ("\x1b[32m10%\r100%\x1b[0m", "\x1b[32m100%\x1b[0m"),
        ("1/2\x1b[1G2/2\r\x1b[K", "2/2"),
        ("wait |\b/\bdone", "wait done"),
        ("\x1b[1mab\b\x1b[0mc", "\x1b[1ma\x1b[0mc"),
        ("\r", ""),
    ],
)
def test_settle(line, left):
    assert settle(line) == left


def test_colours_become_styles():
    text = styled("\x1b[1;31ma\x1b[22;48;5;200mb\x1b[0;38:2::1:2:3mc\x1b[0;8;5md\te")
    assert text.plain == "abcd    e"
    a, b, c = (span.style for span in text.spans)
    assert (a.bold, a.color.number) == (True, 1)
    assert (b.bold, b.color.number, b.bgcolor.number) == (None, 1, 200)
    assert tuple(c.color.triplet) == (1, 2, 3)


@given(NOISE)
def test_no_control_character_gets_through(text):
    for shown in (plain(text), styled(text).plain, plain(settle(text)), plain(strip_colour(text))):
        assert not any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in shown)
        assert "\u202e" not in shown
