"""The two themes, the styles that lines name, and what stands in for glyphs in ASCII."""

import functools
from typing import NamedTuple

from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.color import Color as TextualColor
from textual.filter import LineFilter
from textual.theme import Theme

# All from the 256-colour palette, so that they look the same without true colour: light, then dark.
_COLOURS = {
    "background": (231, 233),
    "surface": (255, 234),
    "cursor": (254, 236),
    "plain": (235, 252),
    "bold": (16, 231),
    "dim": (242, 245),
    "faint": (250, 239),
    "good": (28, 78),
    "warn": (130, 214),
    "bad": (160, 203),
    "accent": (26, 75),
    "memory": (97, 141),
}
_CURVES = [(26, 75), (166, 214), (28, 78), (127, 176), (30, 80), (160, 210)]
_CURVES += [(94, 180), (56, 141), (100, 185), (162, 218)]
_BANDS = [(111, 24), (216, 94), (114, 22), (176, 53), (116, 23), (217, 52)]
_BANDS += [(187, 58), (183, 54), (186, 58), (218, 89)]
_COLOURS |= {f"curve{index}": pair for index, pair in enumerate(_CURVES)}
_COLOURS |= {f"band{index}": pair for index, pair in enumerate(_BANDS)}
_ALIASES = {"key": "accent", "match": "warn", "heading": "bold"}

CURVES = len(_CURVES)
"""How many colours curves have."""


def colour_of(name: str, *, dark: bool) -> Color:
    return Color.from_ansi(_COLOURS[_ALIASES.get(name, name)][dark])


def _theme(name: str, *, dark: bool) -> Theme:
    def hex_of(colour: str) -> str:
        return colour_of(colour, dark=dark).get_truecolor().hex

    return Theme(
        name=name,
        dark=dark,
        primary=hex_of("accent"),
        secondary=hex_of("memory"),
        accent=hex_of("accent"),
        foreground=hex_of("plain"),
        background=hex_of("background"),
        surface=hex_of("surface"),
        panel=hex_of("cursor"),
        success=hex_of("good"),
        warning=hex_of("warn"),
        error=hex_of("bad"),
        variables={
            "frame": hex_of("faint"),
            "muted": hex_of("dim"),
            "block-cursor-blurred-background": hex_of("cursor"),
        },
    )


DARK, LIGHT = _theme("tuiwatch-dark", dark=True), _theme("tuiwatch-light", dark=False)


class Surface(NamedTuple):
    """What text is drawn on: a widget's own style, in the app's theme."""

    base: Style
    dark: bool
    has_colour: bool


@functools.cache
def style_of(name: str, surface: Surface) -> Style:
    """The style that a line calls `name`."""
    base, dark, has_colour = surface
    bold, reverse = name in ("bold", "key", "heading") or None, name == "match" or None
    if not has_colour:
        dim = name in ("dim", "faint") or name.startswith("band")
        return base + Style(bold=bold or name == "bad" or None, dim=dim or None, reverse=reverse)
    colour = None if name == "plain" else colour_of(name, dark=dark)
    return base + Style(color=colour, bold=bold, reverse=reverse)


class _AsciiGlyphs(dict[int, str]):
    def __missing__(self, code: int) -> str:
        if 0x2800 < code <= 0x28FF:  # Braille: is the line high in the cell, low, or both?
            high, low = code & 0x1B, code & 0xE4
            return ":" if high and low else "'" if high else "."
        if 0x2500 <= code <= 0x259F:  # The rest of Textual's frames and scroll bars.
            return "|"
        return chr(code) if code < 128 else "?" * cell_len(chr(code))


_GLYPHS = "━╸─│┤└┊▌●◆▲■✚✱×…°↑↓←→▁▂▃▄▅▆▇█·╭╮╰╯▔▬"
_IN_ASCII = _AsciiGlyphs(
    zip(map(ord, _GLYPHS), "#+-|++:>*o^#+@x~ ^v<>_.,-=+*#.++++-#", strict=True)
)


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: TextualColor) -> list[Segment]:
        return [
            Segment(text.translate(_IN_ASCII), style, control) for text, style, control in segments
        ]
