"""Marking failures as dealt with."""

from collections.abc import Collection

from runglass.actions.people import current_user
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.problems import Resolution
from runglass.record.home_secrets import home_masker
from runglass.store import failures
from runglass.store.database import Store

MAX_NOTE_CHARACTERS = 2000


async def resolve(store: Store, run_ids: Collection[int], note: str = "") -> str:
    """Returns what was done, in words."""
    if len(note) > MAX_NOTE_CHARACTERS:
        raise InputError(f"A note can hold at most {MAX_NOTE_CHARACTERS:,} characters")
    masker = home_masker(store.home)
    word = Resolution(times.now(), current_user(), " ".join(masker.text(note).split()) or None)
    resolved, cancelled = await store.commit(failures.resolve, run_ids, word)
    retries = words.count(cancelled, "scheduled retry", "scheduled retries")
    return f"Resolved {words.count(resolved, 'run')}" + (
        f", and called off {retries}." if cancelled else "."
    )


async def reopen(store: Store, run_ids: Collection[int]) -> str:
    return f"Reopened {words.count(await store.commit(failures.reopen, run_ids), 'run')}."
