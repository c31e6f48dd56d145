"""Make screenshots/*.png from the demo. It needs rsvg-convert, from librsvg."""

import asyncio
import html
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from textual.pilot import Pilot

from runglass.config.home import Home
from runglass.demo.tour import tour
from runglass.model import filters
from runglass.store import history
from runglass.store.database import Store
from runglass.store.sql import Sql
from runglass.tui.app import Explorer

FOLDER = Path(__file__).resolve().parent.parent / "screenshots"
HOST = "worker-1"
COLUMNS = 136
CELL = 12.2
ZOOM = 10 / CELL
"""With a whole number of pixels to a cell, equal letters are drawn alike and compress well."""
TEXT = r'<text class="([\w-]+-r\d+)" x="([\d.]+)" y="([\d.]+)"[^>]*>([^<]*)</text>'

# Its name and rows; a filter for the run to open; the keys to press; words to wait for.
# A theme stays chosen, so the light one is last.
SHOTS = [
    ("history", 30, None, ["e"], "product-feed"),
    ("logs", 21, "product-feed status:failed", [], "Logs"),
    ("transactions", 20, "product-feed status:failed", ["3"], "Response"),
    ("summary", 37, "order-sync status:failed", ["4"], "Cause"),
    ("retry", 24, "refunds status:failed", ["r"], "unknown outcome"),
    ("problems", 27, None, ["2"], "ongoing"),
    ("pipelines", 15, None, ["5"], "Turns new shop orders"),
    ("dashboard", 28, None, ["6"], "Median"),
    ("search", 20, None, ["S", *"4821944", "enter"], "matches"),
    ("light", 24, None, ["T", *"light", "enter", "e"], "Today"),
]


async def shoot(store: Store, rows: int, terms: str | None, keys: list[str], ready: str) -> str:
    found = await store.read(history.page, filters.parse(terms), 1) if terms else []
    app = Explorer(store, found[0].id if terms else None)
    async with app.run_test(size=(COLUMNS, rows)) as pilot:
        await showing(pilot, "? help")
        await pilot.press(*keys)
        await showing(pilot, ready)
        return app.export_screenshot(title="runglass", simplify=True)


async def showing(pilot: Pilot[None], words: str) -> None:
    async with asyncio.timeout(30):
        while words.replace(" ", "&#160;") not in re.sub(
            "<.*?>", "", pilot.app.export_screenshot()
        ):
            await pilot.pause(0.05)
    await pilot.pause(0.3)


def on_a_grid(svg: str) -> str:
    """librsvg ignores textLength and drops leading spaces, so each letter is given its place."""

    def letters(text: re.Match[str]) -> str:
        look, x, y = text[1], float(text[2]), text[3]
        return "".join(
            f'<text class="{look}" x="{x + CELL * n:.1f}" y="{y}">{html.escape(letter)}</text>'
            for n, letter in enumerate(html.unescape(text[4]))
            if not letter.isspace()
        )

    svg = svg.replace("font-family: Fira Code,", "font-family: DejaVu Sans Mono, Menlo,")
    return re.sub(TEXT, letters, svg)


def save(name: str, svg: str, private: list[str]) -> None:
    if leaks := [text for text in private if text in svg]:
        sys.exit(f"The {name} screenshot shows {leaks[0]}")
    command = ["rsvg-convert", "--zoom", str(ZOOM)]
    png = subprocess.check_output(command, input=on_a_grid(svg).encode())
    Image.open(io.BytesIO(png)).quantize(256).save(FOLDER / f"{name}.png", optimize=True)


def rename_host(sql: Sql) -> None:
    sql.execute("UPDATE runs SET host = :host WHERE host IS NOT NULL", host=HOST)


async def shoot_all(home: Home, private: list[str]) -> None:
    async with Store(home) as store:
        await store.write(rename_host)
        for name, rows, terms, keys, ready in SHOTS:
            save(name, await shoot(store, rows, terms, keys, ready), private)
            print(f"screenshots/{name}.png")


def main() -> None:
    if not shutil.which("rsvg-convert"):
        sys.exit("This needs rsvg-convert: install librsvg2-bin, or librsvg on macOS.")
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # The demo's home then shows as ~/…, and nobody's own theme is used.
        os.environ.update(HOME=scratch, XDG_STATE_HOME=scratch, COLORTERM="truecolor")
        os.environ.pop("NO_COLOR", None)
        tempfile.tempdir = scratch
        private = [scratch, sys.prefix, str(FOLDER.parent), f"host&#160;{os.uname().nodename}"]
        with tour() as home:
            asyncio.run(shoot_all(home, private))


if __name__ == "__main__":
    main()
