"""No order of keys, clicks and sizes, and no recorded bytes, crash the explorer or its terminal."""

import asyncio
import random
import re
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path

import pytest
from textual import events

from runglass.actions import starting
from runglass.config.key_actions import ACTIONS
from runglass.model import times
from runglass.model.events import RunQueued
from runglass.model.operations import Operation, Outcome
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Level, Status, Trigger
from runglass.record.recorder import Recorder
from runglass.tui.dialogs.save import SaveDialog
from tests.support.factories import add_run, call
from tests.support.soak import scale
from tests.tui.conftest import remote_terminal  # noqa: F401
from tests.tui.driving import exploring
from tests.tui.places import ROUTES, furnish
from tests.tui.samples import add_failed_sync
from tests.tui.test_safety import CONTROLS, HOSTILE, add_run_made_of
from tests.tui.test_terminal import explorer_in_a_terminal

KEYS = [
    *(key for action in ACTIONS.values() for key in action.keys.split()),
    *["enter"] * 16,
    *["escape"] * 8,
    *"123456234é界",
    *("tab", "shift+tab", "pagedown", "pageup", "left", "right", "down", "up", "end", "backspace"),
]
SIZES = [(40, 10), (40, 10), (80, 24), (160, 45), (41, 30), (121, 11), (12, 4)]
PIECES = [
    *(b"\x1b]0;title\x07", b"\x1b]52;c;aGk=\x07", b"\x1b]8;;http://x\x1b\\", b"\x1bPq#0", b"\x1b"),
    *(b"\x1b[2J", b"\x1b[6n", b"\x1b[31m", b"\x1b[38;5;999m", b"\x1b[38;2;1m", b"\x1b(0", b"\x1bc"),
    *(b"\r", b"\n", b"\t", b"\b", b"\x00", b"\x0e", b"\x9b", b"\xc2\x9b", b"\xff", b"\xed\xa0\x80"),
    *(
        b"[/",
        b"[bold]",
        b"[@click=app.quit]",
        b"')",
        b'"',
        b"\\",
        b"{}",
        b"%s",
        b"\\u001b[2J",
        b" ",
    ),
    *(
        text.encode()
        for text in ("界", "e\u0301\u0301", "👩\u200d👧", "\u202e", "\u2028", "❤\ufe0f")
    ),
]
MEDIA_TYPES = ["text/plain", "application/json", "text/xml", "application/x-www-form-urlencoded"]
# Every screen of the newest run, every list that it is in, and the dialogs that quote it.
TOUR = (
    "e i escape M escape r escape s enter escape enter 2 t escape m 3 h m l c 4 y d q J down q q "
    "2 b 3 6 1 S z q enter down q"
)


@asynccontextmanager
async def live_run(store):
    async def write(run):
        for n in count(1):
            run.emit(Step(n % 5 + 1, f"step-{n % 5}", "http", source=n % 5))
            run.payload(Payload(b'{"n":[%d]}' % n, n % 5 + 1))
            run.transaction(call(status=200 if n % 7 else 500, reply=b"[1]", step=n % 5 + 1))
            await asyncio.sleep(0.03)

    with Recorder(store.home) as recorder:
        # It is dated ahead, so that it stays at the top of the history.
        run = recorder.begin(RunQueued("live", Trigger.API, times.now() + times.HOUR))
        await run.commit()
        writing = asyncio.create_task(write(run))
        try:
            yield
        finally:
            writing.cancel()


@pytest.fixture
def harmless(monkeypatch, tmp_path):
    """Whatever is pressed, no run or editor starts, and files are saved only here."""
    save = SaveDialog.action_save

    async def save_here(dialog, *arguments):
        dialog.field.put(Path(dialog.field.value.replace("~", "")).name)
        await save(dialog, *arguments)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VISUAL", "true")
    monkeypatch.setattr(SaveDialog, "action_save", save_here)
    monkeypatch.setattr(starting, "ensure_runner", lambda *_: None)


