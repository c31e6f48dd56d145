"""`exec --proxy`: a mitmdump on loopback, with an authority and a password for this run alone."""

import json
import os
import shutil
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

from runglass.capture.hook import scope
from runglass.capture.watcher import Watcher
from runglass.model.errors import RunglassError

PROGRAM_VARIABLE = "RUNGLASS_MITMDUMP"

_ADDON = Path(__file__).with_name("hook") / "proxy_addon.py"
_START_SECONDS = 30.0
_PROXY_VARIABLES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")
_TRUST_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
)


@contextmanager
def through_proxy(
    watcher: Watcher, environment: dict[str, str], warn: Callable[[str], None]
) -> Iterator[dict[str, str]]:
    """The child's environment. If the proxy cannot start, the job runs without it."""
    with ExitStack() as resources:
        try:
            environment = _start(resources, watcher.folder, environment)
        except (RunglassError, OSError, ValueError) as error:
            warn(f"Running without the proxy, so only Python's calls are recorded. {error}")
        yield environment


def _start(
    resources: ExitStack, folder: Path | None, environment: dict[str, str]
) -> dict[str, str]:
    program = shutil.which(environment.get(PROGRAM_VARIABLE) or "mitmdump")
    if not program:
        raise RunglassError(
            "mitmdump was not found", f"Install mitmproxy, or set {PROGRAM_VARIABLE} to its path."
        )
    if folder is None or scope.CHANNEL_VARIABLE not in environment:
        raise RunglassError("There is no temporary folder for it")
    credentials = f"runglass:{os.urandom(16).hex()}"
    trusted = _trusted(environment)
    upstream = next(filter(None, map(environment.get, _PROXY_VARIABLES)), None)
    # In a file, since a command line is there for every user to read.
    options = _options(folder, credentials, trusted, upstream)
    (folder / "config.yaml").write_text(json.dumps(options))
    channel = {scope.CHANNEL_VARIABLE: environment[scope.CHANNEL_VARIABLE]}
    port = _launch(resources, program, folder, {**os.environ, **channel, scope.PROXY_VARIABLE: ""})

    bundle = folder / "bundle.pem"
    bundle.write_bytes((folder / "mitmproxy-ca-cert.pem").read_bytes() + trusted)
    # Hosts that go round a real proxy must still go round it; otherwise all are recorded.
    unwanted = () if upstream else ("no_proxy", "NO_PROXY")
    return (
        {name: value for name, value in environment.items() if name not in unwanted}
        | dict.fromkeys(_PROXY_VARIABLES, f"http://{credentials}@127.0.0.1:{port}")
        | dict.fromkeys(_TRUST_VARIABLES, str(bundle))
        | {"NODE_USE_ENV_PROXY": "1", scope.PROXY_VARIABLE: f"127.0.0.1:{port}"}
    )


def _trusted(environment: dict[str, str]) -> bytes:
    """The authorities that the job trusts already. The proxy checks servers against them."""
    names = {*map(environment.get, _TRUST_VARIABLES), ssl.get_default_verify_paths().cafile}
    paths = [Path(name) for name in names if name]
    return b"\n".join(path.read_bytes() for path in paths if path.is_file())


def _options(
    folder: Path, credentials: str, trusted: bytes, upstream: str | None
) -> dict[str, object]:
    options: dict[str, object] = {
        "listen_host": "127.0.0.1",
        "listen_port": 0,
        "proxyauth": credentials,
        "connection_strategy": "lazy",
        # The job would speak it to us even where the server cannot, and the request would differ.
        "http2": False,
        "stream_large_bodies": "64m",
        "onboarding": False,
        "flow_detail": 0,
        "termlog_verbosity": "error",
    }
    if trusted:
        (folder / "trusted.pem").write_bytes(trusted)
        options["ssl_verify_upstream_trusted_ca"] = str(folder / "trusted.pem")
    if upstream:
        parts = urlsplit(upstream if "://" in upstream else f"http://{upstream}")
        user, _, address = parts.netloc.rpartition("@")
        options["mode"] = [f"upstream:{parts.scheme}://{address}"]
        if user:
            options["upstream_auth"] = unquote(user)
    return options


def _launch(resources: ExitStack, program: str, folder: Path, environment: dict[str, str]) -> int:
    """Returns its port. It has its own session, so that Ctrl+C reaches only the job."""
    process = subprocess.Popen(
        [program, "--set", f"confdir={folder}", "--scripts", _ADDON],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdin
    assert process.stdout
    resources.callback(process.wait)
    resources.callback(process.kill)
    resources.callback(process.stdin.close)
    limit = threading.Timer(_START_SECONDS, process.kill)
    limit.start()
    said = b"it did not start in time"
    try:
        for line in process.stdout:
            if line.startswith(b"listening "):
                threading.Thread(target=process.stdout.read, daemon=True).start()
                return int(line.split()[1])
            said = line.strip() or said
    finally:
        limit.cancel()
    raise RunglassError(f"mitmdump failed: {said.decode(errors='replace')}")
