import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from runglass.actions.authoring import editor_schema, write_starter
from runglass.config.catalog import Catalog
from runglass.config.expressions import ExpressionError, Template, new_scope
from runglass.config.pipeline import load_definition, parse_definition
from runglass.config.settings import load_settings
from runglass.formats import jsonvalues
from runglass.model.errors import InputError

HEAD = "name: a\nsteps:\n"
BOMB = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEAD + "  - id: x\n    htp: {url: u}",
            "p.yaml:4:5: unknown key 'htp'. Did you mean http?",
        ),
        (HEAD + "  - {id: x, http: {}}", "p.yaml:3:13: url is missing"),
        (HEAD + "  - {id: x, http: {url: u, json: {a: 1}}}", "must give its method"),
        (HEAD + "  - {id: x, http: {url: u, next: next_page}}", "this would never change"),
        (HEAD + "  - {id: x, http: {url: u, items: orders}}", "this would never change"),
        (HEAD + "  - {id: x, map: 1, checkpoint: updated_at}", "this would never change"),
        (
            HEAD + "  - {id: x, http: {url: u, auth: {bearer: '${TOKEN}'}}}",
            'Write "{{ secrets.TOKEN }}"',
        ),
        (HEAD + "  - {id: x}", "p.yaml:3:5: give one of http, map,"),
        (HEAD + "  - {id: x, map: 1}\n  - {id: x, map: 1}", "p.yaml:4:6: two steps are named 'x'"),
        (HEAD + "  - {id: x, map: 1, from: y}", "p.yaml:3:21: no earlier step is 'y'"),
        (HEAD + "  - id: x\n    map: {{ item }}", "p.yaml:4:11: a key must be text. Put quotes"),
        (
            HEAD + "  - id: x\n    map: '{{ itme }}'",
            "p.yaml:4:10: 'itme' is not defined. Did you mean item?",
        ),
        (HEAD + "  - id: x\n    map: '{{ item. }}'", "p.yaml:4:10: bad expression"),
        (HEAD + "  - {id: x, map: 1, on_error: {timeot: fail}}", "Did you mean timeout?"),
        (HEAD + "  - {id: x, command: [sh, -c, 'echo {{ item }}']}", "data can't name the program"),
        (HEAD + "  - {id: x, http: {url: u, body: {a: 1}}}", "write json or form in its place"),
        (HEAD + "  - {id: x, command: [sh, -ce, '{{ item }}']}", "data can't name the program"),
        (HEAD + "  - {id: x, command: 'bash -c -o posix -- {{ item }}'}", "data can't name"),
        (HEAD + "  - {id: x, http: {url: u, accept: 299-200}}", "holds no status"),
        (HEAD + "  - {id: x, command: 'a | b'}", "| needs a shell"),
        (
            HEAD + "  - {id: x, http: {url: u, timeout: soon}}",
            "p.yaml:3:28: 'soon' is not a duration",
        ),
        (HEAD + "\t- id: x", "p.yaml:3:1: found character '\\t'"),
        ("name: a\nname: b", "p.yaml:2:1: name is given twice"),
        (
            "name: a\npriority: hihg",
            "p.yaml:2:1: 'hihg' is not a value of priority. Did you mean high?",
        ),
        ("name: a\ntriggers: [{cron: '* * *'}]", "p.yaml:2:13: '* * *' is not a cron expression"),
        ("name: a\ntriggers: [{webhook: {}}]", "give one of token, hmac"),
        ("", "p.yaml:1:1: this is not a pipeline"),
        (BOMB, "values once aliases are expanded"),
        ("a: &a [*a]", "nested more than 64 levels"),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_cause(text, message):
    with pytest.raises(InputError) as caught:
        parse_definition(text, Path("p.yaml"))
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_field_that_picks_from_the_data_needs_no_braces(tmp_path):
    (tmp_path / "p.yaml").write_text(
        HEAD + "  - {id: x, http: {url: u, items: body.rows, next: body.to}, checkpoint: item.at}\n"
        "  - {id: y, http: {url: u, method: POST}, key: item.id}"
    )
    read, write = load_definition(tmp_path / "p.yaml").pipeline.steps
    scope = new_scope(item={"at": 7, "id": "A"}, body={"rows": [1], "to": "/2"})
    fields = (read.http.items, read.http.next, read.checkpoint.cursor, write.key)
    assert [field.value(scope) for field in fields] == [[1], "/2", 7, "A"]


