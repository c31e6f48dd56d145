"""A file as people save it reads like a clean one, or is refused with its cause."""

import io
import json
import re
import unicodedata

import pytest

from runglass.config import themes
from runglass.config.expressions import ExpressionError, Template, new_scope
from runglass.config.pipeline import load_definition
from runglass.config.secrets import available_secrets
from runglass.config.settings import load_settings
from runglass.formats import jsonvalues
from runglass.formats.records import Layout, read_records
from runglass.model import filters, times
from runglass.model.errors import InputError
from runglass.model.schedules import cron_slots
from runglass.model.status import Status
from tests.capture.importers import samples
from tests.support.cli import runglass
from tests.support.factories import messages

HABITS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1),
    "no last line end": str.rstrip,
    "blank lines": lambda text: text + "\n  \n\n",
}
PIPELINE = "name: job\ndescription: |\n  Café\n  orders\nsteps:\n  - id: a\n    map: 1.10\n"
CSV = 'ref,name,kg\nA-1,"Café, bar",1.5\nA-2,Bob,12\n'
ROWS = [{"ref": "A-1", "name": "Café, bar", "kg": "1.5"}, {"ref": "A-2", "name": "Bob", "kg": "12"}]
NOW = 1_767_261_600_000


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def records(text, format="csv", **layout):
    data = text.encode() if isinstance(text, str) else text
    return list(read_records(io.BytesIO(data), Layout(format, **layout)))


def pipeline(home, text):
    return load_definition(written(home.pipelines / "job.yaml", text)).pipeline


def settings(home, text):
    written(home.settings, text)
    return load_settings(home)


def secrets(home, text):
    written(home.secrets / "test.env", text)
    return available_secrets(home, "test", ())


def theme(home, text):
    written(home.themes / "mine.toml", text)
    return themes.load(home, "mine")


def refused(message):
    return pytest.raises(InputError, match=re.escape(message))


@pytest.mark.parametrize("habit", HABITS)
def test_an_editor_changes_nothing(home, habit):
    saved = HABITS[habit]
    assert pipeline(home, saved(PIPELINE)).description == "Café\norders\n"
    assert settings(home, saved('concurrency = 8\nenvironment = "test"\n')).environment == "test"
    assert secrets(home, saved('A=b c\nKEY="one\ntwo"\n')) == {"A": "b c", "KEY": "one\ntwo"}
    assert theme(home, saved('[colours]\nerror = "#F00"\n')).colours["error"] == "#ff0000"
    assert records(saved(CSV)) == records(saved(CSV), encoding="utf-8") == ROWS
    assert records(saved(json.dumps(ROWS, indent=1)), "json") == ROWS
    assert records(saved("".join(json.dumps(row) + "\n" for row in ROWS)), "jsonl") == ROWS


@pytest.mark.parametrize("habit", HABITS)
async def test_an_editor_changes_no_import(store, habit):
    saved = HABITS[habit]
    har = json.dumps(samples.har(samples.entry(), samples.entry(status=500)), indent=1)
    trace = json.dumps(samples.spans_document(*samples.failing_trace()), indent=1)
    assert (await samples.imported(store, saved(har))).transactions == 2
    assert (await samples.imported(store, saved(trace))).status is Status.FAILED
    log = await samples.imported(store, saved("INFO café\nERROR no\n"))
    assert ((await messages(store, log.id))[:2], log.error) == (["café", "no"], "no")


async def test_a_log_from_a_web_page_keeps_its_times_and_levels(store):
    run = await samples.imported(store, "2026-01-01\u00a010:00:00Z\u00a0ERROR\u00a0no\u00a0way\n")
    assert (run.started_at, run.error.split()) == (NOW, ["no", "way"])


