"""The manual's examples work, and its reference stays in step with the code."""

import os
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from runglass.cli.main import runglass as command_line
from runglass.config.editor_schema import schema_of
from runglass.config.notifications import Notifications
from runglass.config.pipeline import Pipeline, parse_definition
from runglass.config.retention import Retention
from runglass.config.settings import Ai, Settings
from runglass.config.steps import ERROR_TYPES
from runglass.config.validation import read_toml
from tests.support.cli import RUNGLASS
from tests.support.programs import needs
from tests.support.server import Reply
from tests.support.waiting import until

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(*names):
    return "\n".join((ROOT / "docs" / f"{name}.md").read_text() for name in names)


def blocks(text, language):
    return re.findall(rf"^ *```(?:{language})\n(.*?)```", text, re.S | re.M)


def code_words(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))))


def commands(group=command_line, path=()):
    """Each command by its words, such as "notifications ls"."""
    context, found = click.Context(group), {}
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        found[" ".join((*path, name))] = command
        if isinstance(command, click.Group):
            found |= commands(command, (*path, name))
    return found


def options(command):
    shown = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
    return {name for one in shown for name in one.opts + one.secondary_opts if name[1] == "-"}


@pytest.fixture
def shell(tmp_path):
    """Runs a line as a person would who has installed runglass, and gives what it printed."""
    programs = tmp_path / ".local/bin"
    programs.mkdir(parents=True)
    for name, words in (("runglass", RUNGLASS), ("python3", [sys.executable])):
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (programs / name).chmod(0o755)
    variables = os.environ | {"HOME": str(tmp_path), "PATH": f"{programs}:{os.environ['PATH']}"}

    def run(line, expect=0):
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        done = subprocess.run(line, shell=True, cwd=tmp_path, env=variables, text=True, **pipes)
        assert done.returncode == expect, (line, done.stdout)
        return done.stdout

    return run


def test_the_readme_records_a_job_and_answers_for_it(shell, server, tmp_path):
    readme = PAGES[0].read_text()
    server.routes["/invoices"] = Reply({"message": "The account is locked"}, 422)
    job = f"import urllib.request as r; r.urlopen('{server.url}/invoices', b'ref=ORD-4821944')"
    (tmp_path / "sync.py").write_text(job)
    shell(blocks(readme, "crontab")[0].split(maxsplit=5)[5], expect=1)
    shell("runglass export last --format har > checkout.har")
    answers = (
        "The account is locked",
        f"{server.url}/invoices",
        "nightly-sync",
        "1 call",
        "succeeded",
    )
    for line, answer in zip(blocks(readme, "sh")[1].splitlines(), answers, strict=True):
        assert answer in shell(line)


@needs("make")
def test_the_targets_and_extras_that_are_named_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    targets = set(re.findall(r"(?:^|`)make ([a-z-]+)(?:`| +#|$)", text, re.M))
    assert {"demo", "test"} <= targets
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = set(",".join(re.findall(r"'\.\[([\w,]+)\]'", text)).split(","))
    assert extras == project["optional-dependencies"].keys() - {"dev"}


async def test_the_tutorial_goes_as_it_says(shell, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    tutorial = read("first-pipeline").replace("8765", str(address[1]))
    for block in blocks(tutorial, "python|yaml"):
        path = tmp_path / block.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    shop = subprocess.Popen([sys.executable, "-u", "shop.py"], cwd=tmp_path, stdout=subprocess.PIPE)
    try:
        await until(listening)
        for step in "".join(blocks(tutorial, "console")).split("$ ")[1:]:
            line, *shown = step.splitlines()
            printed = shell(line, expect=int(": failed." in step))
            assert [part for part in shown if part.strip("… ") not in printed] == [], printed
    finally:
        shop.kill()
        invoices = shop.communicate()[0].decode()
    assert re.findall(r"ORD-(\d)", invoices) == ["1", "2", "2", "4"]


@each_page
def test_example_pipelines_and_settings_are_valid(page, tmp_path):
    text = page.read_text()
    for example in blocks(text, "yaml"):
        if re.search(r"^name:", example, re.M):
            assert parse_definition(example, Path("example.yaml")).pipeline.steps
    # A page's examples build on each other.
    settings = [example for example in blocks(text, "toml") if "[colours]" not in example]
    (tmp_path / "config.toml").write_text("\n".join(settings))
    read_toml(Settings, tmp_path / "config.toml")


def test_examples_name_only_commands_and_options_that_exist():
    known, anywhere = commands(), options(command_line) | {"--help"}
    text = "\n".join(page.read_text() for page in PAGES)
    lines = re.findall(r"`runglass ([^`]+)`", text)
    lines += re.findall(r"(?m)(?:^|&& |bin/)runglass (.+)", "".join(blocks(text, "sh|ini|crontab")))
    assert len(lines) > 40
    for line in lines:
        words = re.split(r" --(?: |$)| [#|&>]", line)[0].split()
        if words[0][0].islower():
            command = known.get(" ".join(words[:2])) or known[words[0]]
            assert {word for word in words if word[:2] == "--"} <= options(command) | anywhere, line


def test_the_reference_has_every_command_with_exactly_its_options():
    usages = re.findall(r"`([^`]+)`", re.sub(r"(?m)(?<=.) \| .*$", "", read("commands")))
    for name, command in commands().items():
        own = [usage for usage in usages if f"{usage} ".startswith(f"{name} ")]
        assert own, name
        if not isinstance(command, click.Group):
            written = set(re.findall(r"--[a-z-]+", " ".join(own)))
            assert written == options(command) - {"--home", "--readonly"}, name


def fields(schema):
    parts = [schema, *schema["$defs"].values()]
    return {field for part in parts for field in part.get("properties", ())}


def test_the_reference_has_every_field_of_a_pipeline():
    written = code_words(read("pipelines", "retries", "notifications"))
    assert fields(schema_of(Pipeline)) - written == set()
    assert set(ERROR_TYPES) - written == set()


@pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")
def test_the_reference_has_every_setting():
    assert fields(Settings.model_json_schema()) - code_words(read("settings")) == set()


@pytest.mark.parametrize(
    ("heading", "section", "needed"),
    [
        ("# Settings", Settings, {}),
        ("## `[retention]`", Retention, {}),
        ("## `[notifications]`", Notifications, {}),
        ("## `[ai]`", Ai, {"url": "http://127.0.0.1/v1", "model": "any"}),
    ],
)
def test_the_stated_defaults_are_the_real_ones(heading, section, needed):
    table = read("settings").split(heading)[1].split("\n## ")[0]
    stated = dict(re.findall(r"(?m)^\| `(\w+)` \| `([^`]+)` \|", table))
    assert stated
    assert section(**needed, **stated).model_dump() == section(**needed).model_dump()


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_readme_leads_to_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_tests_that_the_guarantees_name_exist():
    named = set(re.findall(r"\btest_\w+\.py", read("guarantees")))
    assert named - {path.name for path in (ROOT / "tests").rglob("test_*.py")} == set()
