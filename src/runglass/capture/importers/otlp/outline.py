"""What a trace's spans so far say of its run. The order in which they came makes no difference."""

from msgspec import Struct

from runglass.model.events import RunFinished
from runglass.model.status import Category, Status

INCOMPLETE = "Incomplete: the span for the whole run has not arrived yet"


class Head(Struct):
    """The span that speaks for the run, or a log record until there is one."""

    order: tuple[int, int, int, str]
    name: str
    group: str
    environment: str
    host: str
    status: Status = Status.SUCCESS
    error: str = ""
    step: int = 0
    last_word: bool = False


class Trouble(Struct):
    """Of the failed spans that say why, the last to start: the innermost of the last chain."""

    order: tuple[bool, int, int, str]
    error: str
    step: int
    call: int | None = None
    category: Category | None = None


class Outline(Struct):
    """Its text is masked, since it is stored."""

    head: Head
    start: int
    end: int
    steps: int = 0
    spans: int = 0
    trouble: Trouble | None = None
    logged_error: tuple[int, str] | None = None
    announced: bool = False

    def ending(self, *, live: bool) -> RunFinished:
        head, trouble = self.head, self.trouble
        end = RunFinished(head.status, self.end)
        if head.status is Status.SKIPPED:
            return end
        if not self.spans and self.logged_error:
            end.status, end.error = Status.WARNINGS, self.logged_error[1]
        elif head.status is not Status.SUCCESS or trouble:
            end.status = Status.WARNINGS if head.status is Status.SUCCESS else head.status
            end.error, end.failed_step = head.error or f"Its trace says {head.status}", head.step
            if trouble and head.status is not Status.STOPPED:
                end.failed_step, end.failed_call = trouble.step, trouble.call
                end.category = trouble.category
                # A single word, such as "failure", says less than the span that failed.
                if " " not in head.error or trouble.step == head.step:
                    end.error = trouble.error
        elif live and self.spans and not head.last_word:
            end.status, end.error = Status.WARNINGS, INCOMPLETE
        return end
