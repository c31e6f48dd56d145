"""Real SFTP and S3 servers on loopback."""

from contextlib import asynccontextmanager, contextmanager

import asyncssh
import boto3
from moto.s3.models import s3_backends
from moto.server import ThreadedMotoServer

PASSWORD = "hunter22"


class _Login(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        return password == PASSWORD


@asynccontextmanager
async def sftp_server(folder):
    """Serves `folder / "files"`. Gives the options that a step needs to reach it."""
    key, root = asyncssh.generate_private_key("ssh-ed25519"), folder / "files"
    root.mkdir(parents=True)
    async with asyncssh.listen(
        "127.0.0.1",
        0,
        server_factory=_Login,
        server_host_keys=[key],
        sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(root)),
    ) as listener:
        port, known = listener.get_port(), folder / "known_hosts"
        known.write_bytes(b"[127.0.0.1]:%d " % port + key.export_public_key())
        login = f"username: me, password: {PASSWORD}"
        yield f"host: 127.0.0.1, port: {port}, {login}, known_hosts: {known}"


@contextmanager
def s3_server():
    """Gives a client, and the options that a step needs to reach the bucket."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy-secret"}
    client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **keys)
    client.create_bucket(Bucket="archive")
    try:
        yield (
            client,
            (
                f"bucket: archive, endpoint: '{endpoint}', region: us-east-1,"
                " access_key: dummy, secret_key: dummy-secret"
            ),
        )
    finally:
        server.stop()
        s3_backends.reset()  # Its buckets belong to the process, and would outlive the server.
