"""Whether a later run has written a record that a retry is about to write."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from runglass.model.operations import WriteState
from runglass.store.sql import Sql, number_list


class Rival(NamedTuple):
    run: int
    step: str
    item: str
    state: WriteState

    def competes_with(self, step: str, steps: Collection[str]) -> bool:
        """A step that is not among `steps` may be this one under another name."""
        return self.step == step or self.step not in steps

    def __str__(self) -> str:
        verb = "has since written" if self.state is WriteState.DONE else "may since have written"
        return f"Run {self.run} {verb} an item named {self.item}"


def _with_carrier(entry: str) -> str:
    """A record in a file shares that file's fate."""
    return (
        f"writes AS {entry} JOIN writes AS {entry}_sent ON {entry}_sent.ledger = {entry}.ledger"
        f" AND {entry}_sent.identity"
        f" = CASE WHEN {entry}.state = 'enclosed' THEN {entry}.note ELSE {entry}.identity END"
    )


def rivals(
    sql: Sql, records: Iterable[tuple[str, str]], since: int, own_runs: Collection[int]
) -> Iterator[Rival]:
    """What other runs after `since` have sent, or may have, of these identities and subjects."""
    sent = (
        "SELECT other.run_id, other.step, other_sent.item, other_sent.state"
        f" FROM {_with_carrier('other')} WHERE other_sent.state != 'rejected'"
        f" AND other.run_id > :since AND other.run_id NOT IN ({number_list(own_runs)})"
    )
    query = (
        f"{sent} AND other.identity = :identity AND other.subject IS NOT NULL"
        f" UNION {sent} AND other.subject = :subject AND other.subject > ''"
    )
    for identity, subject in records:
        for run, step, item, state in sql.rows(
            query, since=since, identity=identity, subject=subject
        ):
            yield Rival(run, step, item, WriteState(state))


def unwritten(sql: Sql, ledger: str, runs: Collection[int]) -> dict[str, list[tuple[str, str]]]:
    """The identities and subjects that these runs tried to write and did not, by step."""
    found: dict[str, list[tuple[str, str]]] = {}
    for step, identity, subject in sql.rows(
        f"SELECT own.step, own.identity, own.subject FROM {_with_carrier('own')}"
        f" WHERE own.ledger = :ledger AND own.run_id IN ({number_list(runs)})"
        " AND own.subject IS NOT NULL AND own_sent.state != 'done'",
        ledger=ledger,
    ):
        found.setdefault(step, []).append((identity, subject))
    return found
