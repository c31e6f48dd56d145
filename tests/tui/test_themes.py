import itertools
import math
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import Color, ColorSystem
from rich.terminal_theme import TerminalTheme

from runglass import tui
from runglass.actions.checking import check
from runglass.config import themes
from runglass.config.theme_file import ThemeFile
from runglass.config.validation import read_toml
from runglass.formats.display import plain
from runglass.model.errors import InputError
from runglass.model.status import Status
from runglass.tui.drawing.icons import RETRY, status_icon
from runglass.tui.drawing.ink import Abilities, Ink
from runglass.tui.drawing.plainer import in_ascii
from runglass.tui.drawing.spans import Span
from tests.tui.driving import exploring
from tests.tui.samples import add_failed_sync
from tests.tui.test_terminal import explorer_in_a_terminal

GROUNDS = ("background", "surface", "selection")
PALETTES = {
    "xterm": "000000 cd0000 00cd00 cdcd00 0000ee cd00cd 00cdcd e5e5e5 "
    "7f7f7f ff0000 00ff00 ffff00 5c5cff ff00ff 00ffff ffffff",
    "console": "000000 aa0000 00aa00 aa5500 0000aa aa00aa 00aaaa aaaaaa "
    "555555 ff5555 55ff55 ffff55 5555ff ff55ff 55ffff ffffff",
}
# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
VISIONS = {
    "protanopia": ((0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)),
    "deuteranopia": ((0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)),
    "tritanopia": ((1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)),
}


def light_of(name, count=2**24, palette="xterm"):
    """Each role's linear RGB, as a terminal with that many colours shows it."""
    shades = [tuple(bytes.fromhex(shade)) for shade in PALETTES[palette].split()]
    terminal = TerminalTheme(shades[0], shades[7], shades[:8], shades[8:])
    system = ColorSystem.EIGHT_BIT if count == 256 else ColorSystem.TRUECOLOR
    return {
        role: [
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in Color.parse(colour).downgrade(system).get_truecolor(terminal).normalized
        ]
        for role, colour in Ink(themes.load(None, name), Abilities(count)).colours.items()
    }


def contrast(*colours):
    darker, lighter = sorted(0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05 for r, g, b in colours)
    return lighter / darker


def test_five_whole_and_valid_themes_ship():
    files = themes.available(None)
    assert set(files) == {"dark", "light", "high-contrast", "colour-blind", "16-colour"}
    for name, path in files.items():
        assert read_toml(ThemeFile, path).colours == themes.load(None, name).colours
        assert set(themes.load(None, name).colours) == set(themes.ROLES)


@pytest.mark.parametrize("terminal", [(2**24, "xterm"), (256, "xterm"), (16, "console")], ids=str)
@pytest.mark.parametrize("name", themes.available(None))
def test_shipped_themes_are_readable(name, terminal):
    light = light_of(name, *terminal)
    least = 7 if name == "high-contrast" and terminal[0] > 16 else 4.5
    pairs = [*itertools.product(sorted(set(themes.ROLES) - {*GROUNDS, "faint", "match"}), GROUNDS)]
    ink = Ink(themes.load(None, name), Abilities(terminal[0]))
    roles = {Color.parse(colour): role for role, colour in ink.colours.items()}
    for ground in ("on-background", "on-surface"):
        [found] = ink.strip([Span("x", "found")], 1, ground)
        pairs.append((roles[found.style.color], roles[found.style.bgcolor]))
    ratios = {pair: round(contrast(*map(light.get, pair)), 2) for pair in pairs}
    assert {pair: ratio for pair, ratio in ratios.items() if ratio < least} == {}


@pytest.mark.parametrize("name", ["dark", "light", "high-contrast", "colour-blind"])
def test_the_grounds_stay_apart_in_256_colours(name):
    assert len({tuple(light_of(name, 256)[ground]) for ground in GROUNDS}) == 3


@pytest.mark.parametrize("vision", VISIONS)
def test_the_colour_blind_theme_keeps_statuses_apart(vision):
    def closest(name):
        seen = [
            [
                min(1, max(0, sum(a * b for a, b in zip(row, light, strict=True)))) ** (1 / 2.2)
                for row in VISIONS[vision]
            ]
            for light in map(light_of(name).get, ("success", "warning", "error", "running"))
        ]
        return min(itertools.starmap(math.dist, itertools.combinations(seen, 2)))

    assert closest("colour-blind") > max(0.2, closest("dark"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("dark = ", "Invalid value"),
        ('dark = "yes"', "mine.toml:1: dark should be a valid boolean"),
        ("[colors]", "Did you mean colours?"),
        ("colours = 3", "colours should hold keys and values"),
        ('[colours]\neror = "#fff"', "Did you mean error?"),
        ('[colours]\n\nerror = "reddish"', "mine.toml:3: error is not a colour"),
    ],
)
def test_a_bad_theme_names_its_file_and_fault(home, text, said):
    (home.themes / "mine.toml").write_text(text)
    with pytest.raises(InputError) as refusal:
        themes.load(home, "mine")
    assert "mine.toml" in str(refusal.value) and said in str(refusal.value)
    for paths in ([], [home.themes / "mine.toml"]):
        assert [str(problem) for problem in check(home, paths)[1]] == [str(refusal.value)]


