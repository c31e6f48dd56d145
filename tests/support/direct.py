"""Looking into a store from code that can't await, whichever kind of database it is."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from runglass.store.database import Store


def blocking(home, query, *arguments, write=False, address=None):
    async def ask():
        async with Store(home, address=address) as store:
            return await (store.write if write else store.read)(query, *arguments)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: asyncio.run(ask())).result()


def rows(home, statement, **values):
    return blocking(home, lambda sql: sql.rows(statement, **values))


def change(home, statement, **values):
    return blocking(home, lambda sql: sql.execute(statement, **values), write=True)
