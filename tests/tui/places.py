"""A store with something on every screen, and the keys that lead to each."""

from runglass.model.status import Status
from runglass.notify import wake
from tests.support.factories import add_run
from tests.support.notifying import Post, configure, hook
from tests.tui.shop import SYNC, Shop

ROUTES = {
    "history": "",
    "problems": "2",
    "operations": "3",
    "notifications": "4",
    "pipelines": "5",
    "dashboard": "6",
    "logs": "enter",
    "payloads": "enter 2",
    "transactions": "enter 3",
    "summary": "enter 4",
    "search": "S A enter",
    "comparison": "d",
    "definition": "v",
    "journal": "J",
    "delivery": "4 enter",
    "retry dialog": "r",
    "run dialog": "5 r",
}


async def furnish(engine, monkeypatch):
    """The newest run failed on a write of unknown outcome. No other process is started."""
    monkeypatch.setattr(wake, "_start", lambda *_: None)
    store, shop = engine.store, Shop(engine)
    configure(store.home, hook(engine.server))
    text, post = SYNC.replace("continue", "fail"), Post(store)
    async with post.notifier:
        await add_run(store, "queued", Status.PENDING)
        await shop.run({}, text)
        await shop.run({"A-2": 500}, text)
        await post.turn()


async def go_to(user, place):
    await user.press(*["escape"] * 4, "1", *ROUTES[place].split())
    await user.waits(lambda: user.app.screen.place == place)
