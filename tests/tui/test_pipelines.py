import shlex
import sys
from contextlib import nullcontext

import pytest

from runglass.actions import drafts
from runglass.store import definitions
from runglass.tui.tabs import TABS
from tests.tui.driving import exploring
from tests.tui.shop import SYNC, Shop, ended, run_count

TAB = str(list(TABS).index("Pipelines") + 1)
ABOUT = """description: Sends [/orders] on
kind: sync
priority: high
triggers: [{cron: "0 3 1 1 *"}]
environments: {staging: {}}
"""


@pytest.fixture
def shop(engine):
    return Shop(engine)


def use_editor(user, monkeypatch, old, new, status=0):
    """A real process that changes the file. Only the terminal is missing here."""
    script = (
        "import pathlib, sys; file = pathlib.Path(sys.argv[1]);"
        f"file.write_text(file.read_text().replace({old!r}, {new!r})); sys.exit({status})"
    )
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script]))
    user.app.suspend = nullcontext


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_each_pipeline_is_described_and_a_broken_file_stops_nothing(store, shop, size):
    await shop.run({}, ABOUT + SYNC)
    await shop.run({"A-1": 422}, None)
    await shop.run({}, name="other")
    (store.home.pipelines / "bad.yaml").write_text("name: bad\nstepz: []\n")
    async with exploring(store, size=size) as user:
        await user.press(TAB)
        await user.sees("Sends [/orders] on", "sync", "high", "✓!", "100", "bad.yaml:2", "by hand")
        await user.press("r")
        await user.sees("until its file is mended")
        await user.press("j", "enter")
        await user.sees("pipeline:job", "2 of 3")


async def test_an_empty_home_offers_a_starter_and_new_files_appear(store, shop):
    async with exploring(store) as user:
        await user.press(TAB, "n")
        await user.sees("Write a starter")
        assert store.home.pipeline_files() == []
        await user.press("enter")
        await user.sees("starter.yaml", "1 pipeline")
        shop.engine.install(SYNC, "later")
        await user.sees("later", "2 pipelines")
        assert "starter" in user.selected


async def test_run_now_takes_an_environment_and_input_and_opens_the_log(store, shop):
    steps = """
steps:
  - {id: push, http: {method: POST, url: "{{ vars.api }}/invoices", json: "{{ item }}"}}
"""
    shop.engine.install(ABOUT + steps)
    async with exploring(store) as user:
        await user.press(TAB, "r", "e", *"stag", "enter", "i", *'{"id": "B-7"', "enter")
        await user.sees("Not valid JSON")
        await user.press("}", "enter")
        await user.sees("It writes to other systems in: push", "[ Run in staging ]")
        await user.press("enter")
        await user.sees("1 job", "staging", "success in", "1 Logs")
    assert shop.sent == ["B-7"]


async def test_input_can_come_from_a_file(store, shop, tmp_path):
    shop.engine.install("steps: [{id: copy, map: '{{ item.id }}'}]")
    (tmp_path / "in.json").write_text('{"id": "é"}', encoding="utf-8-sig")
    async with exploring(store) as user:
        await user.press(TAB, "r", "i", *f"@{tmp_path}/in.json", "enter", "enter")
        assert await shop.engine.output(await ended(store, 1), "copy") == ["é"]


@pytest.mark.parametrize(("keys", "said"), [("d", "dry run"), (["u", *"fetch", "enter"], "until")])
async def test_a_dry_run_and_a_part_of_a_run_send_nothing(store, shop, server, keys, said):
    shop.engine.install(SYNC)
    async with exploring(store) as user:
        await user.press(TAB, "r", *keys, "enter")
        await user.sees(said, "success in")
    assert (len(server.to("/orders")), shop.sent) == (1, [])


async def test_pausing_asks_first_and_blocks_run_now(store, shop):
    shop.engine.install(SYNC)
    async with exploring(store) as user:
        await user.press(TAB, "p")
        assert not await store.read(definitions.paused)
        await user.press("enter", "r")
        await user.sees("job is paused, and allows only a dry run")
        await user.press("enter", "p", "enter")
        await user.sees("job can run again")
    assert (bool(await store.read(definitions.paused)), await run_count(store)) == (False, 0)


async def test_an_invalid_edit_is_kept_even_after_quitting(store, shop, monkeypatch):
    path = shop.engine.install(ABOUT + SYNC)
    before = path.read_text()
    async with exploring(store) as user:
        use_editor(user, monkeypatch, "kind: sync", "kinde: report")
        await user.press(TAB, "e")
        await user.sees("job.yaml is not saved", "job.yaml:4:1", "[ Go on editing ]")
    assert path.read_text() == before
    async with exploring(store) as user:
        use_editor(user, monkeypatch, "kinde", "kind")
        await user.press(TAB, "e", "enter")
        await user.sees("job.yaml is saved", "report")
    assert path.read_text() == before.replace("kind: sync", "kind: report")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("editor", ["vim", "other"])
async def test_a_failed_run_is_mended_at_its_line(store, shop, monkeypatch, tmp_path, editor):
    run = await shop.run({}, SYNC.replace("item.id", "item.idd"))
    path, program = store.home.pipelines / "job.yaml", tmp_path / editor
    line = path.read_text().partition("item.idd")[0].count("\n") + 1
    program.write_text(
        f'#!/bin/sh\necho "$1" > {tmp_path}/given; for last; do :; done; sed -i s/idd/id/ "$last"'
    )
    program.chmod(0o700)
    monkeypatch.setenv("VISUAL", str(program))
    async with exploring(store, run) as user:
        user.app.suspend = nullcontext
        await user.press("4")
        await user.sees("F edit the pipeline")
        await user.press("F")
        await user.sees("job.yaml is saved")
        await user.press("r", "enter")
        await user.sees("retry of 1", "success in")
    expected = f"+{line}" if editor == "vim" else str(drafts.path_of(path))
    assert (tmp_path / "given").read_text().strip() == expected


async def test_an_editor_that_fails_loses_nothing(store, shop, monkeypatch):
    path = shop.engine.install(ABOUT + SYNC)
    async with exploring(store) as user:
        use_editor(user, monkeypatch, "high", "low", status=1)
        await user.press(TAB, "e")
        await user.sees("ended with status 1")
        assert ("low" in drafts.path_of(path).read_text(), "high" in path.read_text()) == (
            True,
            True,
        )
        await user.click("Discard my text")
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await user.press("e")
        await user.sees("Cannot edit job.yaml: no-such-editor")
    assert list(path.parent.iterdir()) == [path]
