"""Files on an SFTP server. Its host key is always checked."""

import os
import posixpath
import stat
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import quote

import asyncssh

from runglass.config.expressions import Scope
from runglass.config.file_steps import Sftp
from runglass.engine.failures import StepError, network_error
from runglass.engine.places.base import BLOCK_BYTES, Entry, Place, hidden_beside
from runglass.model.status import Category


class SftpPlace(Place):
    protocol = "sftp"

    def __init__(self, config: Sftp, scope: Scope, start: Path) -> None:
        self._config, self._scope, self._start = config, scope, start
        self._host, self._user = config.host.text(scope), config.username.text(scope)
        port = config.port.text(scope)
        if not port.isdigit():
            raise StepError(f"{port!r} is not a port", "expression")
        self._port = int(port)
        self._login_folder = "/"
        self._connection: asyncssh.SSHClientConnection | None = None
        self._client: asyncssh.SFTPClient

    def url(self, path: str) -> str:
        host = f"[{self._host}]" if ":" in self._host else self._host
        return (
            f"sftp://{quote(self._user, safe='')}@{host}:{self._port}{quote(self.absolute(path))}"
        )

    def absolute(self, path: str) -> str:
        return posixpath.join(self._login_folder, path)

    async def connect(self) -> None:
        if self._connection:
            return
        seconds = self._config.timeout / 1000
        connection = await asyncssh.connect(
            self._host,
            self._port,
            username=self._user,
            connect_timeout=seconds,
            keepalive_interval=seconds / 3,
            keepalive_count_max=3,
            config=None,
            **self._credentials(),
        )
        self._connection = connection
        self._client = await connection.start_sftp_client()
        self._login_folder = str(await self._client.realpath("."))

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
            await connection.wait_closed()

    async def list(self, folder: str, *, deep: bool) -> list[Entry]:
        entries = []
        for found in await self._client.readdir(folder or "."):
            name, about = str(found.filename), found.attrs
            if name in (".", "..") or "/" in name:
                continue
            if not stat.S_ISDIR(about.permissions or 0):
                entries.append(Entry(folder + name, about.size or 0, (about.mtime or 0) * 1000))
            elif deep:
                entries += await self.list(f"{folder}{name}/", deep=True)
        return entries

    async def download(self, path: str, target: IO[bytes]) -> None:
        async with self._client.open(path, "rb") as source:
            while block := cast(bytes, await source.read(BLOCK_BYTES)):
                target.write(block)

    async def upload(self, path: str, source: IO[bytes]) -> None:
        folder, draft = posixpath.dirname(path), hidden_beside(path, f"{os.getpid()}.part")
        if folder and not await self._client.isdir(folder):
            await self._client.makedirs(folder, exist_ok=True)
        async with self._client.open(draft, "wb") as target:
            while block := source.read(BLOCK_BYTES):
                await target.write(block)
        await self.rename(draft, path)

    async def rename(self, path: str, new_path: str) -> None:
        try:
            await self._client.posix_rename(path, new_path)
        except asyncssh.SFTPOpUnsupported:
            # The protocol's own rename refuses to replace a file.
            if await self._client.exists(new_path):
                await self._client.remove(new_path)
            await self._client.rename(path, new_path)

    def explain(self, error: Exception) -> StepError | None:
        if isinstance(error, asyncssh.PermissionDenied):
            return StepError("the login was refused", "denied", Category.AUTHENTICATION, fatal=True)
        if isinstance(error, asyncssh.HostKeyNotVerifiable):
            message = "the server's host key is not a known one. Add it to known_hosts"
            return StepError(message, "certificate", fatal=True)
        if isinstance(error, asyncssh.KeyImportError):
            return StepError(f"cannot use the private key: {error}", "denied", fatal=True)
        if isinstance(error, FileNotFoundError | PermissionError):
            return StepError(f"{error.filename}: {error.strerror}", "not_found", fatal=True)
        lost = asyncssh.SFTPConnectionLost | asyncssh.SFTPNoConnection
        if isinstance(error, asyncssh.SFTPError) and not isinstance(error, lost):
            kind = "not_found" if isinstance(error, asyncssh.SFTPNoSuchFile) else "denied"
            return StepError(error.reason.lower(), kind, not_applied=True)
        return network_error(error) if isinstance(error, asyncssh.Error | OSError) else None

    def _credentials(self) -> dict[str, Any]:
        config, scope = self._config, self._scope
        options: dict[str, Any] = {}
        if config.known_hosts:
            options["known_hosts"] = str(
                self._start / Path(config.known_hosts.text(scope)).expanduser()
            )
        if config.password:
            options |= {"password": config.password.text(scope), "client_keys": None}
        if config.private_key:
            options["client_keys"] = [asyncssh.import_private_key(config.private_key.text(scope))]
        elif config.key_file:
            options["client_keys"] = [self._start / Path(config.key_file.text(scope)).expanduser()]
        return options
