import random

from runglass.model import filters, times
from runglass.model.status import Kind, Status, Trigger
from runglass.store import history, runs
from tests.support.factories import add_run

FILTERS = {
    "": lambda run: True,
    "ORDER": lambda run: "order" in run.name.lower(),
    "%": lambda run: "%" in run.name,
    "straße": lambda run: run.name == "STRASSE 5%",
    "pipeline:order-sync status:failed,warnings": lambda run: (
        run.name == "order-sync" and run.status in ("failed", "warnings")
    ),
    "env!=Staging trigger:cron": lambda run: run.environment != "staging" and run.trigger == "cron",
    "kind:sync group:shop status!=success": lambda run: (
        run.kind == "sync" and run.group == "shop" and run.status != "success"
    ),
    "is:unresolved": lambda run: run.status in ("failed", "warnings", "stopped"),
    "is!=unresolved since:1970-01-01T00:00:20Z": lambda run: (
        run.status == "success" and run.queued_at >= 20_000
    ),
    "is!=resolved is!=active,retried remote!=a.example order": lambda run: (
        "order" in run.name.lower()
    ),
    "is!=unresolved is!=unresolved env:staging": lambda run: (
        run.status == "success" and run.environment == "staging"
    ),
    "17": lambda run: run.id == 17,
    "nothing-like-it": lambda run: False,
}


async def test_pages_and_counts_agree_with_a_plain_reading_of_each_filter(store):
    dice = random.Random(1)
    made = [
        await add_run(
            store,
            dice.choice(["order-sync", "Back-Orders", "STRASSE 5%"]),
            dice.choice([Status.SUCCESS, Status.FAILED, Status.WARNINGS, Status.STOPPED]),
            at=dice.randrange(40) * 1000,
            environment=dice.choice(["production", "staging"]),
            trigger=dice.choice([Trigger.CRON, Trigger.MANUAL]),
            kind=dice.choice([Kind.SYNC, Kind.REPORT]),
            group=dice.choice(["shop", None]),
        )
        for _ in range(150)
    ]
    made.sort(key=lambda run: run.position, reverse=True)
    for text, holds in FILTERS.items():
        wanted, expected, paged = filters.parse(text), list(filter(holds, made)), []
        while page := await store.read(
            history.page, wanted, 7, older_than=paged[-1].position if paged else None
        ):
            paged += page
        assert paged == expected, text
        assert await store.read(history.count, wanted) == len(expected)
        oldest = await store.read(history.page, wanted, 5, newer_than=history.BEFORE_ALL)
        assert oldest == expected[-5:]
        totals = await store.read(history.totals, wanted, 0, times.DAY)
        assert sum(totals.values()) == len(expected)
        for place, run in list(enumerate(expected))[::20]:
            assert await store.read(history.position_at, wanted, place) == run.position
            assert await store.read(history.count, wanted, newer_than=run.position) == place


async def test_the_score_is_the_share_of_time_not_lost(store):
    assert await store.read(runs.score, "job") is None
    await add_run(store, took=3000)
    await add_run(store, status=Status.FAILED, took=1000)
    assert await store.read(runs.score, "job") == 75
