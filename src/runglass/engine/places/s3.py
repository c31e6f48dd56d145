"""Objects in an S3 bucket, or in a service with the same interface."""

import mimetypes
import os
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cache
from typing import IO, Any
from urllib.parse import quote

import aiohttp
from aiobotocore.config import AioConfig
from aiobotocore.session import get_session
from botocore import exceptions

from runglass.config.expressions import Scope
from runglass.config.file_steps import S3
from runglass.engine.failures import StepError, network_error
from runglass.engine.places.base import BLOCK_BYTES, Entry, Place
from runglass.model import times
from runglass.model.status import Category

MAX_OBJECT_BYTES = 5 * 1024**3

_REFUSED_LOGINS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")
# S3 asks for these to be tried again, though they come as a 400 or a 409.
_PASSING = ("RequestTimeout", "OperationAborted", "ConditionalRequestConflict", "SlowDown")
_LOST = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    aiohttp.ClientError,
    OSError,
)
_session = cache(get_session)


class S3Place(Place):
    protocol = "s3"

    def __init__(self, config: S3, scope: Scope) -> None:
        options = {
            "endpoint_url": config.endpoint,
            "region_name": config.region,
            "aws_access_key_id": config.access_key,
            "aws_secret_access_key": config.secret_key,
        }
        self._options = {name: value.text(scope) for name, value in options.items() if value}
        self._bucket = config.bucket.text(scope)
        self._seconds = config.timeout / 1000
        self._resources = AsyncExitStack()
        self._client: Any = None
        shown = {"Endpoint": "endpoint_url", "Region": "region_name"}
        self.headers = [
            (k, self._options[name]) for k, name in shown.items() if name in self._options
        ]

    def url(self, path: str) -> str:
        return f"s3://{self._bucket}/{quote(path)}"

    async def connect(self) -> None:
        if self._client is None:
            config = AioConfig(
                # Retries are ours, so that each attempt is a transaction.
                retries={"total_max_attempts": 1},
                connect_timeout=self._seconds,
                read_timeout=self._seconds,
                request_checksum_calculation="when_required",
            )
            client = _session().create_client("s3", config=config, **self._options)
            self._client = await self._resources.enter_async_context(client)

    async def close(self) -> None:
        self._client = None
        await self._resources.aclose()

    async def list(self, folder: str, *, deep: bool) -> list[Entry]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=folder, **({} if deep else {"Delimiter": "/"})
        )
        return [
            Entry(found["Key"], found["Size"], times.from_datetime(found["LastModified"]))
            async for page in pages
            for found in page.get("Contents", ())
            if not found["Key"].endswith("/")
        ]

    async def download(self, path: str, target: IO[bytes]) -> None:
        body = (await self._client.get_object(Bucket=self._bucket, Key=path))["Body"]
        async with body:
            while block := await body.read(BLOCK_BYTES):
                target.write(block)

    async def upload(self, path: str, source: IO[bytes]) -> None:
        if os.fstat(source.fileno()).st_size > MAX_OBJECT_BYTES:
            raise StepError("larger than the limit of 5 GiB", "limit", not_applied=True)
        # The client closes what it is given, and another attempt needs the file again.
        with os.fdopen(os.dup(source.fileno()), "rb") as body:
            body.seek(0)
            await self._client.put_object(Bucket=self._bucket, Key=path, Body=body, **_typed(path))

    async def rename(self, path: str, new_path: str) -> None:
        source = {"Bucket": self._bucket, "Key": path}
        await self._client.copy_object(
            Bucket=self._bucket,
            Key=new_path,
            CopySource=source,
            MetadataDirective="REPLACE",
            **_typed(new_path),
        )
        try:
            await self.remove(path)
        except exceptions.ClientError as error:
            # The copy is there for all to see, so this is no refusal of the write.
            failure = self.explain(error)
            raise (replace(failure, not_applied=False) if failure else error) from None

    async def remove(self, path: str) -> None:
        await self._client.delete_object(Bucket=self._bucket, Key=path)

    def explain(self, error: Exception) -> StepError | None:
        if isinstance(error, exceptions.ClientError):
            said = error.response.get("Error", {})
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            message = f"{said.get('Code')}: {said.get('Message')}"
            if said.get("Code") in _REFUSED_LOGINS:
                return StepError(
                    message, "denied", Category.AUTHENTICATION, not_applied=True, fatal=True
                )
            passing = status >= 500 or status in (408, 429) or said.get("Code") in _PASSING
            category = Category.EXTERNAL if passing else Category.SETUP
            kind = {403: "denied", 404: "not_found"}.get(status, str(status))
            return StepError(message, kind, category, not_applied=300 <= status < 500)
        if isinstance(error, _LOST):
            return network_error(error)
        if isinstance(error, exceptions.BotoCoreError | ValueError):
            return StepError(" ".join(str(error).split()), "denied", not_applied=True, fatal=True)
        return None


def _typed(path: str) -> dict[str, str]:
    """S3 guesses no type, and serves an object without one as a download."""
    kind, coding = mimetypes.guess_type(path)
    return {"ContentType": kind} if kind and not coding else {}
