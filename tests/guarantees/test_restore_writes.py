"""A backup that replaces a store sends nothing that the store had sent since."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from runglass.store.sqlite.files import PAGE_BYTES
from tests.support.cli import runglass, runglass_json
from tests.support.pipelines import install
from tests.support.server import Reply
from tests.support.serving import serving
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only

FETCH = """
steps:
  - id: fetch
    http: {url: "{{ vars.api }}/orders", query: {after: "{{ cursor }}"}, items: "{{ body }}"}
    checkpoint: {cursor: "{{ item.id }}", start: 0}
"""
PUSH = """
  - id: push
    http: {method: POST, url: "{{ vars.api }}/invoices", json: "{{ item }}"}
    on_error: review
"""
PLAIN = 'steps:\n  - {id: fetch, map: [{id: 1}, {id: 2}], items: "{{ body }}"}' + PUSH


class Shop:
    def __init__(self, server):
        self.orders, self.invoices, self.asked, self.answers = [1], [], [], {}
        server.routes["/orders"] = self._list
        server.routes["/invoices"] = self._invoice

    def _list(self, request):
        self.asked.append(after := int(request.target.rpartition("=")[2]))
        return Reply([{"id": n} for n in self.orders if n > after])

    def _invoice(self, request):
        status = self.answers.get(request.json["id"], 200)
        self.invoices += [request.json["id"]] * (status != 422)
        return Reply({}, status)


@pytest.fixture
def shop(server):
    return Shop(server)


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "copy.db"


def restore(backup):
    said = runglass("restore", backup).stderr
    assert "restored from a backup" in runglass("run", "job", expect=1).stderr
    runglass("pipelines", "unpause", "job")
    return said


@pytest.mark.parametrize("has_header", [True, False])
def test_a_sync_goes_on_where_the_replaced_store_was(home, server, shop, backup, has_header):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    shop.orders += [2, 3]
    runglass("run", "job")
    if not has_header:
        with home.database.open("r+b") as file:
            file.write(bytes(PAGE_BYTES))
    assert "2 later writes" in restore(backup)
    shop.orders += [4]
    runglass("run", "job")
    assert (shop.invoices, shop.asked) == ([1, 2, 3, 4], [0, 1, 3])
    assert [run["id"] for run in runglass_json("ls")] == [3, 1]


def test_items_kept_for_review_are_read_again_and_unknown_ones_held(home, server, shop, backup):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    shop.orders, shop.answers = [1, 2, 3], {2: 422}
    runglass("run", "job", expect=3)
    shop.orders, shop.answers = [1, 2, 3, 4], {4: 500}
    runglass("run", "job", expect=1)
    restore(backup)
    shop.answers = {}
    runglass("run", "job", expect=1)
    assert shop.invoices == [1, 3, 4, 2]
    assert [write["item"] for write in runglass_json("writes", "last")] == ["4"]


def test_a_retry_made_since_is_not_made_twice(home, server, shop, backup):
    install(home, PLAIN, api=server.url)
    shop.answers = {2: 500}
    runglass("run", "job", expect=1)
    runglass("backup", backup)
    runglass("writes", 1, "--done", "2")
    restore(backup)
    runglass("retry", 1)
    assert shop.invoices == [1, 2]


def test_later_runs_are_named_and_guard_older_ones(home, server, shop, backup):
    install(home, PLAIN, api=server.url)
    shop.answers = {2: 422}
    runglass("run", "job", expect=3)
    runglass("backup", backup)
    shop.answers = {1: 422}
    runglass("run", "job", expect=3)
    assert "1 later run there left work undone, which the backup can't retry: 2." in restore(backup)
    assert "Run 2 may since have written" in runglass("retry", 1, expect=1).stderr
    assert shop.invoices == [1, 2]


async def test_files_handled_since_start_no_run(home, server, shop, backup):
    read = 'steps:\n  - {id: fetch, map: "{{ input.files }}", items: "{{ body }}"}'
    push = PUSH.replace('"{{ item }}"', '{id: "{{ item.name }}"}')
    install(home, f"triggers: [{{files: '*.csv'}}]\n{read}{push}", api=server.url)
    runglass("check")
    for name in ("a.csv", "b.csv", "c.csv"):
        (home.pipelines / name).write_text(name)
        async with serving():
            await until(lambda name=name: name in shop.invoices)
        if name == "a.csv":
            runglass("backup", backup)
        elif name == "b.csv":
            restore(backup)
    assert shop.invoices == ["a.csv", "b.csv", "c.csv"]


def test_a_cursor_set_by_hand_since_stays_there(home, server, shop, backup):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    shop.orders += [2, 3]
    runglass("pipelines", "cursor", "job", "--set", 2)
    restore(backup)
    runglass("run", "job")
    assert shop.invoices == [1, 3]
    runglass("pipelines", "cursor", "job", "--reset")
    restore(backup)
    runglass("run", "job")
    assert shop.invoices == [1, 3, 2]


def test_a_store_begun_afresh_gives_its_cursor_too(home, server, shop, backup):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    shop.orders += [2]
    runglass("run", "job")
    shutil.rmtree(home.store)
    runglass("pipelines", "cursor", "job", "--set", 2)
    shop.orders += [3]
    runglass("run", "job")
    restore(backup)
    runglass("run", "job")
    assert shop.invoices == [1, 2, 3]


def test_an_older_store_takes_no_cursor_back(home, server, shop, backup, tmp_path):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", older := tmp_path / "older.db")
    shop.orders += [2]
    runglass("run", "job")
    runglass("backup", backup)
    shutil.rmtree(home.store)
    restore(older)
    restore(backup)
    runglass("run", "job")
    assert shop.asked == [0, 1, 2]


def test_what_pruning_has_forgotten_is_not_read_again(home, server, shop, backup):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    shop.answers = {5: 422}
    for order in (2, 3, 4, 5):
        shop.orders += [order]
        runglass("run", "job", expect=3 * (order == 5))
    home.settings.write_text('[retention]\ndefault = "1ms"\n')
    runglass("prune")
    home.settings.write_text("")
    shop.answers = {}
    restore(backup)
    restore(backup)
    runglass("run", "job")
    assert shop.invoices == [1, 2, 3, 4, 5]


def test_items_that_a_run_of_the_backup_went_on_to_keep_are_read_again(home, server, shop, backup):
    install(home, FETCH + PUSH, api=server.url)
    listing = server.routes["/orders"]
    server.routes["/orders"] = lambda request: runglass("backup", backup) and listing(request)
    shop.orders, shop.answers = [1, 2], {1: 422}
    runglass("run", "job", expect=3)
    server.routes["/orders"], shop.orders, shop.answers = listing, [1, 2, 3], {}
    runglass("run", "job")
    restore(backup)
    runglass("retry", 1)
    assert shop.invoices == [2, 3, 1]


def test_a_step_added_and_renamed_since_keeps_its_writes(home, server, shop, backup):
    runglass("exec", "true")
    runglass("backup", backup)
    shop.orders, shop.answers = [1, 2], {1: 422}
    for name in ("push", "send"):
        install(
            home, FETCH + PUSH.replace("push", name).replace("review", "continue"), api=server.url
        )
        runglass("run", "job", expect=3)
    restore(backup)
    runglass("run", "job", expect=3)
    assert shop.invoices == [2]


def test_a_damaged_ledger_does_not_cost_the_cursor(home, server, shop, backup):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    shop.orders += [2]
    runglass("run", "job")
    with closing(sqlite3.connect(home.database)) as store:
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page,)] = store.execute("SELECT rootpage FROM sqlite_master WHERE name = 'writes'")
    with home.database.open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))
    assert "could not be read" in restore(backup)
    runglass("run", "job")
    assert shop.invoices == [1, 2]


def test_a_syncs_later_run_is_named_if_its_input_is_lost(home, server, shop, backup):
    install(home, FETCH + PUSH, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    server.routes["/orders"] = lambda _: Reply({}, 400)
    runglass("run", "job", expect=1)
    (home.path / "input.json").write_text("{}")
    runglass("run", "job", "--input", home.path / "input.json", expect=1)
    assert "can't retry: 3." in restore(backup)


async def test_a_definition_deployed_since_is_not_deployed_again(home, server, shop, backup):
    runglass("exec", "true")
    runglass("backup", backup)
    install(home, f"triggers: [deploy]\n{PLAIN}", api=server.url)
    async with serving():
        await until(lambda: len(shop.invoices) == 2)
    restore(backup)
    install(home, "triggers: [deploy]\nsteps: [{id: make, map: 1}]", "last")
    async with serving():
        await until(lambda: any(run["name"] == "last" for run in runglass_json("ls")))
    assert [run["name"] for run in runglass_json("ls")] == ["last", "true"]


@pytest.mark.parametrize("is_backup_newer", [False, True])
def test_the_later_place_of_each_trigger_holds(home, backup, is_backup_newer):
    def places(time):
        files = {"": {"a.csv": [f"1 {time}", f"content-{time}", time]}}
        return {"cron/job": str(time), "files/job": json.dumps(files)}

    def reach(time):
        with closing(sqlite3.connect(home.database)) as store, store:
            store.executemany("REPLACE INTO marks VALUES (?, ?)", places(time).items())

    runglass("exec", "true")
    reach(2 if is_backup_newer else 1)
    runglass("backup", backup)
    reach(1 if is_backup_newer else 2)
    runglass("restore", backup)
    with closing(sqlite3.connect(home.database)) as store:
        assert places(2).items() <= set(store.execute("SELECT name, value FROM marks"))


def test_other_keys_are_named_until_the_right_ones_are_there(home, server, shop, backup, tmp_path):
    install(home, PLAIN, api=server.url)
    runglass("run", "job")
    runglass("backup", backup)
    runglass("init", "--home", other := tmp_path / "other")
    assert "other keys" in runglass("restore", backup, "--home", other).stderr
    assert "other keys" in runglass("doctor", "--home", other).stdout
    for key in home.path.glob("*.key"):
        shutil.copy(key, other)
    assert "other keys" not in runglass("doctor", "--home", other).stdout
