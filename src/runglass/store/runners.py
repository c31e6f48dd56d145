"""What each living runner offers: where it is, its workers, and the pipelines that it has."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from runglass.store import marks, presence
from runglass.store.sql import Sql, number_list

_PREFIX = "runner/"


@dataclass(slots=True)
class Offer:
    host: str
    concurrency: int
    pipelines: list[str] = field(default_factory=list)
    followers: list[str] = field(default_factory=list)
    """Those of them that have an `after` trigger."""
    groups: list[str] = field(default_factory=list)
    """Its notification groups."""


def offers(sql: Sql) -> dict[str, Offer]:
    rows = sql.rows("SELECT name, value FROM marks WHERE name > 'runner/' AND name < 'runner0'")
    made = {name.removeprefix(_PREFIX): value for name, value in rows}
    return {name: Offer(**json.loads(made[name])) for name in presence.alive(sql, made)}


def announce(sql: Sql, name: str, offer: Offer) -> None:
    marks.forget_others(sql, _PREFIX, {f"{_PREFIX}{living}" for living in offers(sql)})
    marks.put(sql, f"{_PREFIX}{name}", json.dumps(asdict(offer)))


def workers_by_host(sql: Sql) -> dict[str, int]:
    """Runners on one host share its limit."""
    ordered = sorted(offers(sql).values(), key=lambda offer: (offer.host, offer.concurrency))
    return {offer.host: offer.concurrency for offer in ordered}


def unserved(sql: Sql, run_ids: Iterable[int]) -> list[int]:
    """Those of the runs that no `serve` on another host would take."""
    served = {name for offer in offers(sql).values() for name in offer.pipelines}
    return [run_id for run_id, name in _installed_names(sql, run_ids).items() if name not in served]


def is_tied_to_host(sql: Sql, run_id: int) -> bool:
    """Its definition is a file outside the home's pipelines/, which other hosts lack."""
    return _installed_names(sql, [run_id]).get(run_id, "") is None


def is_stranded(sql: Sql, run_id: int) -> bool:
    """Whether no living runner would be given this pending run, where hosts share the store."""
    from runglass.store.postgres import delivery

    made = offers(sql).values()
    pipelines = {name for offer in made for name in offer.pipelines}
    return not delivery.reaches(sql, run_id, [offer.host for offer in made], pipelines)


def _installed_names(sql: Sql, run_ids: Iterable[int]) -> dict[int, str | None]:
    """Each run's pipeline, or None if that is a file from elsewhere."""
    rows = sql.rows(
        "SELECT runs.id, name, path FROM runs JOIN labels ON labels.id = label_id"
        " JOIN revisions ON pipeline = name AND number = revision"
        f" WHERE runs.id IN ({number_list(run_ids)})"
    )
    return {run_id: None if path.startswith("/") else name for run_id, name, path in rows}
