"""urllib3 connects to a TLS server before `http.client` hears of the request."""

from __future__ import annotations

import sys
import time
from functools import wraps

from .call import hide_frame, pairs
from .on_http_client import call_on
from .scope import harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch(module: Any) -> None:
    original = module.HTTPConnectionPool._make_request

    @wraps(original)
    def make_request(self: Any, conn: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        conn._runglass_began = False
        began = time.perf_counter()
        try:
            return original(self, conn, method, url, *args, **kwargs)
        except BaseException as error:
            hide_frame(error, sys.exc_info()[2])
            with harmless():
                call = None if conn._runglass_began else call_on(conn, method, url)
                if call:
                    call.began_earlier(began)
                    call.never_sent(
                        pairs((kwargs.get("headers") or {}).items()), kwargs.get("body")
                    )
                    call.finish(error)
            raise

    module.HTTPConnectionPool._make_request = make_request
