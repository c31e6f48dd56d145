import pytest

from runglass.notify import wake
from tests.support.notifying import Post, mail_server


@pytest.fixture
async def post(store, monkeypatch):
    """Delivery happens only on its turns, so no helper is started."""
    monkeypatch.setattr(wake, "_start", lambda *_: None)
    post = Post(store)
    async with post.notifier:
        yield post


@pytest.fixture
def mailbox():
    with mail_server() as mailbox:
        yield mailbox
