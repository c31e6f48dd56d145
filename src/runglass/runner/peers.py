"""What a runner on a shared store tells its operator about the store and the other hosts."""

from runglass.formats import words
from runglass.model.errors import StoreUnreachableError
from runglass.runner.triggers.base import Surroundings

_NAMED = 5


class Peers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._cut_off = False
        self._lacking: set[str] = set()

    async def tick(self, now: int) -> None:
        report = self._around.report
        try:
            lacking = await self._around.lacking()
        except StoreUnreachableError as error:
            if not self._cut_off:
                report(f"{error.message.rstrip('.')}. Reconnecting")
            self._cut_off = True
            return
        if self._cut_off:
            report("Reconnected to the store")
        if lacking - self._lacking:
            names = ", ".join(sorted(lacking)[:_NAMED]) + ", …" * (len(lacking) > _NAMED)
            report(
                f"This host lacks {words.count(len(lacking), 'pipeline')} that others have, and"
                f" leaves their runs to them: {names}. Copy them to"
                f" {self._around.store.home.pipelines}"
            )
        self._cut_off, self._lacking = False, lacking
