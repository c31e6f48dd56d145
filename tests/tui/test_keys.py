"""The table of actions, the screens' own bindings, the menu and the manual all agree."""

import re
from pathlib import Path

import pytest
from textual.widgets import Input

from runglass.config import key_actions
from runglass.config.key_actions import ACTIONS
from runglass.config.keymap import checked_keys
from runglass.config.settings import load_settings
from runglass.model.errors import InputError
from runglass.tui.dialogs import menus
from runglass.tui.keys import Keymap, spelled, textual_name
from tests.tui.driving import exploring
from tests.tui.places import ROUTES, furnish, go_to
from tests.tui.samples import add_failed_sync

FIXED = re.compile(r"\d|enter|escape|.*tab|up|down|left|right|home|end|page.*|ctrl\+c")
GROUPS = {
    "everywhere": key_actions.SCREENS,
    "tabs": key_actions.TABS,
    "a run": key_actions.RUN,
}


def usual_keys(place):
    actions = (action for action in ACTIONS.values() if place in action.places)
    return sorted(textual_name(key) for action in actions for key in action.keys.split())


async def test_every_key_can_be_remapped_and_every_action_is_in_the_menu(engine, monkeypatch):
    await furnish(engine, monkeypatch)
    assert {*ROUTES, "dialog"} == set(key_actions.EVERYWHERE)
    async with exploring(engine.store, size=(120, 40)) as user:
        for place in ROUTES:
            await go_to(user, place)
            screen = user.app.screen
            top = getattr(screen, "pane", screen)
            nodes = [screen, *top.walk_children(with_self=True)]
            bound = {key for n in nodes if not isinstance(n, Input) for key, _ in n._bindings}
            free = {key for key in bound if not FIXED.fullmatch(key)}
            if place not in key_actions.SCREENS:
                free.add("question_mark")  # Only the help itself takes it.
            assert sorted(free) == usual_keys(place), place
            if place in key_actions.SCREENS:
                offered = {choice.label for choice in menus.commands(screen)}
                keyed = [key.binding for key in screen.active_bindings.values()]
                missing = {key.action for key in keyed if key.tooltip not in offered}
                assert missing == {"palette"}, place


async def test_the_menu_reaches_a_tab_from_inside_a_run(store):
    async with exploring(store, await add_failed_sync(store)) as user:
        await user.press(":", *"go to pr", "enter")
        await user.sees("1 problem")
        await user.press("1")
        await user.sees("Today")


def test_the_usual_keys_do_not_clash():
    assert checked_keys({name: action.keys.split() for name, action in ACTIONS.items()})


def reference():
    for name, action in ACTIONS.items():
        places = list(action.places)
        for group, members in GROUPS.items():
            if set(members) <= set(places):
                places = [*(place for place in places if place not in members), group]
        where = "everywhere" if "everywhere" in places else ", ".join(places)
        keys = " ".join(f"`{spelled(textual_name(key))}`" for key in action.keys.split())
        yield f"| `{name}` | {keys} | {action.does} | {where} |"


def test_the_manual_lists_every_action_as_it_is():
    manual = (Path(__file__).parents[2] / "docs/keys.md").read_text()
    table = manual.partition("| Action | Key | Does | Where |\n|---|---|---|---|\n")[2]
    assert table.partition("\n\n")[0].splitlines() == list(reference())


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('rerty = "R"', "there is no action 'rerty'. Did you mean retry?"),
        ('retry = "c"', "'c' would be both retry and curl in the history"),
        ('follow = "w"', "or none: wrap = []"),
        ('retry = "Enter"', "'Enter' has a fixed meaning"),
        ("retry = 3", "3 has a fixed meaning"),
        ('retry = "a b"', "'a b' is not a key"),
        ('retry = "ctrl+i"', "'ctrl+i' is not a key"),
        ('retry = ""', "'' is not a key"),
    ],
)
def test_a_bad_key_is_refused_at_its_line(home, line, said):
    home.settings.write_text(f"[keys]\n{line}\n")
    for read in (load_settings, Keymap.of):
        with pytest.raises(InputError) as refusal:
            read(home)
        assert "config.toml:2" in str(refusal.value) and said in str(refusal.value)


async def test_bad_keys_leave_the_usual_ones_working(store):
    store.home.settings.write_text('[keys]\nhelp = "r"\n')
    async with exploring(store) as user:
        await user.sees("would be both help and retry")
        await user.press("?")
        await user.sees("Help", "Esc close")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
async def test_a_remapped_key_works_and_shows_and_the_usual_one_is_free(store, encoding):
    keys = 'curl = "r"\nretry = ["F5", "c"]\ndown = "ctrl+n"\nview_copy = "é"\ntheme = []\n'
    store.home.settings.write_text(f"[keys]\n{keys}", encoding)
    await add_failed_sync(store, "older")
    await add_failed_sync(store, "newer")
    async with exploring(store, size=(100, 50)) as user:
        await user.sees("r curl", "F5 retry")
        await user.press("j", "T", "r")
        await user.sees("é view as plain text")
        assert "newer" in user.selected and "curl -q" in user.clipboard
        await user.press("ctrl+n", "f5")
        await user.sees("Retry run 1")
        await user.press("escape", "?")
        await user.waits(lambda: re.search(r"F5 c +Retry", user.text))
        await user.press("escape", ":", *"copy as curl")
        await user.waits(lambda: re.search(r"secrets as variables +r ", user.selected))
        await user.press("ctrl+n")
        await user.sees("secrets included", selected=True)
        await user.press("escape", ":", *"theme", "enter")
        await user.sees("high-contrast")
        await user.press("escape")
        await user.click("F5 retry")
        await user.sees("Retry run 1")
