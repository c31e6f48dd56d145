"""Shortened frames against the originals, in a terminal emulator."""

import random

import pyte
import pytest
from rich.cells import cell_len
from rich.style import Style

from runglass.tui.picture import Picture

COLUMNS, ROWS = 30, 12
COLOURS = [None, "red", "bright_blue", "color(99)", "#010203", "#302838"]
WORDS = ["a", "ab", "ba ", " ", "    ", "✓ é", "long words"]


class Emulator:
    def __init__(self):
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self.feed = pyte.Stream(self._screen).feed

    def state(self):
        cells = [self._screen.buffer[y][x] for y in range(ROWS) for x in range(COLUMNS)]
        seen = [c._replace(fg="") if c.data == " " and not c.reverse else c for c in cells]
        cursor = self._screen.cursor
        return seen, cursor.x, cursor.y, cursor.attrs


def some_row(dice, styles, words, width=COLUMNS):
    row = ""
    while width:
        text = dice.choice(words)
        text = text if cell_len(text) <= width else " " * width
        row, width = row + dice.choice(styles).render(text), width - cell_len(text)
    return row


def frame(rows, x=0):
    return "\n".join(f"\x1b[{y + 1};{x + 1}H{row}" for y, row in rows.items()) + "\x1b[2;2H"


@pytest.mark.parametrize("seed", range(30))
def test_shortened_frames_draw_the_same_pictures(seed):
    dice, picture, ours, theirs = random.Random(seed), Picture(), Emulator(), Emulator()
    styles = [
        Style(color=dice.choice(COLOURS), bgcolor=dice.choice(COLOURS[::2]), **attributes)
        for attributes in ({}, {}, {}, {"bold": True}, {"reverse": True})
    ]
    is_wide = seed % 3 == 0
    rows = [some_row(dice, styles, WORDS) for _ in range(ROWS)]
    for _ in range(25):
        first = dice.randrange(4)
        match dice.randrange(6):
            case 0:
                output = "\x1b[2J"
            case 1 if not is_wide:
                x = dice.randrange(COLUMNS - 8)
                output = frame({y: some_row(dice, styles, WORDS, 8) for y in range(first, 6)}, x)
            case 2:
                rows[first * 2] = some_row(dice, styles, WORDS + ["界"] * is_wide)
                output = frame({first * 2: rows[first * 2]})
            case _:
                cut = dice.choice([-2, -1, 0, 1, 3])
                rows[first:] = rows[first:][cut:] + rows[first:][:cut]
                output = frame({y: rows[y] for y in range(first, ROWS)})
        theirs.feed(output)
        ours.feed(picture.shortened(output, whole=dice.random() < 0.1))
        assert ours.state() == theirs.state()


def test_what_is_on_screen_already_is_not_sent_again():
    picture, style = Picture(), Style(color="#010203")
    lines = [style.render(f"line number {n:<18}") for n in range(1000, 1020)]
    picture.shortened(frame(dict(enumerate(lines[:ROWS]))))
    assert picture.shortened(frame(dict(enumerate(lines[:ROWS])))) == ""
    scrolled = picture.shortened(frame(dict(enumerate(lines[1 : ROWS + 1]))))
    assert (scrolled.count("line"), "1012" in scrolled) == (1, True)
    assert picture.shortened(frame({0: lines[1]}), whole=True).count("line") == 1
