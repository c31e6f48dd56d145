"""The questions before a resend, a revocation or a test message."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from runglass.actions import notifying
from runglass.config.settings import load_settings
from runglass.formats import words
from runglass.model.errors import InputError
from runglass.model.notifications import Delivery, Notification
from runglass.notify.receivers import named_receivers
from runglass.tui.dialogs.picker import Choice, Picker
from runglass.tui.dialogs.question import Button, Question, refusal
from runglass.tui.drawing.spans import Line, Span

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

Afterwards = Callable[[], Awaitable[object]]


async def ask_to_resend(app: "Explorer", items: list[Notification], afterwards: Afterwards) -> None:
    settings, foreseen = load_settings(app.store.home), notifying.Handled()
    for item in items:
        if reason := notifying.why_not_resend(item, settings, only_failed=False):
            foreseen.refused[item.id] = reason
    possible = [item for item in items if item.id not in foreseen.refused]
    failed = [item for item in possible if item.status is Delivery.FAILED]

    async def resend(chosen: list[Notification], only_failed: bool) -> None:
        handled = await notifying.resend(app.store, _ids(chosen), only_failed=only_failed)
        await _finish(question, "Sending {} again.", handled, afterwards)

    buttons = []
    if failed and len(items) > 1:
        buttons.append(Button(f"Retry {len(failed):,} not sent", partial(resend, failed, True)))
    if possible:
        label = f"Resend {len(possible):,}" if len(items) > 1 else "Resend"
        buttons.append(Button(label, partial(resend, possible, False)))
    lines = _described(items)
    if possible:
        lines.append([Span("Each one that is sent uses a manual re-attempt.", "muted")])
    question = Question(f"Resend {_named(items)}", [*lines, *_refusals(foreseen)], buttons)
    await question.open(app)


async def ask_to_revoke(app: "Explorer", items: list[Notification], afterwards: Afterwards) -> None:
    pending = [item for item in items if item.status is Delivery.PENDING]

    async def revoke() -> None:
        handled = await notifying.revoke(app.store, _ids(pending))
        await _finish(question, "Revoked {}.", handled, afterwards)

    rule = [Span("Only a pending one can be revoked. It is then not sent.", "muted")]
    buttons = [Button(f"Revoke {len(pending):,} pending", revoke, risky=True)] if pending else []
    question = Question(f"Revoke {_named(items)}", [*_described(items), rule], buttons)
    await question.open(app)


async def ask_to_test(app: "Explorer", afterwards: Afterwards) -> None:
    settings = load_settings(app.store.home)
    if not (groups := settings.notifications.groups):
        raise InputError(
            "There is no group to test", f"Add [notifications.groups] to {app.store.home.settings}."
        )

    async def confirm(group: str) -> None:
        async def send() -> None:
            ids = await notifying.send_test(app.store, group)
            await _finish(question, "Sending {}.", notifying.Handled(ids), afterwards)

        lines = [[Span(f"· {name}")] for name in named_receivers(settings, group)]
        question = Question(f"Send a test message to {group}", lines, [Button("Send", send)])
        await question.open(app)

    if len(groups) == 1:
        await confirm(*groups)
        return
    choices = [Choice(name, name, words.count(len(groups[name]), "receiver")) for name in groups]
    await Picker("Send a test message to", choices, confirm).open(app)


async def _finish(
    question: Question, sentence: str, handled: notifying.Handled, afterwards: Afterwards
) -> None:
    app = question.app
    await question.close()
    await afterwards()
    done = [Span(sentence.format(words.count(len(handled.done), "notification")))]
    app.tell([done] * bool(handled.done) + _refusals(handled))


def _ids(items: list[Notification]) -> list[int]:
    return [item.id for item in items]


def _named(items: list[Notification]) -> str:
    if len(items) == 1:
        return f"notification {items[0].id}"
    return words.count(len(items), "notification")


def _described(items: list[Notification]) -> list[Line]:
    if len(items) == 1:
        return [[Span(items[0].title, "bold")], [Span(f"To {items[0].receiver}")]]
    counts = ((status, sum(item.status is status for item in items)) for status in Delivery)
    return [[Span(", ".join(f"{count:,} {status.word}" for status, count in counts if count))]]


def _refusals(handled: notifying.Handled) -> list[Line]:
    return [refusal(sentence) for sentence in handled.refusals()]
