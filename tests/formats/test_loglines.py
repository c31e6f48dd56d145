import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.loglines import LineReader
from runglass.model import times
from runglass.model.status import Level
from runglass.record.masking import Masker

D, I, W, E = Level  # noqa: E741


def at(text):
    return times.from_datetime(datetime.fromisoformat(text))


NOW = at("2026-01-02T12:00:00.250Z")
UTC, LOCAL = at("2025-03-04T05:06:07.890Z"), at("2025-03-04T05:06:07.890")


def read_all(text, **options):
    reader = LineReader(**options)
    return reader, [reader.read(line, NOW) for line in text.split("\n")]


@pytest.mark.parametrize(
    ("text", "time", "level", "message"),
    [
        ("no error was found", NOW, I, None),
        ("0 ERROR lines", NOW, I, None),
        ("next run at 2025-03-04 05:06:07", NOW, I, None),
        ("2025-03-04 05:06:07,890 WARNING sync: slow", LOCAL, W, "sync: slow"),
        ("2025-03-04 05:06:07,890 - shop - ERROR - down", LOCAL, E, "shop - ERROR - down"),
        ("2025-03-04T05:06:07.890Z [main] DEBUG a.B - hi", UTC, D, "[main] DEBUG a.B - hi"),
        ("[2025-03-04 06:06:07.890 +0100] [info] up", UTC, I, "up"),
        ("2025-03-04 05:06:07.890 FATAL gone", LOCAL, E, "FATAL gone"),
        ("2025-13-04 05:06:07 INFO odd", NOW, I, None),
        ("WARNING:root:careful", NOW, W, "root:careful"),
        ("Main::ERROR::2025-03-04 05:06:07,890::x", LOCAL, E, None),
        ("Mar  4 05:06:07 web cron[3]: error: no", LOCAL - 890, E, "web cron[3]: error: no"),
        ("<12>1 2025-03-04T05:06:07.890Z web app - - - low", UTC, W, None),
        ("[Tue Mar 04 05:06:07.890123 2025] [core:error] no", LOCAL, E, "[core:error] no"),
        ('::1 - - [04/Mar/2025:05:06:07 +0000] "GET / HTTP/1.1" 503 9', UTC - 890, E, None),
        ("E0304 05:06:07.890000  1 main.go:3] lost", NOW, E, None),
        ("curl: (7) Failed to connect", NOW, E, None),
        ("main.c:3:1: warning: unused", NOW, W, None),
        ("\x1b[31mERROR\x1b[0m red", NOW, E, None),
        ("10%\r100%\r", NOW, I, "100%"),
        ('{"level":"warn","ts":1741064767.89,"msg":"a\\tb","n":1.10}', UTC, W, "a\tb n=1.10"),
        ('{"level":50,"time":1741064767890,"msg":"x","e":{"a": 1}}', UTC, E, 'x e={"a": 1}'),
        ('{"level":"error","msg":"x","id":1,"id":2}', NOW, E, None),
        ('{"id":7,"message":"data, not a record"}', NOW, I, None),
        ('ts=2025-03-04T05:06:07.89Z level=debug msg="a b" who="c d"', UTC, D, 'a b who="c d"'),
        ('{"level": "error", "msg": "NaN", "v": NaN, "n": 1.10}', NOW, E, "NaN v=NaN n=1.10"),
        ('{"level":"warn","msg":"x","v":[-Infinity]}', NOW, W, "x v=[-Infinity]"),
        ('{"level":"error","msg":"x","v":NaN', NOW, I, None),
        ('{"level":20.0,"msg":"x"}', NOW, D, "x"),
        ("a=1 b=2", NOW, I, None),
    ],
)
def test_layouts(text, time, level, message):
    line = LineReader().read(text, NOW)
    assert (line.time, line.level, line.message) == (time, level, message or text)


def test_a_live_line_takes_its_zone_and_milliseconds_from_its_arrival():
    elsewhere = times.to_datetime(NOW + 9 * times.HOUR).astimezone()
    assert LineReader(live=True).read(f"{elsewhere:%F %T} INFO up", NOW).time == NOW


def test_a_chained_traceback_stays_with_the_line_that_logged_it():
    reader, lines = read_all(
        "ERROR:root:sync failed\nTraceback (most recent call last):\n"
        '  File "a.py", line 1, in f\n    g()\nKeyError: 1\n\n'
        "During handling of the above exception, another exception occurred:\n\n"
        'Traceback (most recent call last):\n  File "a.py", line 3\nshop.Refused: no stock\n'
        "ERROR:root:giving up\ncleaning up"
    )
    assert [line.continued for line in lines] == [False, *[True] * 10, False, False]
    assert [line.level for line in lines] == [*[E] * 12, I]
    assert reader.last_error == "shop.Refused: no stock"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('  File "a.py", line 1\n    x = (\n        ^\nSyntaxError: open', "SyntaxError: open"),
        ("Traceback (most recent call last):\n  File\nKeyboardInterrupt", "KeyboardInterrupt"),
        (
            "ERROR lost\njava.io.IOException: a\n\tat A.b(A.java:1)\n"
            "Caused by: java.net.ConnectException: b\n\t... 3 more",
            "java.net.ConnectException: b",
        ),
        ("TypeError: x is not a function\n    at f (a.js:1:1)", "TypeError: x is not a function"),
        ("panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:3", "panic: nil map"),
    ],
)
def test_stack_traces(text, error):
    reader, (*lines, after) = read_all(text + "\nthe end")
    assert [(line.level, line.continued) for line in lines] == [
        (E, index > 0) for index in range(len(lines))
    ]
    assert (after.level, after.continued, reader.last_error) == (I, False, error)


def test_a_traceback_in_a_json_record_becomes_lines():
    trace = 'Traceback (most recent call last):\n  File "a.py", line 1\nOSError: full'
    reader, [line] = read_all(json.dumps({"level": "error", "msg": "no", "exc_info": trace}))
    assert line.message == f"no\nexc_info: {trace}"
    assert reader.last_error == "OSError: full"


@given(st.text(st.sampled_from("ab1 &'\"<>=\\é"), max_size=8), st.booleans())
def test_a_secret_field_is_still_masked(middle, nested):
    secret = {"password": f"xq7{middle}zv9"}
    record = {"level": "info", "msg": "hi"} | ({"user": secret} if nested else secret)
    masked = Masker({}).text(LineReader().read(json.dumps(record), NOW).message)
    assert "xq7" not in masked
    assert "zv9" not in masked


@given(st.lists(st.text() | st.from_regex(r'[{<\[]?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)?[ a-z="]*')))
def test_any_text_is_a_line(texts):
    reader = LineReader(live=True)
    assert all(reader.read(text, NOW).time > 0 for text in texts)
