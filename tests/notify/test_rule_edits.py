"""What is waiting to be sent when a rule is edited."""

import pytest

from runglass.config.settings import load_settings
from runglass.model.status import Status
from runglass.notify import expansion
from tests.support.factories import add_run
from tests.support.notifying import clock_passes, configure, hook

WIDER = '{group = "oncall", on = ["failed", "success"]}'


@pytest.mark.parametrize(
    ("edited", "told"),
    [
        (WIDER, ["oncall"]),
        ('{group = "other"}', ["other"]),
        (WIDER + ', {group = "other"}', ["oncall"]),
        ('{group = "oncall"}, {group = "other"}', ["oncall"]),
        ('{group = "oncall", on = "success"}', []),
        ('{group = "oncall", pipeline = "another"}', []),
    ],
)
@pytest.mark.parametrize("crash", [False, True])
async def test_what_the_old_and_the_new_rules_ask_for_is_sent(
    store, server, post, edited, told, crash
):
    home, other = store.home, f'groups.other = ["{hook(server, "/other")}"]'
    await add_run(store, status=Status.FAILED)
    await clock_passes()
    configure(home, hook(server))
    assert await post.turn() == []
    failed = await add_run(store, status=Status.FAILED)
    await add_run(store)
    await clock_passes()
    configure(home, hook(server), rules=edited, more=other)
    if crash:
        await store.write(expansion.adopt_rules, home, load_settings(home))
    assert [(item.run, item.group) for item in await post.turn()] == [(failed.id, g) for g in told]
