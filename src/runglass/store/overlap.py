"""Whether another run has written, or may have, a record that is about to be written."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from runglass.model.operations import WriteState
from runglass.model.runs import Run
from runglass.store import marks
from runglass.store.sql import Sql, number_list

FORGOTTEN = "forgotten/"


class Rival(NamedTuple):
    run: int
    step: str
    item: str | None
    """None if what the run wrote has been pruned."""
    state: WriteState

    def competes_with(self, step: str, steps: Collection[str]) -> bool:
        """A step that is not among `steps` may be this one under another name."""
        return self.step == step or self.step not in steps

    def __str__(self) -> str:
        if self.item is None:
            return f"Run {self.run} may since have written the same items, and is no longer stored"
        verb = "has since written" if self.state is WriteState.DONE else "may since have written"
        return f"Run {self.run} {verb} an item named {self.item}"


class Doubt(NamedTuple):
    """A write of unknown outcome that nobody has settled."""

    identity: str
    run: int
    item: str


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


def doubts(sql: Sql, ledger: str, other_steps: Collection[str]) -> dict[str, Doubt]:
    """By the subject of each record that they carried, leaving out those of `other_steps`."""
    rows = sql.rows(
        "SELECT identity, run_id, item, step, subject FROM writes WHERE ledger = :ledger"
        " AND state IN ('intended', 'unknown') AND idempotent = 0",
        ledger=ledger,
    )
    own = {row[0]: (Doubt(*row[:3]), row[4]) for row in rows if row[3] not in other_steps}
    found = {subject: doubt for doubt, subject in own.values() if subject}
    if own:
        enclosed = sql.rows(
            "SELECT note, subject FROM writes WHERE ledger = :ledger AND state = 'enclosed'"
            " AND subject > '' AND note IN (SELECT identity FROM writes WHERE ledger = :ledger"
            " AND state IN ('intended', 'unknown'))",
            ledger=ledger,
        )
        found |= {subject: own[file][0] for file, subject in enclosed if file in own}
    return found


def forgotten_rival(sql: Sql, run: Run, accepted: int = 0) -> Rival | None:
    """A run that wrote after this one's records were read, and can no longer be compared."""
    last = _last_forgotten(sql, run.name, run.environment)
    return Rival(last, "", None, WriteState.UNKNOWN) if last > max(run.read_by, accepted) else None


def note_forgetting(sql: Sql, run: Run) -> None:
    """Before a run's ledger goes: `rivals` can no longer clear the retry of an older one."""
    sent = "SELECT 1 FROM writes WHERE ledger = :ledger AND state NOT IN ('rejected', 'enclosed')"
    if sql.row(f"{sent} LIMIT 1", ledger=run.ledger):
        mark_forgotten(sql, run.name, run.environment, run.id)


def mark_forgotten(sql: Sql, name: str, environment: str, run_id: int) -> None:
    if _last_forgotten(sql, name, environment) < run_id:
        marks.put(sql, f"{FORGOTTEN}{name}/{environment}", run_id)


def _last_forgotten(sql: Sql, name: str, environment: str) -> int:
    return int(marks.get(sql, f"{FORGOTTEN}{name}/{environment}") or 0)
