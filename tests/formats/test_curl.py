import gzip
import json
import re
import socket
import socketserver
import threading
from base64 import b64encode
from itertools import product
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from runglass.formats.curl import Command, command_for
from runglass.model.errors import InputError
from runglass.model.masks import Spelling
from runglass.model.transactions import Body, BodyState, Request, Transaction
from tests.formats.shells import SHELLS, masked, needs, run

pytestmark = needs("curl", "bash")
few = settings(max_examples=20, deadline=None, suppress_health_check=list(HealthCheck))


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        method, target, _ = self.rfile.readline().split(b" ")
        headers = []
        while line := self.rfile.readline().removesuffix(b"\r\n"):
            name, _, value = line.decode(errors="surrogateescape").partition(":")
            headers.append((name, value.removeprefix(" ")))
        known = {name.lower(): value for name, value in headers}
        if "expect" in known:
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = self.rfile.read(int(known.get("content-length", 0)))
        while "transfer-encoding" in known:
            length = int(self.rfile.readline(), 16)
            body += self.rfile.read(length + 2)[:-2]
            if not length:
                break
        self.server.seen.append(Request(method.decode(), target.decode(), headers, Body(body)))
        reply, coding = b"hello", b""
        if "accept-encoding" in known:
            reply, coding = gzip.compress(reply), b"Content-Encoding: gzip\r\n"
        self.wfile.write(b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (coding, len(reply)))
        self.wfile.write(b"" if method == b"HEAD" else reply)
        self.rfile.read()  # keeps the connection alive


class Server(socketserver.ThreadingTCPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.seen = folder, []
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://{self.host}"

    def call(self, method="GET", target="/", headers=(), body=b"", **more):
        return Transaction(Request(method, self.url + target, list(headers), Body(body)), 0, **more)

    def receives(self, transaction, variables=None):
        """The one request that arrives, which must be the same from every shell."""
        self.seen.clear()
        command = command_for(transaction)
        assert sorted(command.variables) == sorted(variables or {})
        for shell, interactive in product(SHELLS, [False, True]):
            done = run(command, shell, self.folder, variables, interactive=interactive)
            assert done.returncode == 0, (shell, command.text, done.stderr)
            assert transaction.request.method == "HEAD" or done.stdout == b"hello"
        assert self.seen == [self.seen[0]] * (2 * len(SHELLS))
        return self.seen[0]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "note.txt").write_text("private")
    (folder / ".curlrc").write_text('header = "X-From-Curlrc: 1"\n')
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


BODIES = [
    b'{"shop":"Baker\'s dozen!"}',
    b"done\n",
    b"rate=5%\nok",
    b"\x00\xff\xfe\n",
    b"@note.txt",
    b"-a\t!!\\n\\c\r\n^x^y\n\x1b1 and some more text",
    b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--b--\r\n',
    "é‹NOT_A_MARKER›\u202e and some more text".encode(),
]


@pytest.mark.parametrize("body", BODIES)
def test_bodies_arrive_exactly(server, body):
    headers = [("Content-Type", "multipart/form-data; boundary=b")]
    seen = server.receives(server.call("POST", "/", headers, body))
    length = ("Content-Length", str(len(body)))
    assert seen == Request("POST", "/", [("Host", server.host), *headers, length], Body(body))


