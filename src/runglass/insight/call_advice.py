"""What to try about a call that failed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from runglass.formats import jsonvalues, words
from runglass.formats.troubles import Trouble, trouble_in
from runglass.insight.failure import Failure
from runglass.model.errors import InputError
from runglass.model.summary import Claim
from runglass.model.transactions import Transaction, header
from runglass.store import reach
from runglass.store.sql import Sql

_MAX_FIELDS = 3
_MEND_THE_DATA = "Correct it at the source or in the mapping, then retry."
_BY_STATUS = {
    400: "{host} could not use the request. Compare what was sent with what its API expects.",
    403: "{host} knows who is calling, but won't allow this. Check the rights of {credential}.",
    404: "{host} has nothing at {path}. Check the address, and that the record still exists.",
    405: "{host} does not take {method} at {path}. Check the method and the address.",
    407: "The proxy wants credentials. Check the proxy's URL in the job's environment.",
    408: "{host} gave up waiting for the request. Retry.",
    409: "{host} reports a conflict, often a record that is already there. Look before a retry.",
    410: "{host} has removed {path} for good. Look in its API's change log for what replaces it.",
    413: "The request, of {size}, is too large for {host}. Send smaller batches.",
    415: "{host} does not take {sent_type}. Send the Content-Type that its API asks for.",
    422: "{host} refused the data. " + _MEND_THE_DATA,
    429: "{host} is limiting the rate of calls. Retry {later}, and {slow_down}.",
    502: "A gateway could not reach the servers behind {host}. Retry when they are back.",
    503: "{host} is down or overloaded. Retry {later}.",
    504: "A gateway gave up waiting for {host}, which may still have done the work.",
}
_BY_CLASS = {
    3: "{host} now sends this call to {location}. Use that address.",
    4: "{host} refused the request. Sent unchanged, it would be refused again.",
    5: "{host} failed on its own side. Retry later, or send its owners the curl command.",
}
_BY_TROUBLE = {
    Trouble.EXPIRED_CERTIFICATE: "The certificate of {host} has expired. Its owners must renew it.",
    Trouble.WRONG_CERTIFICATE: "The certificate of {host} is for another name. Check the URL.",
    Trouble.UNTRUSTED_CERTIFICATE: (
        "This machine does not trust the certificate of {host}."
        " If it is self-signed or a private authority's, {trust}."
    ),
    Trouble.NOT_TLS: "{host} does not speak TLS. Check the port, and whether the URL means http.",
    Trouble.HOST_KEY: "Check the host key of {host} with its owners, then add it to known_hosts.",
    Trouble.LOGIN: "{host} refused the login. Check the user name, and the password or key.",
    Trouble.REFUSED: "Nothing accepts connections at {host}. Check that it is up, and the port.",
    Trouble.DNS: "Check the spelling and DNS of {host}.",
    Trouble.NO_ROUTE: "This machine has no route to {host}. Check the network or VPN.",
    Trouble.TIMEOUT: "No answer came from {host} in time. If it is only slow, {wait_longer}.",
    Trouble.DROPPED: "The connection was dropped by {host}. Check its logs.",
    Trouble.TLS: "No secure connection could be agreed with {host}. Check its TLS settings.",
}
_FOR_FILES = {
    r"no such file|not found|does not exist": "{path} is not there. Check the path.",
    r"denied|not permitted": "The job may not {method} {path}. Check its permissions.",
}
_NAMED_FIELD = re.compile(
    r"(?:^|[:;] )(?!(?i:error|failed|invalid)\b)([a-z_/][\w./\[\]-]*): "
    r"|\b(?i:field|parameter|property)\b:? ['\"`]([\w.\[\]-]+)['\"`]"
    r"|['\"`]?\b([\w.]+)['\"`]? is (?:a )?(?:required|missing)\b"
)


def advice_for_call(sql: Sql, failure: Failure) -> list[str]:
    call = failure.call
    assert call
    status = call.response.status if call.response else None
    advice = [Claim(text, call=call.n) for text in _sentences(failure, call) if text]
    is_outage = status is None or status >= 500
    if call.failed and is_outage and call.protocol != "file" and words.host(call.request.url):
        advice.append(_others(sql, failure, call))
    return list(advice)


def advice_for_trouble(failure: Failure, trouble: Trouble) -> str:
    ours = failure.run.is_pipeline and failure.call
    return _BY_TROUBLE[trouble].format(
        host=failure.host,
        trust="give the step a ca_file" if ours else "add its issuer to the trusted ones",
        wait_longer="raise the step's timeout" if ours else "allow it longer",
    )


def _sentences(failure: Failure, call: Transaction) -> Iterator[str | None]:
    response, facts = call.response, _facts(failure, call)
    if not (response and response.status >= 300 and call.protocol == "http"):
        told = f"{call.error or ''} {response.reason if response else ''}"
        rules = (text for pattern, text in _FOR_FILES.items() if re.search(pattern, told, re.I))
        trouble = trouble_in(told, call.request.url)
        unexplained = "The call did not go through, and its record does not show why."
        text = next(rules, unexplained if call.failed else "").format(**facts)
        yield advice_for_trouble(failure, trouble) if trouble else text
        return
    status = response.status
    is_expired = re.search(r"(?i)expire|revoked", failure.said or "")
    if status == 401 or (status == 403 and is_expired) or _is_bad_client(failure):
        yield _for_credential(failure, call)
    elif status in (400, 422) and (fields := _blamed_fields(failure.said or "", call)):
        yield f"{failure.host} objects to {' and '.join(fields)}. {_MEND_THE_DATA}"
    else:
        yield (_BY_STATUS.get(status) or _BY_CLASS.get(status // 100, "")).format(**facts)
    if "html" in (header(response.headers, "content-type") or "") and (
        status >= 500 or status in (403, 429)
    ):
        server = header(response.headers, "server")
        maker = f" (Server: {words.shorten(server, 40)})" if server else ""
        yield f"The answer is an HTML page{maker}, so it may be a gateway's and not the API's own."


def _facts(failure: Failure, call: Transaction) -> dict[str, str]:
    request, headers = call.request, call.response.headers if call.response else []
    wait, names, ours = header(headers, "retry-after"), _secrets(call), failure.run.is_pipeline
    later = f"after {wait} s, as it asks" if wait and wait.isdigit() else wait and f"after {wait}"
    return {
        "host": failure.host,
        "method": request.method,
        "path": words.shorten(words.call_target(request.url).partition("?")[0], 80),
        "size": words.size(request.body.size),
        "sent_type": header(request.headers, "content-type") or "a body without a type",
        "location": words.shorten(header(headers, "location") or "another address", 120),
        "credential": names[0] if names else "the caller",
        "later": words.shorten(later or "later", 60),
        "slow_down": "lower the step's rate" if ours else "space the calls out",
    }


def _is_bad_client(failure: Failure) -> bool:
    body = failure.call.response.body.data if failure.call and failure.call.response else b""
    return b'"invalid_client"' in body or b'"invalid_grant"' in body


def _secrets(call: Transaction) -> list[str]:
    """The names of those that were sent, declared ones first."""
    sent = (mask.name for mask in call.masks if not mask.place.startswith("response"))
    return sorted(dict.fromkeys(sent), key=lambda name: not name.isupper())


def _for_credential(failure: Failure, call: Transaction) -> str:
    host, run = failure.host, failure.run
    if not (names := _secrets(call)):
        return f"{host} wants credentials, and none were seen in the request. Add them, then retry."
    name = names[0]
    challenge = header(call.response.headers if call.response else [], "www-authenticate")
    expired = "expire" in f"{failure.said} {challenge}".lower()
    verdict = "says that {} has expired" if expired else "did not accept {}"
    if name == "ACCESS_TOKEN" and failure.line_with("Got an access token") is not None:
        what, fix = "a newly issued access token", "Check the OAuth2 client's scope and audience"
    elif not name.isupper():
        what, fix = f"the credential in {name}", "Renew it, then retry"
    elif run.is_pipeline:
        where = f"secrets/{run.environment}.env or the runner's environment"
        what, fix = f"the secret {name}", f"Put a new one in {where}, then retry"
    else:
        what, fix = f"the secret {name}", "Renew it where the job gets it from, then retry"
    return f"{host} {verdict.format(what)}. {fix}."


def _blamed_fields(said: str, call: Transaction) -> list[str]:
    """The fields that the answer names, each with what was sent in it."""
    sent: dict[str, list[Any]] = {}
    with suppress(InputError):
        for key, value in islice(_members(jsonvalues.loads(call.request.body.data)), 5000):
            sent.setdefault(key, []).append(value)
    named = [next(filter(None, found.groups())) for found in _NAMED_FIELD.finditer(said)]
    named = [re.split(r"[./]", name.rstrip("./"))[-1] for name in named]
    blamed = named or [word for word in re.findall(r"\w+", said) if word in sent]

    def described(name: str) -> str:
        if len(values := sent.get(name, [])) == 1:
            value = words.shorten(jsonvalues.dumps(values[0]).decode(errors="replace"), 60)
            return f"the field {name} (sent as {value})"
        return f"the field {name}" + (" (not sent)" if sent and not values else "")

    return [described(name) for name in list(dict.fromkeys(filter(None, blamed)))[:_MAX_FIELDS]]


def _members(value: Any, depth: int = 8) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    if depth and isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _members(member, depth - 1)


def _others(sql: Sql, failure: Failure, call: Transaction) -> Claim:
    """Whether the trouble is this run's alone."""
    host = failure.host
    contacts = reach.contacts(sql, host, call.started_at, failure.run.id)
    if not contacts:
        return Claim(f"No recent run has called {host} since, so its state now is not known.")
    last = contacts[0]
    when = words.moment(last.time)
    if last.status is not None and last.status < 500:
        return Claim(f"{last.name} has reached {host} since, at {when}.", run=last.run)
    stuck = (c.name for c in contacts if c.status is None or c.status >= 500)
    listed = words.listed(list(dict.fromkeys(stuck)), 3)
    return Claim(f"{host} has also failed for {listed}, last at {when}.", run=last.run)
