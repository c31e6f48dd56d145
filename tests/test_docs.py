"""The manual stays in step with the code."""

import re
from pathlib import Path

import pytest

from runglass.cli.group import COMMANDS
from runglass.config.pipeline import parse_definition
from runglass.config.steps import ERROR_TYPES, STEP_TYPES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PIPELINES = [
    pytest.param(example, id=f"{page.name}-{number}")
    for page in PAGES
    for number, example in enumerate(re.findall(r"```yaml\n(name:.*?)```", page.read_text(), re.S))
]


@pytest.mark.parametrize("example", PIPELINES)
def test_example_pipelines_are_valid(example):
    assert parse_definition(example, Path("example.yaml")).pipeline.steps


def test_every_command_and_type_is_documented():
    commands = (ROOT / "docs/commands.md").read_text()
    pipelines = (ROOT / "docs/pipelines.md").read_text()
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []
    assert [name for name in (*STEP_TYPES, *ERROR_TYPES) if name not in pipelines] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