@pytest.mark.parametrize("unit", [b"some text, ", bytes(range(256))], ids=["text", "binary"])
def test_a_body_past_the_argument_limit(server, unit):
    body = unit * (1_100_000 // len(unit))
    command = command_for(server.call("PUT", body=body))
    assert max(map(len, command.text.splitlines())) < 1000
    server.seen.clear()
    (server.folder / "large.sh").write_text(command.text)
    for shell in SHELLS:
        run(Command(". ./large.sh", [], []), shell, server.folder)
    assert [seen.body.data == body for seen in server.seen] == [True] * len(SHELLS)
    assert [name for name, _ in server.seen[0].headers] == ["Host", "Content-Length"]


@few
@given(st.binary(min_size=1) | st.text(min_size=1).map(str.encode), st.binary())
def test_any_bytes_arrive(server, body, raw):
    value = "v" + raw.translate(None, b"\r\n\0").decode(errors="surrogateescape") + "v"
    seen = server.receives(server.call("PATCH", "/", [("X", value)], body))
    assert (seen.body.data, seen.headers[1]) == (body, ("X", value))


@pytest.mark.parametrize(
    "target", ["/?f[a]=1", "/?f={a,b}", "/a/../b/./c", "/a/..", "/it's!$(id)", "/café", "/a?"]
)
def test_targets_arrive_unchanged(server, target):
    seen = server.receives(server.call(target=target))
    assert seen == Request("GET", target, [("Host", server.host)])


@pytest.mark.parametrize(
    ("method", "headers", "body"),
    [
        ("GET", [("X", "$(id) `id` !! \"'\\"), ("X-Region", ""), ("X", "a\tb")], b""),
        ("GET", [("Accept-Encoding", "gzip"), ("Accept", ""), ("User-Agent", "")], b""),
        ("HEAD", [], b""),
        ("POST", [("Content-Length", "0")], b""),
        ("POST", [], b""),
        ("GET", [("Content-Length", "1")], b"a"),
        ("PUT", [("Expect", "100-continue"), ("Content-Length", "1")], b"a"),
        ("POST", [("Transfer-Encoding", "chunked")], b"a\nb"),
        ("POST", [("Transfer-Encoding", "chunked")], b""),
    ],
)
@pytest.mark.parametrize("other_host", [False, True])
def test_headers_arrive_and_none_is_added(server, method, headers, body, other_host):
    headers = [("Host", "other.test" if other_host else server.host), *headers]
    seen = server.receives(server.call(method, "/", headers, body))
    assert seen == Request(method, "/", headers, Body(body))


def test_what_was_not_on_the_wire_is_left_out(server):
    headers = [(":path", "/"), ("X", "a\r\nY: b"), ("@note.txt", "a"), ("Content-Length", "99")]
    call = server.call("POST", headers=headers, body=b"ab")
    call.request.url = f"http://me:pw@{server.host}/a b#part"
    seen = server.receives(call)
    assert (seen.url, seen.headers) == ("/a%20b", [("Host", server.host), ("Content-Length", "2")])
    assert sum("left out" in note for note in command_for(call).notes) == 3


def test_the_credentials_of_a_proxy_do_not_go_to_the_server(server):
    call = server.call(headers=[("Proxy-Authorization", "Basic YTpi")])
    assert server.receives(call).headers == [("Host", server.host)]


def test_an_error_is_shown_and_no_progress_meter(server):
    command = command_for(server.call())
    assert run(command, "sh", server.folder).stderr == b""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        call = Transaction(Request("GET", f"http://127.0.0.1:{closed.getsockname()[1]}/"), 0)
        assert run(command_for(call), "sh", server.folder).stderr.startswith(b"curl: (7) ")


ACTIVE = [
    "$(touch a)",
    "`touch b`",
    ";touch c;",
    "\n",
    ">d",
    "'",
    '"',
    "\\",
    "!!",
    "%",
    "-o e",
    "*",
]
hostile = st.lists(st.sampled_from(ACTIVE) | st.text(max_size=2), max_size=6).map("".join)


@settings(few, max_examples=10)
@given(hostile, st.from_regex(r"[!$&'*`|~A-Z-]{1,6}", fullmatch=True).filter("HEAD".__ne__))
@example("".join(ACTIVE), "`id`")
def test_nothing_else_is_executed(server, text, method):
    """The text is in the URL, a note, a header's name, and a mask's name and prefix."""
    value, mask = masked("header:0", "", text, "", Spelling.BASE64, text)
    call = server.call(method, f"/x{text}", [("X", value), (f"{text} ", "a")], masks=[mask])
    call.notes = [text]
    before = set(server.folder.glob("[!.]*"))
    seen = server.receives(call, dict.fromkeys(command_for(call).variables, "1"))
    assert set(server.folder.glob("[!.]*")) == before
    target = re.sub("[\0- \x7f]", lambda found: quote(found[0]), text.partition("#")[0])
    assert (seen.method, seen.url) == (method, f"/x{target}")
    assert seen.headers[1:] == [("X", b64encode(f"{text}1".encode()).decode())]


@pytest.mark.parametrize("url", ["-o x", "data:text/plain,a", "file:///a", "/a", "a.test", ""])
def test_other_urls_are_refused(url):
    with pytest.raises(InputError, match="not an HTTP"):
        command_for(Transaction(Request("GET", url), 0))


@pytest.mark.parametrize(
    ("state", "words"),
    [(BodyState.CUT, "cut"), (BodyState.MISSING, "never recorded"), (BodyState.EXPIRED, "expired")],
)
def test_an_incomplete_body_is_said_so(server, state, words):
    call = server.call("POST", headers=[("Content-Length", "9")])
    call.request.body = Body(b"ab" if state is BodyState.CUT else b"", state)
    command = command_for(call)
    assert "repeats a write" in command.notes[0]
    assert words in command.notes[1] and f"# {command.notes[1]}" in command.text
    assert server.receives(call).body.data == call.request.body.data


def test_notes_do_nothing_even_where_comments_are_commands(server):
    command = command_for(server.call(notes=["it's; touch a\ntouch b $(touch c) `touch d` > e \\"]))
    command = Command(command.text.replace("# ", "echo "), [], [])
    assert run(command, "bash", server.folder).stdout.endswith(b"hello")
    assert not list(server.folder.glob("?"))


def test_the_usual_command_is_short():
    value, mask = masked("header:1", "Bearer ", "SHOP_TOKEN")
    headers = [("Host", "a.test"), ("Authorization", value), ("Accept", "*/*"), ("User-Agent", "x")]
    call = Transaction(Request("GET", "https://a.test/orders", headers), 0, masks=[mask])
    assert command_for(call).text.split(" \\\n  ") == [
        "curl -q -sS 'https://a.test/orders'",
        "-H 'Authorization: Bearer '\"${SHOP_TOKEN:?}\"",
        "-H 'Accept: */*'",
        "-H 'User-Agent: x'",
    ]


SPELLED = {
    Spelling.PLAIN: str,
    Spelling.URL: lambda value: quote(value, safe=""),
    Spelling.FORM: quote_plus,
    Spelling.JSON: lambda value: json.dumps(value, ensure_ascii=False)[1:-1],
    Spelling.BASE64: lambda value: b64encode(f"m'e!\\n:{value}".encode()).decode(),
}


@pytest.mark.parametrize("spelling", SPELLED)
@settings(few, max_examples=4)
@given(secret=st.text(min_size=1).filter(lambda text: "\0" not in text), end=st.just("\n"))
@example(secret="".join(map(chr, range(1, 128))) + "é😀" + "a" * 64 + "\n", end="")
def test_a_secret_is_spelled_as_it_was(server, spelling, secret, end):
    body, mask = masked("body", "é=", "key", end, spelling, "m'e!\\n:")
    seen = server.receives(server.call("POST", body=body.encode(), masks=[mask]), {"KEY": secret})
    assert seen.body.data.decode() == f"é={SPELLED[spelling](secret)}{end}"


def test_secrets_in_the_url_and_headers_get_usable_names(server):
    url, in_url = masked("url", f"{server.url}/?k=", "path", "&b", Spelling.URL)
    places = [masked(f"header:{n}", "", name) for n, name in enumerate(["a-b", "a.b", "2fa"])]
    places.append(masked("header:3", "", "a-b", spelling=Spelling.OTHER))
    call = server.call(headers=[("X", text) for text, _ in places])
    call.request.url, call.masks = url, [in_url, *(mask for _, mask in places)]
    values = {"A_B": "1", "A_B_2": "2", "SECRET_2FA": "3", "A_B_AS_SENT": "4"}
    seen = server.receives(call, values | {"SECRET_PATH": "fake/key+1"})
    assert seen.url == "/?k=fake%2Fkey%2B1&b"
    assert [value for _, value in seen.headers[1:]] == list("1234")
    assert "A_B_AS_SENT" in command_for(call).notes[0]


def test_a_url_that_is_wholly_secret(server):
    url, mask = masked("url", "", "HOOK")
    call = Transaction(Request("GET", url), 0, masks=[mask])
    assert server.receives(call, {"HOOK": f"{server.url}/a[1]"}).url == "/a[1]"


@pytest.mark.parametrize("spelling", Spelling)
@pytest.mark.parametrize("end", ["", "\n"])
def test_nothing_is_sent_while_a_variable_is_unset(server, spelling, end):
    body, mask = masked("body", "a=", "KEY", end, spelling)
    command = command_for(server.call("POST", body=body.encode(), masks=[mask]))
    server.seen.clear()
    for shell in SHELLS:
        assert run(command, shell, server.folder).returncode != 0
        assert b"KEY" in run(command, shell, server.folder, interactive=True).stderr
    assert not server.seen