async def test_a_log_that_was_rotated_in_place_is_read(store):
    run = await samples.imported(store, b"\0" * 5000 + b"ERROR it broke\0\nINFO and then went on\n")
    assert await messages(store, run.id) == ["it broke", "and then went on"]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (pipeline, f"```yaml\n{PIPELINE}```\n", "Remove the ``` lines"),
        (pipeline, PIPELINE.replace("name: ", "name:\u00a0"), "no-break space"),
        (pipeline, PIPELINE.replace("    map", "\u00a0 \u00a0 map"), "no-break space"),
        (pipeline, PIPELINE.replace("    map", "\tmap"), "Indent with spaces"),
        (pipeline, PIPELINE + "triggers:\n- cron: */5 * * * *\n", "quotes around a schedule"),
        (pipeline, PIPELINE + "triggers:\n- cron: 0 2 * * *\n- timezone: UTC\n", "give one of"),
        (pipeline, PIPELINE + "triggers: {deploy: true, on: failed}\n", "on goes with after"),
        (pipeline, PIPELINE + 'vars: {in: "C:\\Users"}\n', "backslash between single quotes"),
        (pipeline, PIPELINE + "vars: {key: !secret KEY}\n", "8:13: !secret is a tag"),
        (pipeline, PIPELINE + "group: Note: new\n", "Put quotes around the value"),
        (pipeline, PIPELINE + "---\n" + PIPELINE, "A file holds one pipeline"),
        (pipeline, PIPELINE + "\x1a", "job.yaml:8: the character U+001A is not allowed"),
        (pipeline, PIPELINE.replace("1.10", "'{{ “a” }}'"), "curly quotes"),
        (pipeline, PIPELINE.encode("utf-16"), "Save the file as UTF-8"),
        (settings, "environment = “test”\n", "1:15: Invalid value. That line has curly quotes"),
        (settings, "[retention]\ndefault = 30d\n", "Put quotes around text"),
        (settings, "concurrency: 8\n", 'like name = "value"'),
        (theme, "dark =\u00a0true\n", "no-break space"),
        (theme, "[colours]\nerror = #ff0000\n", "Put quotes around text"),
        (secrets, "A=1\n\n\nKEY=“hunter22”\n", "4: this is not NAME=value. That line has curly"),
    ],
)
def test_a_slip_is_named(home, read, text, message):
    with refused(message) as refusal:
        read(home, text)
    assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        ("[1, 2,\n]", "json", "Remove the comma"),
        ("// orders\n[1]", "json", "JSON has no comments"),
        ("```json\n[1]\n```", "json", "Remove the ``` lines"),
        ("{'a': True}", "json", "JSON has double quotes"),
        ("{“a”: 1}", "json", "curly quotes"),
        ('{"a": 1}\n{"a": 2}\n', "json", "as in JSON Lines"),
        ('[{"a": 1}, {"a', "json", "cut short"),
        ("", "json", "It is empty"),
        ('[\n{"a": 1}\n]', "jsonl", "Set format: json"),
        ('1\n{"a": 1,}', "jsonl", "line 2: Not valid JSON at column"),
        (b"PK\x03\x04\x14\0", "csv", "an Excel workbook"),
        (CSV.encode("utf-16"), "csv", "encoding: utf-16"),
        (f"```csv\n{CSV}```", "csv", "Remove the ``` lines"),
        (CSV + 'A-3,"Kim,3\nA-4,Al,4\n', "csv", "line 4: unexpected end of data. A quote there"),
    ],
)
def test_a_slip_in_data_is_named(text, format, message):
    with refused(message):
        records(text, format)


def below_header(row):
    return CSV.replace("\n", f"\n{row}\n", 1)


@pytest.mark.parametrize(
    ("text", "message", "answer"),
    [
        (below_header(",,kg"), "line 2 looks like a row of units", {"units_row": "skip"}),
        (below_header(",,-"), "line 2 looks like a row of units", {"units_row": "skip"}),
        (below_header("id,text,[kg]"), "line 2 looks like a row of units", {"units_row": "skip"}),
        (CSV + "Total,,13.5\n", "line 4 looks like a total", {"total_row": "skip"}),
        (CSV.partition("\n")[2], "line 1 looks like data", {"columns": ["ref", "name", "kg"]}),
        ("Exported,today\n" + CSV, "a column that has no name", {"header_line": 2}),
        (CSV.encode("cp1252"), "not UTF-8 text", {"encoding": "cp1252"}),
        (CSV.encode("utf-16"), "not UTF-8 text", {"encoding": "utf-16"}),
    ],
)
def test_a_csv_that_could_be_read_in_two_ways_asks(text, message, answer):
    with refused(message):
        records(text)
    assert records(text, **answer) == ROWS


def test_a_short_row_is_padded_only_when_asked():
    with refused("line 4 has 2 cells, and the header has 3"):
        records(CSV + "A-3,Ki")
    assert records(CSV + "A-3,Ki", short_rows="pad")[2] == {"ref": "A-3", "name": "Ki", "kg": ""}


def test_one_column_of_values_with_commas_does_not_lose_its_header():
    text = "name\nRay, Zoe\nLee, Kim\n"
    with refused("line 1 could be a title or the header"):
        records(text)
    assert records(text, delimiter=";") == [{"name": "Ray, Zoe"}, {"name": "Lee, Kim"}]


@pytest.mark.parametrize(
    "text",
    [
        "# Exported today\n# From the shop\n" + CSV,
        CSV.replace("A-2", "\ufeffref,name,kg\nA-2"),
        CSV.replace("ref,name,kg", "ref,name,kg,,"),
    ],
)
def test_what_can_be_only_one_thing_is_read(text):
    assert records(text) == ROWS


def test_ordinary_data_is_not_taken_for_units_or_a_header():
    assert len(records(below_header("A-0,Al,n/a"))) == len(records(below_header("A-0,,"))) == 3
    assert records("shop,2025,2026\nA,1,2\n") == [{"shop": "A", "2025": "1", "2026": "2"}]
    assert records("a,b\nx,y\n") == [{"a": "x", "b": "y"}]


def test_a_column_has_the_name_that_a_keyboard_types():
    header = unicodedata.normalize("NFD", "Café\u00a0no")
    assert records(f'{header},"Net\nweight"\n1,2\n') == [{"Café no": "1", "Net weight": "2"}]


