"""Key bindings. The footer, the help and the palette are all made from these."""

from dataclasses import replace

from textual.binding import Binding


def key(keys: str, action: str, help: str, footer: str = "") -> Binding:
    """`help` is a sentence for the help and the palette, and `footer` a word for the footer.

    Every binding has priority. Textual then finishes with one key before it routes the next, so
    keys that arrive together, as they do over SSH, reach the dialog or input that the first opens.
    """
    return Binding(keys, action, footer, show=bool(footer), tooltip=help, priority=True)


def in_footer(binding: Binding, word: str) -> Binding:
    """The same key, for a screen whose footer shows it."""
    return replace(binding, description=word, show=True)


def is_movement(binding: Binding) -> bool:
    return binding.key in ("up", "down", "pageup", "pagedown", "home", "end")


def movement_keys(action: str, what: str) -> list[Binding]:
    """The keys that call `action` with a number of rows, or of pages."""
    return [
        key("up,k", f"{action}(-1, 0)", f"{what} up"),
        key("down,j", f"{action}(1, 0)", f"{what} down"),
        key("pageup", f"{action}(0, -1)", f"{what} a page up"),
        key("pagedown", f"{action}(0, 1)", f"{what} a page down"),
        key("home", f"{action}({-(10**9)}, 0)", f"{what} to the top"),
        key("end", f"{action}({10**9}, 0)", f"{what} to the end"),
    ]
