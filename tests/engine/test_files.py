import json
import subprocess

import pytest

from runglass.actions import control
from runglass.actions.commands import curl_for
from runglass.insight.summary import summarise
from runglass.model.status import Category, Status
from runglass.store import queue, runs
from tests.support.factories import everything_stored
from tests.support.file_servers import PASSWORD, s3_server, sftp_server


@pytest.fixture
def folder(home):
    return home.pipelines


@pytest.fixture
async def sftp(tmp_path):
    async with sftp_server(tmp_path / "sftp") as options:
        yield options


@pytest.fixture(scope="module")
def s3():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with s3_server() as reached:
            yield reached


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


async def test_twelve_files_copied_to_three_places_are_36_operations(
    engine, folder, sftp, s3, tmp_path
):
    client, bucket = s3
    files = {f"scan {n}.pdf": bytes([n, 0, 255]) for n in range(12)}
    (folder / "inbox").mkdir()
    for name, data in {**files, "notes.txt": b"", ".half.pdf": b""}.items():
        (folder / "inbox" / name).write_bytes(data)
    run = await engine.run(f"""
        kind: files
        steps:
          - {{id: found, file: {{list: "inbox/*.pdf"}}}}
          - {{id: disk, from: found, file: {{copy: "{{{{ run.pipeline }}}}/"}}}}
          - {{id: partner, from: found, sftp: {{{sftp}, copy: "in/{{{{ item.name }}}}"}}}}
          - {{id: cloud, from: found, s3: {{{bucket}, copy: scans/}}}}
    """)

    assert (run.status, run.ok_operations, run.operations) == (Status.SUCCESS, 36, 36)
    assert contents(folder / "job") == contents(tmp_path / "sftp/files/in") == files
    stored = {
        name: client.get_object(Bucket="archive", Key=f"scans/{name}")["Body"].read()
        for name in files
    }
    assert stored == files
    assert {call.protocol for call in await engine.calls(run)} == {"file", "sftp", "s3"}
    summary = await engine.store.read(summarise, run)
    assert "36 files delivered" in summary.headline
    assert "scan 0.pdf: done in partner" in summary.results
    assert "aws s3 cp" in (await curl_for(engine.store, run, run.transactions)).text
    reading = (await curl_for(engine.store, run, 2)).text
    assert subprocess.run(["sh", "-c", reading], capture_output=True).stdout == files["scan 0.pdf"]
    for secret in (PASSWORD.encode(), b"dummy-secret"):
        assert secret not in everything_stored(engine.home)


@pytest.mark.parametrize("place", ["file", "sftp", "s3"])
@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
async def test_items_go_to_files_and_back(engine, sftp, s3, place, suffix):
    reach = {"file": "", "sftp": f"{sftp},", "s3": f"{s3[1]},"}[place]
    rows = [{"to": "a", "note": 'x, "y"\né'}, {"to": "b", "note": ""}, {"to": "a", "note": "z"}]
    await engine.run(
        f"""
        steps:
          - {{id: rows, map: "{{{{ input }}}}", items: "{{{{ body }}}}"}}
          - {{id: save, {place}: {{{reach} write: "out/{{{{ item.to }}}}/rows.{suffix}"}}}}
        """,
        input=rows,
    )
    run = await engine.run(f"""
        steps:
          - {{id: found, {place}: {{{reach} list: "out/**/*.{suffix}"}}}}
          - {{id: rows, {place}: {{{reach} read: "{{{{ item.path }}}}"}}}}
    """)
    assert await engine.output(run, "rows") == sorted(rows, key=lambda row: row["to"])


@pytest.mark.parametrize("name", ["../x", "a/../../x", "", "/etc/x"])
@pytest.mark.parametrize("path", ["out/{{ item.name }}", "{{ item.name }}"])
async def test_data_cannot_leave_a_folder(engine, path, name):
    run = await engine.run(f"steps: [{{id: a, file: {{write: '{path}'}}}}]", input={"name": name})
    assert "is not a file in the folder" in run.error
    assert run.transactions == 0


async def test_an_sftp_login_and_host_key_are_checked(engine, sftp, tmp_path):
    wrong = sftp.replace(PASSWORD, "not-the-password")
    run = await engine.run(f"steps: [{{id: a, sftp: {{{wrong}, list: '*'}}}}]")
    assert (run.failure_category, run.transactions) == (Category.AUTHENTICATION, 2)
    (tmp_path / "sftp/known_hosts").write_text("")
    run = await engine.run(f"steps: [{{id: a, sftp: {{{sftp}, list: '*'}}}}]")
    assert "host key is not a known one" in run.error


async def test_a_missing_object_is_named(engine, s3):
    run = await engine.run(f"steps: [{{id: a, s3: {{{s3[1]}, read: nothing.json}}}}]")
    assert (run.failure_category, "NoSuchKey" in run.error) == (Category.SETUP, True)


PUBLISH = """
    steps:
      - {id: rows, map: [{n: a}, {n: b}, {n: c}], items: "{{ body }}"}
      - {id: issue, publish: {%s: {%s write: "site/{{ item.n }}.json"}}}
"""


async def test_an_interrupted_publication_pauses_and_resumes(engine, folder):
    (folder / "site/b.json").mkdir(parents=True)
    run = await engine.run(PUBLISH % ("file", ""))
    assert (run.status, (folder / "site/c.json").exists()) == (Status.PAUSED, False)
    assert [call.method for call in await engine.calls(run)] == ["PUT"] * 3 + ["RENAME"] * 2

    (folder / "site/b.json").rmdir()
    (folder / "site/a.json").unlink()  # Its reader has taken it, and must not get it again.
    await engine.store.write(queue.resume, run.id, "ops")
    assert (await engine.execute(run.id)).status is Status.SUCCESS
    assert {name: json.loads(data) for name, data in contents(folder / "site").items()} == {
        "b.json": [{"n": "b"}],
        "c.json": [{"n": "c"}],
    }


async def test_an_abandoned_publication_ends_as_stopped(engine, folder):
    (folder / "site/a.json").mkdir(parents=True)
    run = await engine.run(PUBLISH % ("file", ""))
    await control.abandon(engine.store, run)
    assert (await engine.store.read(runs.get, run.id)).status is Status.STOPPED


async def test_publishing_to_servers_leaves_only_the_real_names(engine, sftp, s3, tmp_path):
    await engine.run(PUBLISH % ("sftp", f"{sftp},"))
    await engine.run(PUBLISH % ("s3", f"{s3[1]},"))
    keys = [
        found["Key"]
        for found in s3[0].list_objects_v2(Bucket="archive", Prefix="site/")["Contents"]
    ]
    names = sorted(f"site/{name}" for name in contents(tmp_path / "sftp/files/site"))
    assert keys == names == ["site/a.json", "site/b.json", "site/c.json"]