@pytest.mark.parametrize("seed", range(scale(3, 12)))
async def test_random_keys_clicks_and_resizes(engine, seed, monkeypatch, harmless):
    chance, store = random.Random(seed), engine.store
    await add_run_made_of(store, HOSTILE * 40)
    await add_failed_sync(store)
    await furnish(engine, monkeypatch)
    async with live_run(store), exploring(store, ascii_only=seed % 3 == 2) as user:
        user.app.exit = lambda: None
        for _ in range(scale(110, 300)):
            roll, (width, height) = chance.random(), user.app.size
            place = chance.randrange(width), chance.randrange(height)
            if roll < 0.08:
                route = chance.choice(list(ROUTES.values())).split()
                await user.press(*["escape"] * 4, "1", *["e"] * chance.randrange(3), *route)
            elif roll < 0.7:
                await user.press(*chance.choices(KEYS, k=chance.randint(1, 3)))
            elif roll < 0.88:
                end = place if roll < 0.84 else (chance.randrange(width), chance.randrange(height))
                await user.drag(place, end)
            elif roll < 0.92:
                wheel = chance.choice([events.MouseScrollUp, events.MouseScrollDown])
                await user.mouse(wheel, *place)
            elif roll < 0.98:
                await user.pilot.resize_terminal(*chance.choice(SIZES))
            else:
                await add_failed_sync(store)
            assert user.app.is_running and not CONTROLS.search(user.text)
        await user.pilot.resize_terminal(80, 24)
        await user.press(*["escape"] * 40, "1", "escape", "escape", "g")
        await user.sees("History", "live")


def noise(chance):
    pieces = (
        chance.choice(PIECES) if chance.random() < 0.7 else chance.randbytes(chance.randint(1, 6))
        for _ in range(chance.choice([1, 4, 12, 150]))
    )
    return b"".join(pieces)


async def add_noise(store, chance):
    def text():
        return noise(chance).decode(errors="surrogateescape")

    def body():
        return chance.choice([b"%s", b'{"k":"%s"}', b"<a>%s</a>", b"a=%s"]) % noise(chance)

    def fill(run):
        run.emit(Step(1, text(), text(), Status.FAILED, 0, None, 1, 2, error=text()))
        for level in Level:
            run.log(level, f"zq {text()}", 1)
        run.payload(Payload(body(), 1, chance.choice([*MEDIA_TYPES, text()]), text()))
        headers = [(text(), text()), ("Content-Type", chance.choice(MEDIA_TYPES))]
        made = call(text(), f"http://127.0.0.1:9/{text()}", 500, headers, body(), body(), step=1)
        made.response.reason, made.response.headers, made.notes = text(), headers, [text()]
        run.transaction(made)
        run.emit(Operation(times.now(), 1, text(), Outcome.FAILED, detail=text()))

    end = {"error": text(), "failed_step": 1, "failed_call": 1}
    await add_run(
        store, text(), Status.FAILED, fill=fill, end=end, environment=text(), group=text()
    )


@pytest.mark.parametrize("seed", range(scale(2, 30)))
async def test_any_bytes_are_shown_as_text(store, seed, harmless):
    chance, seen = random.Random(seed), set()
    await add_noise(store, chance)
    await add_noise(store, chance)
    async with exploring(store, size=chance.choice([(40, 10), (80, 24), (160, 45)])) as user:
        for key in TOUR.split():
            await user.press(key)
            await user.pilot.pause(0)
            seen.add(user.app.screen.place)
            assert user.app.is_running and not CONTROLS.search(user.text)
    assert {"transactions", "journal", "retry dialog", "dashboard", "search"} <= seen


# F12 is answered, in its turn, by a mark after the frame that the keys before it led to.
MARKING = """
from runglass.config.home import Home
from runglass.tui.app import Explorer
from runglass.tui.launch import explore

async def press(app, key, press=Explorer.action_press):
    if key == "f12":
        app.call_after_refresh(app.write_to_terminal, "<mark>")
    return await press(app, key)

Explorer.action_press = press
explore(Home.locate(), None)
"""
TYPED = {"enter": "\r", "escape": "\x1b[27u", "down": "\x1b[B"}
# Moves, scrolls, colours, the ends of a frame, the mouse pointer's shape, and a copy.
OUR_OWN = re.compile(
    r"\x1b\[([\d;]*[CHKSTXmr]|\?2026[hl])|\x1b\](22;\w+|52;c;[\w+/=]{8,})\x07|\r?\n"
)


@pytest.mark.parametrize("seed", range(scale(1, 8)))
async def test_a_real_terminal_gets_no_sequence_but_our_own(store, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    await add_noise(store, random.Random(1000 + seed))
    sent = b""
    with explorer_in_a_terminal(MARKING, 130, 40) as terminal:
        await terminal.answers("", "Today")
        await terminal.answers("\x1b[24~", "<mark>")
        for key in TOUR.split():
            await terminal.answers(TYPED.get(key, key) + "\x1b[24~", "<mark>")
            sent += terminal.output
    shown = OUR_OWN.sub("", sent.rpartition(b"<mark>")[0].decode())
    assert "Transactions" in shown and "Journal" in shown and "zq" in shown
    assert not re.findall(f"{CONTROLS.pattern}.{{0,12}}", shown)
