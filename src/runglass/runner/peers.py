"""Telling the operator of a runner which pipelines only other hosts have."""

from runglass.formats import words
from runglass.runner.triggers.base import Surroundings

_NAMED = 5


class Peers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._lacking: set[str] = set()

    async def tick(self, now: int) -> None:
        lacking = await self._around.lacking()
        if lacking - self._lacking:
            names = ", ".join(sorted(lacking)[:_NAMED]) + ", …" * (len(lacking) > _NAMED)
            self._around.report(
                f"This host lacks {words.count(len(lacking), 'pipeline')} that others have, and"
                f" leaves their runs to them: {names}. Copy them to"
                f" {self._around.store.home.pipelines}"
            )
        self._lacking = lacking
