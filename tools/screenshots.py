"""Writes screenshots/ from the made-up scenes that the snapshot tests use."""

import os
import time
from html import escape
from pathlib import Path

import anyio
from msgspec.structs import replace

from tests.views.driving import Recorder
from tests.views.scenes import OUTPUT, busy_box, dashboard, fleet, variants

FOLDER = Path(__file__).parent.parent / "screenshots"
WIDTH, HEIGHT = 9, 18
DOTS = (0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)
SHOTS = {
    "home": (busy_box, (80, 24), []),
    "home-large": (busy_box, (120, 40), []),
    "run": (busy_box, (120, 40), ["enter"]),
    "compare": (variants, (120, 40), ["c"]),
    "sweep": (busy_box, (120, 40), ["down", "enter"]),
    "devices": (busy_box, (120, 40), ["d", "T"]),
    "hosts": (fleet, (120, 30), []),
}


async def main():
    FOLDER.mkdir(exist_ok=True)
    for name, (scene, size, keys) in SHOTS.items():
        app = dashboard(map(without_markup, scene()), Recorder(OUTPUT))
        async with app.run_test(size=size) as pilot:
            await pilot.press(*keys)
            await pilot.pause(0.5)
            page = app.current_theme.background
            (FOLDER / f"{name}.svg").write_text(picture(app.frame(), page, *size))


def without_markup(event):
    """A scene has a setting that looks like markup, which a reader would take for a fault."""
    if config := getattr(event, "config", None):
        plain = {key: "7b" if value == "[bold]7b" else value for key, value in config.items()}
        return replace(event, config=plain)
    return event


def picture(rows, page, columns, height):
    """Textual's own export leaves the grid to the font, and few fonts have braille on it."""
    fills, shapes = [], []
    for y, row in enumerate(rows):
        x = 0
        for text, style, _ in row:
            paper = style.bgcolor.get_truecolor().hex
            if paper != page:
                fills.append(box(x * WIDTH, y * HEIGHT, len(text) * WIDTH, HEIGHT, paper))
            if drawn := "".join(glyph(c, (x + i) * WIDTH, y * HEIGHT) for i, c in enumerate(text)):
                ink = style.color.get_truecolor().hex
                weight = ' font-weight="bold"' if style.bold else ""
                shapes.append(f'<g fill="{ink}"{weight}>{drawn}</g>')
            x += len(text)
    size = f'width="{columns * WIDTH + 16}" height="{height * HEIGHT + 16}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-size="15" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">\n'
        f'<rect {size} rx="6" fill="{page}"/>\n'
        f'<g transform="translate(8 8)">{"".join(fills + shapes)}</g></svg>\n'
    )


def box(x, y, width, height, colour):
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>'


def glyph(character, x, y):
    if "\u2800" <= character <= "\u28ff":
        places = (place for bit, place in enumerate(DOTS) if ord(character) >> bit & 1)
        dots = "".join(f"M{x + 1 + 4.5 * i} {y + 1 + 4.5 * j}h2.4v2.4h-2.4z" for i, j in places)
        return f'<path d="{dots}"/>'
    return "" if character == " " else f'<text x="{x}" y="{y + 14}">{escape(character)}</text>'


os.environ["TZ"] = "UTC"
time.tzset()
anyio.run(main)
