"""What to try, from the facts of a failure."""

import re
from dataclasses import dataclass

from runglass.formats import words
from runglass.model.runs import Run
from runglass.model.status import Category
from runglass.model.transactions import Transaction, header


@dataclass(slots=True, frozen=True)
class _Rule:
    pattern: str
    advice: str


_BY_STATUS = {
    400: "{host} could not use the request. Compare what was sent with what its API expects.",
    401: "{host} did not accept {credential}. Renew it, then retry.",
    403: "{host} knows who is calling, but won't allow this. Check the rights of {credential}.",
    404: "{host} has nothing at this address. Check the URL, and that the record still exists.",
    405: "{host} does not take this method at this address.",
    408: "{host} gave up waiting for the request. Retry.",
    409: "{host} reports a conflict, often a record that is already there. Look before a retry.",
    413: "The request is too large for {host}. Send smaller batches.",
    415: "{host} does not take this Content-Type.",
    422: "{host} refused the data. Correct it at the source or in the mapping, then retry.",
    429: "{host} is limiting the rate of calls. Retry {later}, and lower the step's rate.",
    502: "A gateway could not reach {host}'s own servers. Retry when it is back.",
    503: "{host} is down or overloaded. Retry {later}.",
    504: "A gateway gave up waiting for {host}, which may still have done the work.",
}
_BY_ERROR = (
    _Rule(r"certificate|ssl|tls", "Check the certificate of {host}, or trust its issuer."),
    _Rule(r"refused|connection attempts", "Nothing accepts connections at {host}. Is it up?"),
    _Rule(r"name or service|resolve|nodename|name resol", "Check the spelling and DNS of {host}."),
    _Rule(r"timed? ?out|no answer", "{host} is slow or out of reach. Retry, or allow it longer."),
    _Rule(r"reset|disconnect|closed", "{host} dropped the connection. Check its logs."),
)


def advice_for(run: Run, call: Transaction | None) -> list[str]:
    advice = [text] if call and (text := _for_call(call)) else []
    if run.failure_category is Category.RUNNER:
        advice.append("Check whether the machine restarted or ran out of memory, then retry.")
    elif not advice and run.failure_category is Category.SETUP:
        advice.append("A retry alone won't help: correct what the error names, then retry.")
    if run.unknown_writes:
        advice.append(
            f"Look in the other system for the {words.count(run.unknown_writes, 'write')} of"
            f" unknown outcome, and mark each done or to be sent again: runglass writes {run.id}"
        )
    return advice


def _for_call(call: Transaction) -> str | None:
    response = call.response
    if call.protocol == "http" and response and response.status >= 400:
        general = "{host} failed on its own side. Retry later, or send its owners the curl command."
        text = _BY_STATUS.get(response.status, general if response.status >= 500 else None)
    else:
        rules = (rule for rule in _BY_ERROR if re.search(rule.pattern, call.error or "", re.I))
        text = next((rule.advice for rule in rules), None)
    wait = header(response.headers, "retry-after") if response else None
    sent = [mask.name for mask in call.masks if not mask.place.startswith("response")]
    return text and text.format(
        host=words.host(call.request.url) or "The other system",
        credential=f"the credential {sent[0]}" if sent else "a request without credentials",
        later=f"after {wait} s, as it asks" if wait and wait.isdigit() else "later",
    )