async def test_steps_take_the_answers(engine):
    written(engine.home.pipelines / "in.csv", "Made\tby hand\nref\tkg\tnote\n\tkg\t\nA\t1.5\n")
    answers = "delimiter: tab, header_line: 2, units_row: skip, short_rows: pad"
    run = await engine.run(f"""
        steps:
          - {{id: read, file: {{read: in.csv, {answers}}}}}
          - {{id: cat, command: {{run: cat in.csv, output: csv, {answers}}}}}
    """)
    expected = [{"ref": "A", "kg": "1.5", "note": ""}]
    assert [await engine.output(run, step) for step in ("read", "cat")] == [expected] * 2


def calculated(expression, cell):
    value = Template("{{ " + expression + " }}").value(new_scope(item={"N": cell}))
    return jsonvalues.dumps(value).decode()


@pytest.mark.parametrize(
    ("expression", "cell", "result"),
    [
        ("item.N | float * 3", " 19.90 ", "59.70"),
        ("item.N | float", "1.5E+02", "150"),
        ("item.N | int", "12.0", "12"),
        ("item.N | int", "9007199254740993", "9007199254740993"),
        ("item.N | int(base=16)", "ff", "255"),
        ("item.N | float(0)", "n/a", "0"),
        ("item.N | int(none)", "", "null"),
        ("item.N | replace(',', '') | float", "1,200.50", "1200.50"),
        ("item.N ~ item.N", "1", '"11"'),
        ("item.N * 2", "ab", '"abab"'),
    ],
)
def test_a_cell_becomes_the_number_that_it_spells(expression, cell, result):
    assert calculated(expression, cell) == result


@pytest.mark.parametrize(
    ("expression", "cell", "message"),
    [
        ("item.N | float", "1,200.50", "'1,200.50' is not a number. Take its separators"),
        ("item.N | int", "1.200,5", "'1.200,5' is not a number"),
        ("item.N | float", "#DIV/0!", "'#DIV/0!' is not a number. Give a value"),
        ("item.N | int", None, "Null is not a number"),
        ("item.N * 2", "3", "'3' is text. Add | float"),
        ("item.N + item.N", "1.5", "'1.5' is text"),
        ("item.n", "1", "There is no field 'n'. Did you mean N?"),
    ],
)
def test_a_cell_never_becomes_a_wrong_number(expression, cell, message):
    with pytest.raises(ExpressionError, match=f"^{re.escape(message)}"):
        calculated(expression, cell)


def test_an_input_file_may_have_a_byte_order_mark(home, tmp_path):
    pipeline(home, "name: job\nsteps: [{id: a, check: {that: input.n == 'é', finding: other}}]")
    runglass("run", "job", "--input", written(tmp_path / "a.json", '\ufeff{"n": "é"}\r\n'))
    done = runglass("run", "job", "--input", written(tmp_path / "b.json", "[1,]"), expect=2)
    assert "b.json" in done.stderr and "Remove the comma" in done.stderr


@pytest.mark.parametrize(
    "typed", ["90m", "1.5h", "1H30M", "1 hour and 30 minutes", "1h, 30min", "PT1H30M", ".0625d"]
)
def test_a_duration_as_people_type_it(typed):
    assert times.parse_duration(typed) == 90 * times.MINUTE


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("6M", "minutes or months"),
        ("6 months", "Write it in days"),
        ("P1M", "not a duration"),
        ("1,5h", "not a duration"),
        ("1h,5m,", "not a duration"),
        ("1:30", "not a duration"),
    ],
)
def test_a_duration_that_could_be_two_is_refused(typed, message):
    with refused(message):
        times.parse_duration(typed)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("since:2 days sync", "since:2d sync"),
        ("since:2 days ago", "since:2d"),
        ("since:2d ago", "since:2d"),
        ("since:-2d", "since:2d"),
        ("since:now-2d until:now", "since:2d until:0s"),
        ("since:2025-12-01 9:30 sync", "since:2025-12-01T09:30 sync"),
        ("since:9:30", f"since:{times.local_day(NOW)}T09:30"),
        ("-status:failed !env:test", "status!=failed env!=test"),
        ("status==failed AND id:#12", "status:failed id:12"),
        ("pipeline:“order sync”", 'pipeline:"order sync"'),
        ("status:failed\u00a0sync", "status:failed sync"),
    ],
)
def test_a_filter_as_people_type_it(typed, clean):
    assert filters.parse(typed, NOW) == filters.parse(clean, NOW)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("since:01/02/2026", "its year first"),
        ("since:3mo", "Write it in days"),
        ("status:failed OR status:warnings", "A filter has no OR"),
    ],
)
def test_a_filter_that_would_match_the_wrong_runs_is_refused(typed, message):
    with refused(message):
        filters.parse(typed, NOW)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("*/90 * * * *", "more than 60 minutes"),
        ("0 */36 * * *", "more than 24 hours"),
        ("0 12 ? * 2 *", "with * for ?"),
        ("CRON_TZ=UTC 0 2 * * *", "Give the zone as timezone"),
        ("0 2 * * FRI-SUN", "Sunday as 7"),
    ],
)
def test_a_schedule_that_would_not_do_what_it_says_is_refused(typed, message):
    with refused(message):
        cron_slots(typed, None, NOW)
