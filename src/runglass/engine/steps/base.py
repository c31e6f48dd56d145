"""What each type of step provides."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TypeVar

from runglass.engine.failures import StepError
from runglass.engine.items import Item
from runglass.engine.step_context import StepContext
from runglass.engine.task import Task

T = TypeVar("T")


@dataclass(slots=True)
class Refused(Item):
    """A unit that fails before anything is tried."""

    error: StepError


class Handler(ABC):
    parallel = 1

    def __init__(self, context: StepContext) -> None:
        self.context = context

    async def open(self, resources: AsyncExitStack) -> None:  # noqa: B027
        """Get ready, once, if the step has any items."""

    async def units(self) -> AsyncIterator[Item]:
        """What `handle` is given: the input's items, unless the step groups them."""
        for item in self.context.input:
            yield item

    @abstractmethod
    async def handle(self, task: Task) -> None:
        """Deal with one item, or raise StepError. A write goes through `task.write`."""


def given(section: T | None) -> T:
    """The part of the definition that made the step this type."""
    assert section is not None
    return section
