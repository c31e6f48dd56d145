"""Authenticating an http step's requests."""

import asyncio
import base64
from urllib.parse import quote_plus

from runglass.config.expressions import Scope
from runglass.config.http_step import Auth, OAuth2
from runglass.config.pipeline import templates
from runglass.engine import placement
from runglass.engine.failures import StepError
from runglass.engine.step_context import StepContext
from runglass.engine.task import Task
from runglass.engine.web.client import WebClient
from runglass.engine.web.requests import Draft, form_request
from runglass.formats import jsonvalues
from runglass.model.errors import InputError
from runglass.model.status import Category, Level
from runglass.model.transactions import to_wire

_RENEW_AT_SHARE_OF_LIFE = 0.9


class Credentials:
    def __init__(self, context: StepContext, auth: Auth | None, client: WebClient) -> None:
        self._context = context
        self._auth = auth
        self._client = client
        self._token: bytes | None = None
        self._renew_at = 0.0
        self._renewing = asyncio.Lock()
        if auth:
            context.log(Level.INFO, f"Authenticating with {_described(auth)}")

    async def added_to(self, draft: Draft, task: Task, attempt: int) -> Draft:
        auth, scope = self._auth, task.scope
        if auth is None or not draft.trusted:
            return draft
        if key := auth.api_key:
            value = key.value.text(scope)
            if not key.query:
                return draft.with_header(key.header, placement.header_value(key.header, value))
            return (
                draft if key.query in draft.url.params else draft.with_query([(key.query, value)])
            )
        if auth.basic:
            credential = _basic(auth.basic.username.text(scope), auth.basic.password.text(scope))
        elif auth.bearer:
            credential = _bearer(auth.bearer.text(scope))
        else:
            assert auth.oauth2 is not None
            credential = await self._current_token(auth.oauth2, attempt)
        return draft.with_header("Authorization", credential)

    def forget_token(self, refused: Draft) -> bool:
        """After a 401. Returns whether a new token can be had."""
        if refused.headers.get("Authorization") == self._token:
            self._token = None
        return bool(self._auth and self._auth.oauth2 and refused.trusted)

    async def _current_token(self, oauth: OAuth2, attempt: int) -> bytes:
        async with self._renewing:
            if self._token is None or self._context.run.pace.clock() >= self._renew_at:
                try:
                    self._token = await self._fetch_token(oauth, self._context.run.scope, attempt)
                except StepError as error:
                    # Whatever became of the token request, the step's own was never sent.
                    error.not_applied = True
                    if error.category is Category.SETUP and error.type != "expression":
                        error.category, error.fatal = Category.AUTHENTICATION, True
                    raise
            return self._token

    async def _fetch_token(self, oauth: OAuth2, scope: Scope, attempt: int) -> bytes:
        client = (oauth.client_id.text(scope), oauth.client_secret.text(scope))
        optional = {"scope": oauth.scope, "audience": oauth.audience}
        fields = [("grant_type", "client_credentials")]
        fields += [(name, value.text(scope)) for name, value in optional.items() if value]
        if oauth.send_in == "body":
            fields += zip(("client_id", "client_secret"), client, strict=True)
        request = form_request(placement.url(oauth.token_url, scope)[0], fields)
        if oauth.send_in == "header":
            request = request.with_header("Authorization", _basic(*map(quote_plus, client)))
        reply = await self._client.exchange(request, range(200, 300), attempt)
        try:
            answer = jsonvalues.loads(reply.body)
            token, life = str(answer["access_token"]), float(answer.get("expires_in") or "inf")
        except (InputError, KeyError, TypeError, ValueError):
            raise StepError(
                "The token reply has no access_token", "format", call=reply.call
            ) from None
        run = self._context.run
        run.declare_secret("ACCESS_TOKEN", token)
        self._renew_at = run.pace.clock() + life * 1000 * _RENEW_AT_SHARE_OF_LIFE
        self._context.log(Level.INFO, "Got an access token", reply.call)
        return _bearer(token)


def _bearer(token: str) -> bytes:
    return placement.header_value("Authorization", f"Bearer {token}")


def _basic(username: str, password: str) -> bytes:
    return b"Basic " + base64.b64encode(to_wire(f"{username}:{password}"))


def _described(auth: Auth) -> str:
    kinds = {
        "bearer": "a bearer token",
        "basic": "a user name and password",
        "api_key": "an API key",
        "oauth2": "OAuth2 client credentials",
    }
    names = sorted({name for template in templates(auth) for name in template.secrets})
    return kinds[auth.one_of(*kinds)] + (f" ({', '.join(names)})" if names else "")
