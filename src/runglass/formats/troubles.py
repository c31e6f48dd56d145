"""Why a connection failed, in one word, however the client worded it."""

import re
from enum import StrEnum

from runglass.formats import words


class Trouble(StrEnum):
    """Each is a pattern, and the first that matches wins."""

    EXPIRED_CERTIFICATE = r"certificate has expired|CERT_HAS_EXPIRED|ERR_CERT_DATE"
    WRONG_CERTIFICATE = r"(?:hostname|address) mismatch|certificate is not valid for"
    UNTRUSTED_CERTIFICATE = (
        r"bad certificate|certificate.verify|self.signed cert|issuer cert|ERR_CERT"
    )
    NOT_TLS = r"wrong.version.number|record.layer"
    HOST_KEY = r"host key"
    LOGIN = r"login was refused"
    REFUSED = r"connection.?refused|ECONNREFUSED|connection attempts|connect call failed"
    DNS = r"name or service|(?:not|to).resolve|nodename|name ?resol|ENOTFOUND|EAI_AGAIN"
    NO_ROUTE = r"is unreachable|no route to|EHOSTUNREACH|ENETUNREACH"
    TIMEOUT = r"timed.out|timeout ?error|(?:read|connect)timeout|no answer|ETIMEDOUT"
    DROPPED = r"connection.?(?:reset|was closed)|disconnected|closed connection|ECONNRESET|hang up"
    TLS = r"\bssl(?:error)?\b(?!:default)|\btls\b|ERR_SSL|ERR_INSECURE"


def trouble_in(error: str, url: str = "") -> Trouble | None:
    text = without_address(error[:2000], url)
    return next((trouble for trouble in Trouble if re.search(trouble, text, re.IGNORECASE)), None)


def without_address(error: str, url: str) -> str:
    """Some clients repeat the path, whose words say nothing about what went wrong."""
    target = words.call_target(url)
    return re.sub(rf"(?<=\s){re.escape(target)}(?=\s|$)", "", error) if target else error
