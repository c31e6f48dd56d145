"""Files on an SFTP server. Its host key is always checked."""

import asyncio
import posixpath
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast
from urllib.parse import quote

import asyncssh

from runglass.config.expressions import Scope
from runglass.config.file_steps import Sftp
from runglass.engine.failures import StepError, network_error
from runglass.engine.places.base import BLOCK_BYTES, Entry, Place, draft_beside
from runglass.model.status import Category
from runglass.model.transactions import to_wire

T = TypeVar("T")


class SftpPlace(Place):
    protocol = "sftp"

    def __init__(self, config: Sftp, scope: Scope, start: Path) -> None:
        self._config, self._scope, self._start = config, scope, start
        self._host, self._user = config.host.text(scope), config.username.text(scope)
        port = config.port.text(scope)
        if not (port.isdecimal() and 0 < int(port[:6]) <= 65535):
            raise StepError(f"{port!r} is not a port", "expression")
        self._port = int(port)
        self._login_folder = "/"
        self._connection: asyncssh.SSHClientConnection | None = None
        self._client: asyncssh.SFTPClient

    def url(self, path: str) -> str:
        host = f"[{self._host}]" if ":" in self._host else self._host
        place = quote(to_wire(self.absolute(path)))
        return f"sftp://{quote(self._user, safe='')}@{host}:{self._port}{place}"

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
        try:
            async with asyncio.timeout(seconds):
                # A name that is not UTF-8 must not spoil the listing of its whole folder.
                self._client = await connection.start_sftp_client(path_errors="surrogateescape")
                self._login_folder = str(await self._client.realpath("."))
        except BaseException:
            connection.abort()
            raise
        self._connection = connection

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
            await connection.wait_closed()

    async def list(self, folder: str, *, deep: bool) -> list[Entry]:
        entries, names = [], aiter(self._client.scandir(folder or "."))
        while found := await self._in_time(anext(names, None)):
            name, about = str(found.filename), found.attrs
            if name in (".", "..") or "/" in name:
                continue
            if about.type == asyncssh.FILEXFER_TYPE_DIRECTORY:
                entries += await self.list(f"{folder}{name}/", deep=True) if deep else []
                continue
            if about.type == asyncssh.FILEXFER_TYPE_SYMLINK:
                # A listing describes the link itself.
                with suppress(asyncssh.SFTPNoSuchFile):
                    about = await self._in_time(self._client.stat(folder + name))
            if about.type in (asyncssh.FILEXFER_TYPE_REGULAR, asyncssh.FILEXFER_TYPE_UNKNOWN):
                entries.append(Entry(folder + name, about.size or 0, (about.mtime or 0) * 1000))
        return entries

    async def download(self, path: str, target: IO[bytes]) -> None:
        async with self._opened(path, "rb") as source:
            while block := cast(bytes, await self._in_time(source.read(BLOCK_BYTES))):
                target.write(block)

    async def upload(self, path: str, source: IO[bytes]) -> None:
        folder, draft = posixpath.dirname(path), draft_beside(path)
        if folder and not await self._in_time(self._client.isdir(folder)):
            await self._in_time(self._client.makedirs(folder, exist_ok=True))
        try:
            async with self._opened(draft, "wb") as target:
                while block := source.read(BLOCK_BYTES):
                    await self._in_time(target.write(block))
            await self.rename(draft, path)
        except asyncssh.SFTPError:
            with suppress(asyncssh.Error, OSError):
                await self.remove(draft)
            raise

    async def rename(self, path: str, new_path: str) -> None:
        client = self._client
        try:
            await self._in_time(client.posix_rename(path, new_path))
        except asyncssh.SFTPOpUnsupported:
            # The protocol's own rename refuses to replace a file. If an earlier try worked
            # unheard, that file is the only copy, so first see that there is one to replace it.
            await self._in_time(client.stat(path))
            if await self._in_time(client.exists(new_path)):
                await self.remove(new_path)
            await self._in_time(client.rename(path, new_path))

    async def remove(self, path: str) -> None:
        await self._in_time(self._client.remove(path))

    async def _in_time(self, request: Awaitable[T]) -> T:
        """Keep-alives are answered by the SSH server, even while its SFTP process hangs."""
        async with asyncio.timeout(self._config.timeout / 1000):
            return await request

    @asynccontextmanager
    async def _opened(self, path: str, mode: str) -> AsyncIterator[asyncssh.SFTPClientFile]:
        file = await self._in_time(self._client.open(path, mode))
        try:
            yield file
        except asyncssh.SFTPError:
            with suppress(asyncssh.Error, OSError):
                await self._in_time(file.close())
            raise
        # A server may report a failed write only now. After a time-out, the connection goes.
        await self._in_time(file.close())

    def explain(self, error: Exception) -> StepError | None:
        if isinstance(error, asyncssh.PermissionDenied):
            return StepError("the login was refused", "denied", Category.AUTHENTICATION, fatal=True)
        if isinstance(error, asyncssh.HostKeyNotVerifiable):
            message = "the server's host key is not a known one. Add it to known_hosts"
            return StepError(message, "certificate", fatal=True)
        if isinstance(error, asyncssh.KeyImportError | asyncssh.KeyEncryptionError):
            return StepError(f"cannot use the private key: {error}", "denied", fatal=True)
        if isinstance(error, FileNotFoundError | PermissionError):
            return StepError(f"{error.filename}: {error.strerror}", "not_found", fatal=True)
        lost = asyncssh.SFTPConnectionLost | asyncssh.SFTPNoConnection
        if isinstance(error, asyncssh.SFTPError) and not isinstance(error, lost):
            missing = isinstance(error, asyncssh.SFTPNoSuchFile | asyncssh.SFTPNoSuchPath)
            kind = "not_found" if missing else "denied"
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
