import json

import pytest

from runglass.actions.exporting import export
from runglass.capture.importers.files import import_file
from runglass.model.status import Level
from tests.support.factories import add_run
from tests.tui.driving import exploring
from tests.tui.shop import SYNC, Shop


@pytest.fixture
def shop(engine):
    return Shop(engine)


async def test_a_click_on_the_name_shows_the_revision_and_what_changed(store, shop):
    run = await shop.run({})
    shop.engine.install(SYNC.replace("continue", "fail"))
    async with exploring(store, run) as user:
        await user.click("job")
        await user.sees("Revision 1", "on_error: continue", "today's differs")
        await user.press("y")
        assert user.clipboard.endswith(SYNC)
        await user.press("2")
        await user.sees("-     on_error: continue", "+     on_error: fail")
        await user.press("escape")
        await user.sees("1 Logs")


async def test_a_definition_outlives_its_file(store, shop):
    await shop.run({})
    await add_run(store, "script")
    (store.home.pipelines / "job.yaml").unlink()
    async with exploring(store) as user:
        await user.press("v")
        await user.sees("Run 2 has no pipeline definition")
        await user.press("j", "v", "/", *"INVOICES", "enter")
        await user.sees("no file today")
        await user.sees("/invoices", selected=True)


async def test_a_schema_is_saved_to_its_pipeline_and_never_over_another(store, shop):
    async with exploring(store, await shop.run({})) as user:
        await user.press("2", "J", "P", *"order", "enter")
        await user.sees("schema: order")
        await user.press("P", *"order", "enter")
        await user.sees("Cannot save", "exists")
    schema = json.loads((store.home.pipelines / "schemas/job/order.json").read_text())
    assert schema["properties"] == {"id": {"type": "string"}}


@pytest.mark.parametrize(
    ("choice", "name", "inside"),
    [
        ("jour", "job-1.jsonl", '"event":"run_finished"'),
        ("har", "job-1.har", '"entries"'),
        ("mark", "job-1.md", "/invoices"),
    ],
)
async def test_a_run_is_exported(store, shop, tmp_path, monkeypatch, choice, name, inside):
    await shop.run({"A-2": 422})
    monkeypatch.chdir(tmp_path)
    async with exploring(store) as user:
        await user.press("s", *choice, "enter", "enter")
        await user.sees("Saved to")
    assert inside in (tmp_path / name).read_text()
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


async def test_the_journal_is_read_step_by_step(store, shop):
    await shop.run({"A-2": 422})
    async with exploring(store) as user:
        await user.press("J")
        await user.sees("Journal of run 1", '"event": "journal"')
        await user.press("}", "}")
        await user.sees("push", "step started", selected=True)
        await user.sees('"step": "push"')
        await user.press("/", *"A-2 failed", "enter")
        await user.sees('"outcome": "failed"')


async def test_a_long_journal_is_read_to_its_end(store):
    def fill(recording):
        for number in range(20_000):
            recording.log(Level.INFO, f"line {number} [/x] \x1b]0;title\x07")

    await add_run(store, fill=fill)
    async with exploring(store) as user:
        await user.press("J")
        await user.sees("of 20,003")
        await user.press("G")
        await user.sees("line 19999 [/x]", "run finished")
        assert "\x1b" not in user.text


async def test_an_imported_run_says_where_it_came_from_and_is_never_retried(
    store, shop, elsewhere, tmp_path
):
    retry = await shop.engine.retry(await shop.run({"A-2": 422}))
    with (tmp_path / "case.jsonl").open("wb") as file:
        await export(store, retry, "journal", file.write)
    await import_file(elsewhere, file.name)
    async with exploring(elsewhere, size=(120, 30)) as user:
        await user.sees("imported: run 2 on", "revision 1, retry of 1")
        await user.press("enter")
        await user.sees("1 Logs", "imported: run 2 on")
        await user.click("job")
        await user.sees("Revision 1", "on_error: continue", "no file today")
        await user.press("escape")
        await user.press("r")
        await user.sees("An imported run is never executed", "[ Close ]")


async def test_a_run_is_worded_for_its_kind(store, shop):
    async with exploring(store, await shop.run({"A-2": 422}, "kind: sync" + SYNC)) as user:
        await user.press("4")
        await user.sees("2 rows added, 1 failed")
