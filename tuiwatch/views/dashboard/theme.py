"""Colours, and what stands in for glyphs that a terminal lacks."""

import functools
from dataclasses import dataclass

from rich.color import Color, ColorSystem
from rich.style import Style

CURVES = 6

# From the 256-colour palette, whose codes are half as long as true colour's: dark, then light.
_BACKGROUND = 234, 231
_COLOURS = {
    "plain": (252, 235),
    "bold": (231, 16),
    "dim": (245, 242),
    "faint": (239, 250),
    "good": (78, 28),
    "warn": (214, 130),
    "bad": (203, 160),
    "accent": (75, 26),
    "key": (75, 26),
    "match": (214, 130),
    "curve0": (75, 26),
    "curve1": (214, 166),
    "curve2": (78, 28),
    "curve3": (176, 127),
    "curve4": (80, 30),
    "curve5": (210, 160),
    "band0": (24, 153),
    "band1": (94, 223),
    "band2": (22, 151),
    "band3": (53, 219),
    "band4": (23, 152),
    "band5": (52, 217),
}


@dataclass(frozen=True, slots=True)
class Theme:
    light: bool = False
    colour: bool = True
    ascii: bool = False


@functools.cache
def style_of(theme: Theme, name: str) -> Style:
    bold, reverse = name in ("bold", "key") or None, name == "match" or None
    if not theme.colour:
        dim = name in ("dim", "faint") or name.startswith("band")
        return Style(bold=bold or name == "bad" or None, dim=dim or None, reverse=reverse)
    return Style(
        color=Color.from_ansi(_COLOURS[name][theme.light]),
        bgcolor=Color.from_ansi(_BACKGROUND[theme.light]),
        bold=bold,
        reverse=reverse,
    )


@functools.cache
def change_of_style(theme: Theme, system: ColorSystem, before: str | None, after: str) -> str:
    """The shortest escape sequence from one style to another."""

    def codes(name: str) -> tuple[list[str], list[str]]:
        style = style_of(theme, name)
        flags = {"1": style.bold, "2": style.dim, "7": style.reverse}
        lasting = [code for code, is_set in flags.items() if is_set]
        if style.color is None or style.bgcolor is None:
            return lasting, []
        lasting += style.bgcolor.downgrade(system).get_ansi_codes(foreground=False)
        return lasting, list(style.color.downgrade(system).get_ansi_codes())

    lasting, colour = codes(after)
    if before is None or codes(before)[0] != lasting:
        return f"\x1b[{';'.join(['0', *lasting, *colour])}m"
    return f"\x1b[{';'.join(colour)}m" if codes(before)[1] != colour else ""


class _Ascii(dict[int, str]):
    def __missing__(self, code: int) -> str:
        if 0x2800 < code <= 0x28FF:  # Braille: is the line high in the cell, low, or both?
            high, low = code & 0x1B, code & 0xE4
            return ":" if high and low else "'" if high else "."
        return chr(code) if code < 128 else "?"


ASCII = _Ascii(
    str.maketrans("━╸─│┤└┊▌•◆▲■✚✱×…°↑↓←→▁▂▃▄▅▆▇█·╭╮╰╯", "#+-|++:>*o^#+@x~ ^v<>_.,-=+*#.++++")  # type: ignore[arg-type]
)
