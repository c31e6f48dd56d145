"""Numbering a failure's cause as its run ends, so that grouping failures reads only an index."""

import re
from hashlib import blake2b

from runglass.formats import calls, words
from runglass.formats.patterns import endpoint, generalise
from runglass.formats.troubles import trouble_in, without_address
from runglass.model.errors import NotFoundError
from runglass.model.events import RunFinished
from runglass.model.status import Category
from runglass.model.transactions import Transaction
from runglass.store import transactions
from runglass.store.sql import Sql

_QUOTED_BYTES = 16 * 1024
_WHOLE_HOST = (429, 502, 503, 504)
"""Answers that are about the host, whichever of its addresses was called."""
_PARTICULARS = re.compile(
    r"^[\d,]+ items? failed in [^:]+: |\. Evidence: .*|\. Choose from .*?(?= \(at |$)", re.S
)


def number(sql: Sql, run_id: int, end: RunFinished) -> int:
    call = _failed_call(sql, run_id, end.failed_call)
    remote = words.host(call.request.url).lower() if call else ""
    remote = remote.encode(errors="replace").decode()
    error = _PARTICULARS.sub("", end.error or "")
    if call and remote:
        traits = [remote, *_of_call(call, error)]
    elif end.category is Category.RUNNER:
        traits = [generalise(error)]
    else:
        # "Exited with code 1" in two jobs is no sign of one cause.
        name = sql.value(
            "SELECT name FROM labels WHERE id = (SELECT label_id FROM runs WHERE id = :id)",
            id=run_id,
        )
        traits = [name, generalise(error)]
    # Only a digest is kept, so that pruning a run leaves none of its words behind.
    digest = blake2b(ascii(traits).encode(), digest_size=16).hexdigest()
    found: int = sql.value("SELECT id FROM causes WHERE digest = :d", d=digest) or sql.value(
        "INSERT INTO causes (digest, remote) VALUES (:d, :remote) RETURNING id",
        d=digest,
        remote=remote or None,
    )
    return found


def _failed_call(sql: Sql, run_id: int, n: int | None) -> Transaction | None:
    try:
        return transactions.get(sql, run_id, n, _QUOTED_BYTES) if n else None
    except NotFoundError:
        return None


def _of_call(call: Transaction, error: str) -> list[str]:
    status = call.response.status if call.response else None
    if status is None or status in _WHOLE_HOST:
        reason = without_address(call.error or "", call.request.url)
        trouble = trouble_in(reason)
        return [str(status), trouble.name if trouble else generalise(reason)]
    said = calls.remote_words(call) or call.error or ("" if call.failed else error)
    return [endpoint(call.request.method, call.request.url), str(status), generalise(said)]
