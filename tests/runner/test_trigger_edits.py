"""Edits to pipeline files, good and bad, neither lose a trigger nor fire one twice."""

import json
import os
import shutil

import pytest

from runglass.config.catalog import Catalog, find_definition
from runglass.model.errors import InputError
from runglass.model.runs import DEFAULT_ENVIRONMENT
from runglass.runner.triggers import handled_files
from runglass.runner.triggers.files import FileWatches
from runglass.runner.triggers.followers import Followers
from runglass.store import definitions, marks
from tests.runner.test_triggers import ECHO, all_runs, around

AFTER = f"triggers: [{{after: source}}]{ECHO}"


@pytest.fixture
def inbox(engine):
    folder = engine.home.pipelines / "inbox"
    folder.mkdir()
    (folder / "a.json").write_text("{}")
    return folder


async def picked_up(engine, *patterns):
    """The files that a new runner starts runs for."""
    engine.install(f"triggers: {json.dumps([{'files': text} for text in patterns])}{ECHO}")
    watches, names = FileWatches(around(engine)), []
    for _ in range(3):
        await watches.tick(0)
        for run in await all_runs(engine, "status:pending"):
            (given,) = await engine.output(await engine.execute(run.id), "echo")
            names += [file["name"] for file in given["files"]]
    return names


async def test_an_edited_pattern_resends_no_file(engine, inbox):
    (inbox / "b.jsonl").write_text("{}")
    assert await picked_up(engine, "inbox/*.json") == ["a.json"]
    assert await picked_up(engine, "inbox/*.js*") == ["b.jsonl"]
    for pattern in ("inbox/*.csv", "./inbox/*", f"{inbox}/*", "**/*.js*"):
        assert await picked_up(engine, pattern) == []
    (inbox / "a.json").write_text("[{}]")
    assert await picked_up(engine, "inbox/*.json", "inbox/a.*") == ["a.json"]


async def test_a_file_that_left_and_is_delivered_again_starts_a_run(engine, inbox):
    aside = engine.home.path / "a.json"
    assert await picked_up(engine, "inbox/*") == ["a.json"]
    (inbox / "a.json").rename(aside)
    assert await picked_up(engine, "inbox/*") == []
    aside.rename(inbox / "a.json")
    assert await picked_up(engine, "inbox/*") == ["a.json"]


async def test_a_file_saved_again_with_the_same_content_is_not_resent(engine, inbox):
    (inbox / "ready").touch()
    assert sorted(await picked_up(engine, "inbox/*")) == ["a.json", "ready"]
    os.utime(inbox / "a.json", (1, 1))
    assert await picked_up(engine, "inbox/*") == []
    [skipped] = await all_runs(engine, "status:skipped")
    assert skipped.error == "1 file saved again with the same content in inbox/*"
    for path in inbox.iterdir():
        os.utime(path, (2, 2))
    assert await picked_up(engine, "inbox/*") == ["ready"]
    for time, content in enumerate(("[]", "{}"), 3):
        (inbox / "a.json").write_text(content)
        os.utime(inbox / "a.json", (time, time))
        assert await picked_up(engine, "inbox/*") == ["a.json"]


def test_another_hosts_list_never_hides_a_new_delivery(inbox):
    def changed(lists):
        return handled_files.sort_out(inbox, {"a.json": "now"}, lists, "here").changed

    theirs = handled_files.sort_out(inbox, {"a.json": "then"}, {}, "there").all
    assert changed({"there": theirs}) == []
    assert changed({"there": theirs, "here": {}}) == ["a.json"]
    assert changed({"there": {"a.json": ("later", "other", 2**62)}, "here": theirs}) == ["a.json"]


async def test_a_list_that_nobody_keeps_up_resends_nothing(engine, inbox):
    """Such as that of a retired host, or the one from before a migration."""
    assert await picked_up(engine, "inbox/*") == ["a.json"]
    mark = f"files/job/{DEFAULT_ENVIRONMENT}"
    [handled] = json.loads(await engine.store.read(marks.get, mark)).values()
    await engine.store.write(marks.put, mark, json.dumps({"retired": handled}))
    (inbox / "a.json").write_text("[{}]")
    assert await picked_up(engine, "inbox/*") == ["a.json"]
    os.utime(inbox / "a.json", (1, 1))
    assert await picked_up(engine, "inbox/*") == []


async def leave_and_come_back(engine, file):
    file.unlink()
    await FileWatches(around(engine)).tick(0)
    file.write_text("{}")


async def test_a_file_that_its_run_moves_aside_and_back_is_not_sent_again(engine, inbox):
    engine.install(f"triggers: [{{files: 'inbox/*'}}]{ECHO}")
    watches = FileWatches(around(engine))
    for _ in range(2):
        await watches.tick(0)
    await leave_and_come_back(engine, inbox / "a.json")
    await engine.execute(1)
    assert await picked_up(engine, "inbox/*") == []


async def test_a_file_that_leaves_during_a_pause_is_new_when_it_comes_back(engine, inbox):
    assert await picked_up(engine, "inbox/*") == ["a.json"]
    [run] = await all_runs(engine, "")
    await engine.store.write(definitions.set_paused, run.name, True)
    await leave_and_come_back(engine, inbox / "a.json")
    assert await picked_up(engine, "inbox/*") == []
    await engine.store.write(definitions.set_paused, run.name, False)
    assert await picked_up(engine, "inbox/*") == ["a.json"]


async def followed(engine):
    await Followers(around(engine)).tick(0)
    return [run.name for run in await all_runs(engine, "trigger:pipeline")]


async def test_a_broken_follower_catches_up_and_holds_up_no_other(engine):
    paths = {name: engine.install(AFTER, name) for name in ("a", "broken", "removed")}
    assert await followed(engine) == []
    paths["broken"].write_text("name: [")
    paths["removed"].unlink()
    await engine.run(ECHO, "source")
    assert await followed(engine) == ["a"]
    for name in ("broken", "removed", "new"):
        engine.install(AFTER, name)
    for _ in range(2):
        assert await followed(engine) == ["a", "broken"]


@pytest.mark.parametrize("file", ["job.yaml", "job.yml", "other.yaml"])
def test_a_copy_does_not_take_over_a_pipeline(engine, file):
    path = engine.install(ECHO).rename(engine.home.pipelines / file)
    copy = shutil.copy(path, path.with_stem(f"{path.stem}-backup"))
    catalog = Catalog(engine.home)
    assert catalog.find("job").path == find_definition(engine.home, "job").path == path
    assert list(catalog.problems) == [copy]


def test_a_copy_does_not_stand_in_for_a_broken_original(engine):
    path = engine.install(ECHO)
    shutil.copy(path, path.with_stem("backup"))
    path.write_text("name: [")
    assert Catalog(engine.home).definitions == {}
    with pytest.raises(InputError, match=r"job\.yaml:1"):
        find_definition(engine.home, "job")
