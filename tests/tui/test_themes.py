import pytest

from runglass.config import themes
from runglass.model.errors import InputError
from tests.tui.driving import exploring


def contrast(*colours):
    def luminance(colour):
        channels = (byte / 255 for byte in bytes.fromhex(colour[1:]))
        r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05

    darker, lighter = sorted(map(luminance, colours))
    return lighter / darker


@pytest.mark.parametrize("name", themes.available(None))
def test_shipped_themes_are_readable(name):
    colours = themes.load(None, name).colours
    grounds = ("background", "surface", "selection")
    for role in set(themes.ROLES) - {*grounds, "faint"}:
        for ground in grounds:
            assert contrast(colours[role], colours[ground]) >= 4.5, (role, ground)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("dark = ", "Invalid value"),
        ('dark = "yes"', "dark must be true or false"),
        ("[colors]", "Did you mean colours?"),
        ('[colours]\neror = "#fff"', "Did you mean error?"),
        ('[colours]\nerror = "red"', "error is not a colour"),
    ],
)
def test_a_bad_theme_names_its_file_and_fault(home, text, said):
    (home.themes / "mine.toml").write_text(text)
    with pytest.raises(InputError) as refusal:
        themes.load(home, "mine")
    assert "mine.toml" in str(refusal.value) and said in str(refusal.value)


async def test_an_own_theme_applies_at_once_is_remembered_and_may_break(store):
    path = store.home.themes / "paper.toml"
    path.write_bytes(b'\xef\xbb\xbfdark = false\r\n[colours]\r\nbackground = "#fed"\r\n')

    def background(user):
        return user.app.screen.get_style_at(40, 15).bgcolor.triplet.hex

    async with exploring(store) as user:
        await user.press("T", *"pap", "enter")
        await user.waits(lambda: background(user) == "#ffeedd")
    async with exploring(store) as user:
        assert background(user) == "#ffeedd"
    path.write_text("dark = 3")
    async with exploring(store) as user:
        await user.sees("true or false", "No runs yet")
