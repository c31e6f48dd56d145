import json
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.prettify import prettify
from runglass.model.errors import InputError

TEXT = st.text('a "\\[]{},:\né😀N')
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=12,
)


def squeezed(data):
    return re.sub(rb"\s", b"", data)


@pytest.mark.parametrize(
    "data",
    [
        b'{"id":9007199254740993}',
        b"[2.50, 7.0]",
        b'{"z":1,"a":2,"z":3}',
        b'\xef\xbb\xbf{"a":[NaN,-Infinity,"NaN",1e400,-0]}',
        b'["\\uD83D","\\\\ud","\xff"]',
        b'{"a":1}\r\n\r\n{"a":2}\r\n{"a":',
    ],
)
def test_only_white_space_changes(data):
    assert b"\n  " in prettify(data)
    assert squeezed(prettify(data)) == squeezed(data)


@given(VALUES)
def test_json_is_laid_out_as_usual(value):
    compact = json.dumps([value], separators=(",", ":")).encode()
    assert prettify(compact) == json.dumps([value], indent=2).encode()


@given(VALUES, st.data())
def test_json_cut_anywhere_loses_nothing(value, data):
    whole = json.dumps({"v": value}).encode()
    cut = whole[: data.draw(st.integers(1, len(whole)))]
    assert squeezed(prettify(cut)) == squeezed(cut)


def test_cut_json_is_indented_up_to_the_cut():
    assert prettify(b"[1.5,-Infi") == b"[\n  1.5,\n  -Infi"
    assert prettify(b'{"a":[1,{"b":"x, y') == b'{\n  "a": [\n    1,\n    {\n      "b": "x, y'


def test_the_charset_is_kept():
    pretty = prettify('["é"]'.encode("utf-16"), "application/json; charset=utf-16")
    assert pretty.decode("utf-16") == '[\n  "é"\n]'


def test_xml_is_indented():
    data = b'<?xml version="1.0"?><a x=">"><!-- <c> --><b>&e; t </b><c><d/></c><e k="1"> </e></a>'
    assert prettify(data).decode().split("\n") == [
        '<?xml version="1.0"?>',
        '<a x=">">',
        "  <!-- <c> -->",
        "  <b>&e; t </b>",
        "  <c>",
        "    <d/>",
        "  </c>",
        '  <e k="1"> </e>',
        "</a>",
    ]
    assert prettify(prettify(data)) == prettify(data)


@pytest.mark.parametrize(
    "element",
    [
        b"<p><b><i>x</i></b> and <br/></p>",
        b"<p><b/><![CDATA[ <x> ]]></p>",
        b'<p xml:space="preserve"> <b><i/></b></p>',
        b"<p><!-- only --></p>",
    ],
)
def test_xml_content_is_untouched(element):
    assert prettify(b"<r>" + element + b"</r>") == b"<r>\n  " + element + b"\n</r>"


def test_xml_needs_memory_in_proportion_to_its_size():
    data = b"<r>" + b"<o><i>1</i><n/></o>" * 5000 + b"</r>"
    tracemalloc.start()
    try:
        pretty = prettify(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * len(pretty)


def test_xml_cut_anywhere_loses_nothing_and_expands_nothing():
    whole = b"<!DOCTYPE r [<!ENTITY e ']>'>]><r a='1'><b>&e;</b><!--c--><d><![CDATA[x]]></d></r>"
    for end in range(2, len(whole) + 1):
        assert squeezed(prettify(whole[:end])) == squeezed(whole[:end])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" ", "empty"),
        (b"hello", "Only JSON"),
        (b"\0\1", "binary"),
        (b'{\n"a":NaN,]}', "line 2, column 9"),
        (b'{"a":1}\n{"a":}\n{"a":1}', "line 2, column 6"),
        (b"<a>\n<b></a>", "line 2, column 4"),
        (b"<a>1 < 2</a>", "starts no tag"),
        (b"[" * 100_000, "too deep"),
        (b'[[],{"a":' * 300 + b"1" + b"}]" * 300, "too deep"),
        (b"<a>" * 100_000, "too deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        prettify(data)


@given(st.text('{}[]",:\\ \n1a<>/!?-=', max_size=14).map(str.encode))
def test_any_input_is_refused_or_kept(data):
    try:
        pretty = prettify(data)
    except InputError:
        return
    assert squeezed(pretty) == squeezed(data)
