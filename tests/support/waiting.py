"""Tests wait on conditions. The time limit only turns a hang into a failure."""

import asyncio
import inspect


async def until(condition, limit=45):
    """The first true result of `condition`, which may be async."""
    async with asyncio.timeout(limit):
        while True:
            result = condition()
            if inspect.isawaitable(result):
                result = await result
            if result:
                return result
            await asyncio.sleep(0.01)
