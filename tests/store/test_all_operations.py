import random

import pytest

from runglass.model import filters, times
from runglass.model.operations import Outcome
from runglass.store import all_operations
from tests.support.factories import add_run
from tests.support.orders import operations, order_run


def wanted(terms):
    return filters.parse(terms, choices=filters.OPERATION_CHOICES)


@pytest.mark.parametrize(
    ("terms", "items"),
    [
        ("", "late 50%_off ORD-2 ORD-1 old"),
        ("status:failed", "ORD-2"),
        ("status!=processed", "50%_off ORD-2"),
        ("status:needs_review,processed stock", "50%_off"),
        ("status:failed status:waiting", ""),
        ("env:staging", "ORD-1"),
        ("step:PUSH type:http", "ORD-2 ORD-1"),
        ("step!=push", "late 50%_off old"),
        ("item:%_", "50%_off"),
        ("item:ord-1,old", "ORD-1 old"),
        ("error:reject", "ORD-2"),
        ("error!=refused order", "ORD-1"),
        ("is:unresolved", "ORD-2"),
        ("problem:1", "ORD-2"),
        ("id:2", "ORD-1"),
        ("since:90m", "late 50%_off old"),
        ("until:90m", "ORD-2 ORD-1"),
    ],
)
async def test_filters(store, terms, items):
    now = times.now()
    long_ago = now - 9 * times.DAY
    await add_run(store, at=long_ago, took=9 * times.DAY, fill=operations("old", time=now))
    await order_run(store, "ORD-1", at=now - 3 * times.HOUR, environment="staging")
    await order_run(store, "ORD-2", at=now - 2 * times.HOUR, failed=True)
    await add_run(store, "stock", fill=operations("50%_off", outcome=Outcome.NEEDS_REVIEW))
    await add_run(store, fill=operations("late"))
    found = await store.read(all_operations.page, wanted(terms), 99)
    assert [listed.operation.item for listed in found] == items.split()
    shares = await store.read(all_operations.shares, wanted(terms), 99)
    assert await store.read(all_operations.of_shares, wanted(terms), shares, 0, 99) == found


@pytest.mark.parametrize("size", [1, 2, 7])
async def test_pages_give_each_operation_once(store, size):
    chance, expected = random.Random(size), []
    for number in range(1, 25):
        at, items = chance.randrange(1, 4), [f"{number}-{n}" for n in range(chance.randrange(6))]
        await add_run(store, at=at, fill=operations(*items))
        expected += [(at, number, item) for item in items]
    found = []
    while page := await store.read(
        all_operations.page, wanted(""), size, found[-1].position if found else None
    ):
        assert len(page) <= size
        found += page
    assert [one.operation.item for one in found] == [item for *_, item in sorted(expected)[::-1]]
