"""Each parser of ours as a function of bytes. It may return, or raise a RunglassError."""

import io
from pathlib import Path

from runglass.config.expressions import Template, new_scope
from runglass.config.files import parse_toml
from runglass.config.pipeline import parse_definition
from runglass.formats import jsonvalues
from runglass.formats.loglines import LineReader
from runglass.formats.prettify import prettify
from runglass.formats.records import Layout, read_records
from runglass.model import filters, schedules, times

NOW = 1_767_261_600_000


def _text(data):
    return data.decode(errors="replace")


def _filter(data):
    text = _text(data)
    filters.complete(text, {"pipeline": ["order sync"]})
    filters.with_values(text, "env", ["a b"])
    filters.parse(text, NOW)
    filters.parse_finished(text, filters.OPERATION_CHOICES)


def _log(data):
    for reader in (LineReader(), LineReader(live=True)):
        for line in _text(data).split("\n"):
            assert reader.read(line, NOW).time > 0


def _prettify(data):
    assert b"".join(prettify(data).split()) == b"".join(data.split())


def _csv(data):
    rows = list(read_records(io.BytesIO(data), Layout("csv")))
    assert len({tuple(row) for row in rows}) <= 1


def _expression(data):
    Template("{{ " + _text(data) + " }}").value(new_scope(item={"n": "3", "a": [1, 2]}))


PARSERS = {
    "filter": _filter,
    "duration": lambda data: times.parse_duration(_text(data)),
    "cron": lambda data: next(schedules.cron_slots(_text(data), "Europe/Berlin", NOW), None),
    "log": _log,
    "prettify": _prettify,
    "json": lambda data: jsonvalues.dumps(jsonvalues.loads(data)),
    "jsonl": lambda data: list(read_records(io.BytesIO(data), Layout("jsonl"))),
    "csv": _csv,
    "pipeline": lambda data: parse_definition(_text(data), Path("job.yaml")),
    "toml": lambda data: parse_toml(_text(data), Path("config.toml")),
    "expression": _expression,
}

SAMPLES = {
    "filter": [
        b'a status:failed,fail env!="a b" -kind:app since:2 days ago until:2026-12-01 14:30 id:#4',
        b"since:0002-01-01T00:00+02:00 until:9998-12-31 is:active problem:3 after:yesterday",
    ],
    "duration": [b"1 hour and 30.5 minutes, 2s", b"P1DT2H"],
    "cron": [b"*/15 2-4,6 L JAN-MAR 5#2", b"0 30 2 LW * 1L", b"@daily"],
    "log": [
        b"2026-01-02 10:00:00,123+01:00 ERROR no\nTraceback (most recent call last):\n"
        b'  File "a.py", line 1\nValueError: x\n<13>Jan  2 10:00:00 host a: b\n',
        b'{"level":30,"time":1767261600.5,"msg":"a\\n\\ud83d","stack":"x\\ny","n":NaN}\n'
        b'ts=2026-01-02T10:00:00Z level=warn msg="a \\" b"\n\x1b[31mpanic: x\r\ngoroutine 1 [\n',
        b'::1 - - [02/Jan/2026:10:00:00 +0000] "GET / HTTP/1.1" 500 1\n'
        b"[Fri Jan 02 10:00:00.1 2026] [core:error] a\njava.io.IOException: b\nCaused by: c",
    ],
    "prettify": [
        b'{"a":[1,2.50,{"b":"\\"\\ud83d"},NaN,-0],"c":{},"d":null}\n{"e":[true]}',
        b'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a x=\'>\'><b/><c>t<![CDATA[<]]></c>'
        b'<!-- d --><e xml:space="preserve"> <f/></e></a>',
    ],
    "json": [b'{"a":[1,2.50,{"b":"\\"\\ud83d"},NaN,-0,1e999],"c":{},"d":null}'],
    "jsonl": [b'{"a":1}\r\n\n[2.50]\n'],
    "csv": [b'sep=;\nOrders\n\nref;kg;\n"a;""b\n";1,5;\nc;2;\n', b"a,b\ny,n/a\nTotal,1\nx,1\n"],
    "pipeline": [
        b'%YAML 1.2\n---\nname: job\nvars: &v {a: 1.10, b: "\\u00e9", c: [~, !!str x]}\n'
        b"environments: {test: {<<: *v}}\ntriggers: [{cron: '0 2 * * *', timezone: UTC}, deploy]\n"
        b"retry: {every: 10m}\nlimits: {output: 1GB}\nsteps:\n- id: a\n  http:\n"
        b"    url: '{{ vars.a }}'\n    accept: [2xx]\n    rate: 10/s\n  on_error: {404: continue}\n"
        b"- {id: b, command: 'ls \"a b\"'}\n- {id: c, filter: item.n > 1}\n- {id: d, batch: 2}\n"
        b"- {id: e, file: {write: a.csv, delimiter: ;, encoding: utf-8}}\n"
        b"- {id: f, python: 'a.py:b'}\n- id: g\n  check:\n    that: |\n      item\n",
    ],
    "toml": [b'a = 1\n[b.c]\nd = "e\\t"\nf = [{g = 2026-01-02T10:00:00Z}, 1.5, true]\n'],
    "expression": [
        b"(item.n | float * 2.5 ** 2, item.a | sum, item['a'][0:1] * 2, {'k': 'v' ~ 1} | tojson)",
        b"1 }}{% for x in item.a if x %}{{ x | int }}{% endfor %}{% set y = 2 %}{{ y if y else 0",
    ],
}