def test_a_theme_is_read_as_windows_saves_it(home):
    text = '[colours]\r\nerror = "#F00"\r\ntext = "Default"\r\n'
    (home.themes / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    changes = {"error": "#ff0000", "text": "default"}
    assert themes.load(home, "mine").colours == themes.load(None, "dark").colours | changes


async def test_an_own_theme_applies_at_once_is_remembered_and_may_break(store):
    path = store.home.themes / "paper.toml"
    path.write_text('dark = false\n[colours]\nbackground = "#fed"\n')

    def background(user):
        return user.app.screen.get_style_at(40, 15).bgcolor.triplet.hex

    async with exploring(store) as user:
        await user.press("T", *"pap", "enter")
        await user.waits(lambda: background(user) == "#ffeedd")
    async with exploring(store) as user:
        assert background(user) == "#ffeedd"
    path.write_text("dark = 3")
    async with exploring(store) as user:
        await user.sees("boolean", "No runs yet")


async def test_a_theme_reaches_the_screens_that_were_hidden(store):
    def grounds(user):
        strips = user.app.screen._compositor.render_strips()
        return {part.style.bgcolor.name for strip in strips for part in strip if part.text}

    await add_failed_sync(store)
    async with exploring(store) as user:
        await user.press("2", "1", "enter", "T", *"16", "enter")
        for key, words in (("1", "Logs"), ("q", "Today"), ("2", "ongoing")):
            await user.press(key)
            await user.sees(words)
            await user.waits(lambda: grounds(user) <= {"black", "color(0)", "ansi_black"})


@pytest.mark.parametrize("shown", [str, in_ascii])
def test_every_status_has_a_sign_of_its_own(shown):
    signs = [shown(status_icon(status).text) for status in Status] + [shown(RETRY)]
    assert len(set(signs)) == len(signs)


def test_every_symbol_of_the_explorer_has_a_stand_in():
    source = "".join(path.read_text() for path in Path(tui.__file__).parent.rglob("*.py"))
    assert {symbol for symbol in set(source) - {"?"} if in_ascii(symbol) == "?"} == set()


@given(st.text().map(plain))
def test_ascii_keeps_every_cell_in_its_place(text):
    shown = in_ascii(text)
    assert shown.isascii() and shown.isprintable() and len(shown) == cell_len(text)


@pytest.mark.parametrize(
    ("settings", "flags", "is_ascii", "colours"),
    [
        ("TERM=linux LANG=C.UTF-8", [], True, "named"),
        ("TERM=xterm LANG=C", [], True, "named"),
        ("TERM=xterm-256color LANG=C.UTF-8 NO_COLOR=1", ["--ascii", "open"], True, "none"),
        ("TERM=xterm-256color LC_ALL=C NO_COLOR=", ["open", "--no-ascii"], False, "many"),
    ],
)
async def test_a_plain_terminal_gets_only_what_it_can_show(
    store, monkeypatch, settings, flags, is_ascii, colours
):
    for name in ("COLORTERM", "LANG", "LC_ALL", "LC_CTYPE"):
        monkeypatch.delenv(name, raising=False)
    for setting in settings.split():
        monkeypatch.setenv(*setting.split("="))
    await add_failed_sync(store, "café-界")
    script = f"import sys; sys.argv[1:] = {flags}; from runglass.cli.main import main; main()"
    sent = b""
    with explorer_in_a_terminal(script, env=os.environ) as terminal:
        for keys, words in (("", "invoices"), ("\r3", "Response"), (":", "narrow")):
            await terminal.answers(keys, words)
            sent += terminal.output
    codes = {code for codes in re.findall(rb"\x1b\[([\d;]+)m", sent) for code in codes.split(b";")}
    named = any(int(code) >= 30 for code in codes)
    assert ("many" if {b"38", b"48"} & codes else "named" if named else "none") == colours
    assert sent.isascii() == is_ascii
    assert b"7" in codes or colours == "many", "the selected row is inverted"