def test_a_page_in_place_of_data_is_named():
    with pytest.raises(ExpressionError, match="Cannot look up 'title' in a page of HTML"):
        Template("{{ body.title }}").value(new_scope(body="<!DOCTYPE html><p>Log in"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_as_people_type_it(tmp_path, encoding):
    text = (
        "name: a\r\ndescription:\r\npriority: High\r\nretry: {every: 10 minutes}\r\n"
        "triggers: {cron: '@daily', timezone: europe/london}\r\n"
        "steps:\r\n  - &base {id: x, map: {code: 007, day: 2026-01-02, n: 1.10}}\r\n"
        "  - {<<: *base, id: y}"
    )
    (tmp_path / "p.yaml").write_bytes(text.encode(encoding))
    pipeline = load_definition(tmp_path / "p.yaml").pipeline
    assert (pipeline.priority, pipeline.retry.every, pipeline.triggers[0].timezone) == (
        "high",
        600_000,
        "Europe/London",
    )
    assert (
        jsonvalues.dumps(pipeline.steps[1].map.value({}))
        == b'{"code":"007","day":"2026-01-02","n":1.10}'
    )


ITEM = jsonvalues.loads(
    '{"items": [{"p": 0.10}, {"p": 0.20}], "n": "123", "total": 19.90, "no": null}'
)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ item.items | length }}", "2"),
        ("{{ item.n }}", '"123"'),
        (" {{ item.total * 3 }} ", "59.70"),
        ("{{ item.items | sum(attribute='p') }}", "0.30"),
        ("{{ item.items | map(attribute='p') }}", "[0.10,0.20]"),
        ("{{ item.total }} {{ item.no }}{{ item.total == 19.9 }}", '"19.90 true"'),
        ("{{ item.n.startswith('1') }}", "true"),
        ("{% for i in item.items %}{{ i.p }};{% endfor %}", '"0.10;0.20;"'),
        ("{{ {'z': 1, 'a': item.no} | tojson }}", '"{\\"z\\":1,\\"a\\":null}"'),
        ("{{ '%*d' % (10, 123456789) }}", '" 123456789"'),
        ("{{ '{:0{}d}'.format(123456789, 10) }}", '"0123456789"'),
        ("{{ [1] | batch(2, 123456789) | list }}", "[[1,123456789]]"),
        ("{{ [1] | batch(123456789) | list }}", "[[1]]"),
        ("{{ [1] | slice(2, 123456789) | list }}", "[[1],[123456789]]"),
    ],
)
def test_expressions_keep_types_and_digits(source, expected):
    assert jsonvalues.dumps(Template(source).value(new_scope(item=ITEM))).decode() == expected


@pytest.mark.parametrize(
    "source",
    [
        "{{ item.keys }}",
        "{{ [item.x] }}",
        "a{{ item.no.x }}",
        "{{ item.n.__class__.__mro__ }}",
        "{{ 1 / 0 }}",
    ],
)
def test_what_is_undefined_or_outside_the_sandbox_is_an_error(source):
    with pytest.raises(ExpressionError):
        Template(source).value(new_scope(item=ITEM))


def test_the_editor_schema_accepts_the_starter_and_refuses_a_typo(home):
    schema, starter = json.loads(editor_schema()), YAML(typ="safe").load(write_starter(home)[0])
    jsonschema.validate(starter, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(starter | {"stpes": []}, schema)


def test_a_broken_file_keeps_its_last_good_definition(home):
    path = write_starter(home)[0]
    catalog = Catalog(home)
    path.write_text("name: [")
    assert catalog.refresh()
    assert (list(catalog.definitions), list(catalog.problems)) == (["starter"], [path])


def test_bad_settings_name_their_line(home):
    home.settings.write_text("# settings\nconcurency = 2\n")
    with pytest.raises(InputError, match=r"config.toml:2: unknown key 'concurency'. Did you mean"):
        load_settings(home)


def test_a_broken_file_does_not_bring_back_a_deleted_pipeline(home):
    home.create()
    path = home.pipelines / "a.yaml"
    path.write_text(HEAD + "  - {id: x, command: [sh, -ce, 'echo \"$1\"', _, '{{ item }}']}")
    catalog = Catalog(home)
    assert catalog.definitions
    path.unlink()
    catalog.refresh()
    path.write_text("name: [")
    catalog.refresh()
    assert (catalog.definitions, list(catalog.problems)) == ({}, [path])
