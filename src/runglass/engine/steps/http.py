"""`http`: a call for each item, and for each page."""

from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import httpx2

from runglass.config.expressions import ExpressionError
from runglass.config.sandbox import as_text
from runglass.engine.failures import StepError
from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task
from runglass.engine.web.client import Reply, WebClient
from runglass.engine.web.credentials import Credentials
from runglass.engine.web.requests import Draft, draft_request
from runglass.formats import jsonvalues, media
from runglass.model.errors import InputError
from runglass.model.payloads import JSON_TYPE
from runglass.model.status import Category, Level
from runglass.model.transactions import from_wire


class HttpStep(Handler):
    async def open(self, resources: AsyncExitStack) -> None:
        self._http = given(self.context.definition.http)
        self.parallel = self._http.parallel
        self._client = await resources.enter_async_context(WebClient(self.context, self._http))
        self._credentials = Credentials(self.context, self._http.auth, self._client)

    async def handle(self, task: Task) -> None:
        context, http = self.context, self._http
        draft = draft_request(task, http)
        if http.is_write and context.run.dry_run:
            task.call = self._client.record_unsent(await self._credentials.added_to(draft, task, 1))
            return
        seen: set[httpx2.URL] = set()
        while True:
            seen.add(draft.url)
            send = partial(self._send, task, draft)
            reply = await (task.write(send) if http.is_write else context.attempt(send))
            body, media_type = _parsed(reply)
            response = _described(reply)
            task.result(body, reply.body, media_type, response=response)
            scope = task.scope | {"body": body, "response": response}
            try:
                following = self._next_page(draft, reply, scope)
            except (httpx2.InvalidURL, UnicodeError) as error:
                raise StepError(f"The next page's URL is not valid: {error}", "format") from None
            if following is None:
                return
            if following in seen:
                raise StepError(f"Page {len(seen)} leads back to an earlier page", "limit")
            if len(seen) >= http.max_pages:
                raise StepError(
                    f"There are more than {http.max_pages:,} pages (max_pages)", "limit"
                )
            draft = draft.moved_to(following)

    async def _send(self, task: Task, draft: Draft, attempt: int) -> Reply:
        try:
            request = await self._credentials.added_to(draft, task, attempt)
        except ExpressionError as error:
            raise StepError(str(error), "expression", not_applied=True) from None
        try:
            reply = await self._client.exchange(request, self._http.accept, attempt)
        except StepError as error:
            if error.type == "401" and self._credentials.forget_token(request):
                error.category, error.wait_ms = Category.AUTHENTICATION, 0
            raise
        task.call = reply.call
        return reply

    def _next_page(self, draft: Draft, reply: Reply, scope: dict[str, Any]) -> httpx2.URL | None:
        http = self._http

        def on_missing(reason: str) -> None:
            # A misspelt field looks just like a last page, so the log tells which it was.
            self.context.log(Level.INFO, f"No next page: {reason}", reply.call)

        if http.cursor:
            cursor = http.cursor.value.value_or_none(scope, on_missing)
            done = cursor is None or cursor is False or cursor == ""
            return None if done else draft.url.copy_set_param(http.cursor.param, as_text(cursor))
        if http.next is None:
            return None
        if http.next.source == "link":
            link = scope["response"]["links"].get("next")
        else:
            link = http.next.value_or_none(scope, on_missing)
        return reply.url.join(as_text(link)) if link else None


def _parsed(reply: Reply) -> tuple[Any, str]:
    """The body for expressions, and the media type of its payload."""
    declared = reply.response.headers.get("content-type", "")
    if not reply.body:
        return None, "text/plain"
    says_json = "json" in media.essence(declared)
    if says_json or media.shape_of(reply.body, declared) is media.Shape.JSON:
        try:
            return jsonvalues.loads(reply.body), JSON_TYPE
        except InputError:
            # Passed on as text, under a type that doesn't promise otherwise.
            declared = "text/plain" if says_json else declared
    return media.decode(reply.body, declared), declared[:200] or "text/plain"


def _described(reply: Reply) -> dict[str, Any]:
    response = reply.response
    return {
        "status": response.status_code,
        "headers": {from_wire(k).lower(): from_wire(v) for k, v in response.headers.raw},
        "links": {
            relation: link["url"]
            for link in response.links.values()
            for relation in link.get("rel", "").lower().split()
        },
    }
