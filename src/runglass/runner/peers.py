"""Telling the operator of a runner what only other hosts have."""

from runglass.formats import words
from runglass.runner.triggers.base import Surroundings

_NAMED = 5


class Peers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._said: dict[str, set[str]] = {}

    async def tick(self, now: int) -> None:
        home = self._around.store.home
        pipelines = await self._around.lacking("pipelines")
        groups = await self._around.lacking("groups")
        self._say("pipeline", pipelines, f"their runs to them. Copy them to {home.pipelines}")
        self._say("group", groups, f"all notifications to them. Add them to {home.settings}")

    def _say(self, kind: str, lacking: set[str], left: str) -> None:
        if lacking - self._said.get(kind, set()):
            names = words.listed(sorted(lacking), _NAMED)
            counted = words.count(len(lacking), kind)
            self._around.report(
                f"This host lacks {counted} that others have ({names}), and leaves {left}"
            )
        self._said[kind] = lacking
