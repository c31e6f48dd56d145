"""Running real jobs under `exec`, and reading back what was recorded."""

import datetime
import ipaddress
import ssl
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from runglass.record.sealing import unseal_transaction
from runglass.store import logs, runs, transactions
from tests.support.cli import RUNGLASS, runglass

ROOT = Path(__file__).parents[2]


def installed(environment, program):
    path = ROOT / environment / "bin" / program
    if not path.exists():
        pytest.skip(f"{environment} is missing; `make test` creates it")
    return path


def python(source, interpreter=sys.executable):
    return [str(interpreter), "-c", textwrap.dedent(source)]


def start(*argv, **options):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options
    return subprocess.Popen([*RUNGLASS, "exec", "--", *map(str, argv)], **options)


@dataclass
class Recorded:
    run: object
    lines: list
    calls: list
    """With their secrets."""
    steps: list
    process: object = None

    @property
    def messages(self):
        return [line.message for line in self.lines]


async def recorded(store, reference="last"):
    run = await store.read(runs.resolve, str(reference))
    calls = [await store.read(transactions.get, run.id, n + 1) for n in range(run.transactions)]
    return Recorded(
        run,
        await store.read(logs.read, run.id, 0, 10**9),
        [unseal_transaction(store.home, call) for call in calls],
        await store.read(runs.steps, run),
    )


async def executed(store, *argv, flags=(), **options):
    process = runglass("exec", *flags, "--", *argv, **options)
    found = await recorded(store)
    found.process = process
    return found


def assert_as_received(calls, server):
    assert server.received
    assert [
        (call.request.method, call.request.url, call.request.headers, call.request.body.data)
        for call in calls
    ] == [(got.method, server.url + got.target, got.headers, got.body) for got in server.received]
    assert {call.request.body.state for call in calls} == {"whole"}


def certificate(folder):
    """A TLS context for a server on 127.0.0.1, and the file that makes a client trust it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=loopback")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(address, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, public, private = serialization.Encoding.PEM, folder / "cert.pem", folder / "key.pem"
    public.write_bytes(signed.public_bytes(pem))
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, private)
    return context, public
