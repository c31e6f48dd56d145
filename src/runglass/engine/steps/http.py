"""`http`: a call for each item, and for each page."""

from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import httpx2

from runglass.config.expressions import ExpressionError
from runglass.config.sandbox import MissingFieldError, as_text
from runglass.engine.failures import StepError
from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task
from runglass.engine.web import fields
from runglass.engine.web.client import Reply, WebClient
from runglass.engine.web.credentials import Credentials
from runglass.engine.web.requests import Draft, draft_request, resolved
from runglass.formats import jsonvalues, media
from runglass.formats.near_misses import is_near_miss
from runglass.model.errors import InputError
from runglass.model.payloads import JSON_TYPE
from runglass.model.status import Category, Level
from runglass.model.transactions import from_wire


class HttpStep(Handler):
    async def open(self, resources: AsyncExitStack) -> None:
        self._http = given(self.context.definition.http)
        self.parallel = self._http.parallel
        self._has_paged = False
        self._client = await resources.enter_async_context(WebClient(self.context, self._http))
        self._credentials = Credentials(self.context, self._http.auth, self._client)

    async def handle(self, task: Task) -> None:
        context, http = self.context, self._http
        draft = draft_request(task, http)
        if context.is_rehearsed:
            task.call = self._client.record_unsent(await self._credentials.added_to(draft, task, 1))
            task.stand_in()
            return
        seen: set[httpx2.URL] = set()
        while True:
            seen.add(draft.url)
            send = partial(self._send, task, draft)
            reply = await (
                task.write(send, self._target(task, draft), wait=self._client.pacer.approach)
                if http.is_write
                else context.attempt(send)
            )
            body, data, media_type = _parsed(reply)
            response = _described(reply)
            task.result(body, data, media_type, response=response)
            scope = task.scope | {"body": body, "response": response}
            following = self._next_page(draft, reply, scope)
            if following is None:
                return
            self._has_paged = True
            if following in seen:
                raise StepError(f"Page {len(seen)} leads back to an earlier page", "limit")
            if len(seen) >= http.max_pages:
                raise StepError(
                    f"There are more than {http.max_pages:,} pages (max_pages)", "limit"
                )
            draft = draft.moved_to(following)

    def _target(self, task: Task, draft: Draft) -> str | None:
        if self.context.definition.idempotent:
            return None
        return task.idempotency_key if self._http.idempotency_key else f"{draft.method} {draft.url}"

    async def _send(self, task: Task, draft: Draft, attempt: int) -> Reply:
        try:
            request = await self._credentials.added_to(draft, task, attempt)
        except ExpressionError as error:
            raise StepError(str(error), "expression", not_applied=True) from None
        accept = self._http.accept
        if task.maybe_applied and draft.method == "DELETE":
            accept |= {404, 410}  # That is how the earlier try looks if it worked.
        try:
            reply = await self._client.exchange(request, accept, attempt)
        except StepError as error:
            if error.type == "401" and self._credentials.forget_token(request):
                error.category, error.wait_ms = Category.AUTHENTICATION, 0
            raise
        task.call = reply.call
        return reply

    def _next_page(self, draft: Draft, reply: Reply, scope: dict[str, Any]) -> httpx2.URL | None:
        http = self._http

        def on_missing(reason: ExpressionError) -> None:
            # A misspelt field looks just like a last page, unless it has led to a page before.
            if not self._has_paged and (meant := _meant(reason.__cause__)):
                message = f"The next page is in {meant!r}, and would go unread: {reason}"
                raise StepError(message, "expression", call=reply.call, fatal=True)
            self.context.log(Level.INFO, f"No next page: {reason}", reply.call)

        if http.cursor:
            cursor = http.cursor.value.value_or_none(scope, on_missing)
            done = cursor is None or cursor is False or cursor == ""
            return None if done else draft.url_with(http.cursor.param, as_text(cursor))
        if http.next is None:
            return None
        if http.next.source == "link":
            link = scope["response"]["links"].get("next")
        else:
            link = http.next.value_or_none(scope, on_missing)
        return resolved(reply.url, as_text(link)) if link else None


def _meant(error: BaseException | None) -> str | None:
    """The field that holds a value, under nearly the name of the one that is missing."""
    if isinstance(error, MissingFieldError):
        for name, value in error.holder.items():
            if value and is_near_miss(str(error.field), str(name)):
                return str(name)
    return None


def _parsed(reply: Reply) -> tuple[Any, bytes, str]:
    """The body for expressions, and the data and media type of its payload."""
    declared, data = reply.response.headers.get("content-type", ""), reply.body
    if not data:
        return None, data, "text/plain"
    says_json = "json" in media.essence(declared)
    if says_json or media.shape_of(data, declared) is media.Shape.JSON:
        with suppress(InputError):
            return jsonvalues.loads(data), data, JSON_TYPE
        # JSON should be UTF-8, whatever is declared. Some is really in the declared charset.
        charset = media.charset(declared)
        with suppress(InputError, UnicodeError):
            recoded = data.decode(charset).encode()
            return jsonvalues.loads(recoded), recoded, JSON_TYPE
        # Passed on as text, under a type that doesn't promise otherwise.
        declared = f"text/plain; charset={charset}" if says_json else declared
    return media.decode(data, declared), data, declared[:200] or "text/plain"


def _described(reply: Reply) -> dict[str, Any]:
    response = reply.response
    return {
        "status": response.status_code,
        "headers": {from_wire(k).lower(): from_wire(v) for k, v in response.headers.raw},
        "links": fields.links(response.headers),
    }
