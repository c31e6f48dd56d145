"""Why a connection failed. libpq gives no code for that, so its words must tell."""

import re

from runglass.config.store_address import StoreAddress
from runglass.model.errors import StoreCrowdedError, StoreRefusedError, StoreUnreachableError

_CROWDED = "too many (?:clients|connections)|connection slots are reserved"
_REFUSED = (
    "password|authentication failed|pg_hba|does not exist|permission denied for|not permitted to"
    "|certificate|does not support SSL|(?:invalid|bad) .*value|unrecognized configuration"
    "|service .*not found"
)
_CROWDED_HINT = "Raise max_connections or the role's limit, or lower concurrency."
_PASSWORD_HINT = "Keep it in ~/.pgpass, or in the address. PGPASSWORD is left to the jobs."


def error_for(address: StoreAddress, reason: str) -> StoreUnreachableError:
    """Words that are not known here count as an outage, which is waited for."""
    message = f"Cannot reach the store {address}: {reason}"
    if re.search(_CROWDED, reason):
        return StoreCrowdedError(message, _CROWDED_HINT)
    if re.search(_REFUSED, reason):
        return StoreRefusedError(message, _PASSWORD_HINT if "password" in reason else None)
    return StoreUnreachableError(message)
