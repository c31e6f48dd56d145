import asyncio
import os
import shutil
from urllib.parse import quote

import asyncssh
import pytest

from runglass.formats.curl import command_for
from runglass.model.errors import InputError
from runglass.model.masks import Spelling
from runglass.model.transactions import Body, BodyState, Request, Transaction
from tests.formats.shells import masked, needs, run

NAME = 'it\'s "a" [1]*\\ $(id) é.csv'
CONTENT = b"a,b\r\n\0\xff"


def command(method, url, headers=(), body=None, masks=()):
    request = Request(method, url, list(headers), body or Body())
    return command_for(Transaction(request, 0, protocol=url.partition(":")[0], masks=list(masks)))


def on_path(folder, name, script):
    program = folder / "bin" / name
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:{os.environ['PATH']}"}


def exercise(origin, folder, variables=None):
    def do(method, path, headers=(), body=None):
        done = run(
            command(method, origin + quote(str(path)), headers, body), "sh", folder, variables
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    remote = folder / "remote"
    remote.mkdir()
    first, second = remote / NAME, remote / f"new {NAME}"
    do("PUT", first, body=Body(CONTENT))
    assert first.read_bytes() == do("GET", first) == CONTENT
    assert b".csv" in do("LIST", remote)
    do("RENAME", first, [("Destination", str(second))])
    assert list(remote.iterdir()) == [second]
    do("DELETE", second)
    assert not list(remote.iterdir())


def test_local_files(tmp_path):
    exercise("file://", tmp_path)


class OpenServer(asyncssh.SSHServer):
    def begin_auth(self, username):
        return False


@needs("sftp")
async def test_sftp(tmp_path):
    key = asyncssh.generate_private_key("ssh-ed25519")
    options = {"server_host_keys": [key], "server_factory": OpenServer, "sftp_factory": True}
    async with asyncssh.listen("127.0.0.1", 0, **options) as server:
        hosts = tmp_path / "hosts"
        hosts.write_text(f"[127.0.0.1]:{server.get_port()} {key.export_public_key().decode()}")
        script = f'exec {shutil.which("sftp")} -F none -o UserKnownHostsFile={hosts} "$@"'
        origin = f"sftp://me@127.0.0.1:{server.get_port()}"
        await asyncio.to_thread(exercise, origin, tmp_path, on_path(tmp_path, "sftp", script))


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("LIST", ["ls", "s3://b/a b"]),
        ("GET", ["cp", "s3://b/a b", "-"]),
        ("PUT", ["cp", "-", "s3://b/a b"]),
        ("RENAME", ["mv", "s3://b/a b", "s3://b/done/a"]),
        ("DELETE", ["rm", "s3://b/a b"]),
    ],
)
def test_s3_arguments(tmp_path, method, arguments):
    headers = [("Endpoint", "http://s3.test"), ("Region", "r"), ("Destination", "done/a")]
    variables = on_path(tmp_path, "aws", 'printf "%s\\n" "$@"')
    done = run(command(method, "s3://b/a%20b", headers), "sh", tmp_path, variables)
    options = ["--endpoint-url=http://s3.test", "--region=r"]
    assert done.stdout.decode().splitlines() == ["s3", *arguments, *options]


def test_a_file_is_never_replaced_by_a_body_that_was_not_recorded(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b").write_text("new")
    put = command("PUT", (tmp_path / "a").as_uri(), body=Body(b"ne", BodyState.CUT))
    for variables, content in [
        ({}, "old"),
        ({"LOCAL_FILE": "c"}, "old"),
        ({"LOCAL_FILE": "b"}, "new"),
    ]:
        run(put, "sh", tmp_path, variables)
        assert (tmp_path / "a").read_text() == content


def test_a_secret_in_a_path(tmp_path):
    (tmp_path / "a b").write_text("found")
    url, mask = masked("url", f"{tmp_path.as_uri()}/", "KEY", spelling=Spelling.URL)
    assert run(command("GET", url, masks=[mask]), "sh", tmp_path, {"KEY": "a b"}).stdout == b"found"


@pytest.mark.parametrize(
    ("method", "url"),
    [("GET", "sftp://h/a%0Ab"), ("RENAME", "file:///a"), ("GET", "file:///%00"), ("X", "s3://b/k")],
)
def test_what_cannot_be_said_is_refused(method, url):
    with pytest.raises(InputError):
        command(method, url)
