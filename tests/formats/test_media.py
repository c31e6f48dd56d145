import gzip

import pytest

from runglass.formats.fields import Field, form_fields
from runglass.formats.hexdump import hex_line
from runglass.formats.media import Shape, decode, extension, shape_of

FORM = "application/x-www-form-urlencoded"
MULTIPART = (
    b'--b\r\nContent-Disposition: form-data; name="note"\r\n\r\nline\r\n--bb\r\n\r\n'
    b'--b\r\nContent-Disposition: form-data; name="f"; filename="caf\xc3\xa9.png"\r\n'
    b"Content-Type: image/png\r\n\r\n\x89PNG\0\r\n--b--\r\n"
)


@pytest.mark.parametrize(
    ("data", "media_type", "shape"),
    [
        (b'\xef\xbb\xbf {"a": 1', None, Shape.JSON),
        (b'{"a":1}', FORM, Shape.JSON),
        (b'{\n"a":[1]\n}', "text/html", Shape.JSON),
        (b"42", "application/problem+json", Shape.JSON),
        (b'{"a":1}\r\n{"a":2}', "application/json", Shape.JSON_LINES),
        (b"[2027-01-04] started", None, Shape.TEXT),
        (b"Bad gateway", "application/json", Shape.TEXT),
        (b"<!DOCTYPE html><p>", None, Shape.TEXT),
        (b"<a/>", None, Shape.XML),
        (b"a=1", FORM, Shape.FORM),
        (b"caf\xe9 au lait", None, Shape.TEXT),
        ('{"a":1}'.encode("utf-16"), "application/json; charset=UTF-16", Shape.JSON),
        (gzip.compress(b"hello", mtime=0), "application/json", Shape.BINARY),
        (b"", None, Shape.TEXT),
    ],
)
def test_shapes(data, media_type, shape):
    assert shape_of(data, media_type) is shape
    assert extension(shape).startswith(".")


def test_decode_uses_a_declared_charset_only_if_it_is_one():
    assert decode(b"caf\xe9", 'text/plain; charset="ISO-8859-1"') == "café"
    for name in ("nonsense", "zlib", "idna"):
        assert decode(b"caf\xc3\xa9\xff", f"text/plain; charset={name}") == "café\ufffd"


def test_hex_lines_align():
    full, short = hex_line(b"0123456789abcde\0", 0), hex_line(b"0\xff", 16)
    assert full == "00000000  30 31 32 33 34 35 36 37  38 39 61 62 63 64 65 00  0123456789abcde."
    assert short == "00000010  30 ff".ljust(60) + "0."


def test_url_encoded_fields():
    fields = form_fields(b"a=1+%C3%A9&a=&flag&e=x=y", FORM)
    assert [(f.name, f.value) for f in fields] == [
        ("a", "1 é"),
        ("a", ""),
        ("flag", ""),
        ("e", "x=y"),
    ]
    assert form_fields(b"a=1", "text/plain") is None


def test_multipart_fields():
    assert form_fields(MULTIPART, 'multipart/form-data; boundary="b"') == [
        Field("note", "line\r\n--bb\r\n", None, None, 12),
        Field("f", "", "café.png", "image/png", 5),
    ]
    assert form_fields(MULTIPART, "multipart/form-data") is None


def test_a_cut_multipart_body_gives_the_fields_so_far():
    for end in range(60, len(MULTIPART)):
        assert form_fields(MULTIPART[:end], "multipart/form-data; boundary=b")[0].name == "note"
